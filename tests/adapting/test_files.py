"""No state of the disk gives a traceback, a wrong answer or a loss."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from safeshift import SafeshiftError, adapt, evaluate, predict
from safeshift.models import fetch

from support.project import wait_for
from support.sites import drawing, save

pytestmark = pytest.mark.usefixtures("truth")
FILES = {
    "to_label.csv",
    "audit.csv",
    "model.json",
    "model.safetensors",
    "notes.csv",
    "predictions.csv",
    "report.html",
}


@pytest.fixture(autouse=True)
def empty_cache(scratch, monkeypatch, own_cache):
    monkeypatch.setenv("SAFESHIFT_CACHE", str(scratch / "cache"))


@pytest.fixture
def hub(offline, monkeypatch):
    monkeypatch.setattr(fetch, "hf_hub_download", lambda *names, **how: offline["weights"])


@pytest.mark.parametrize("damage", [b"", b"\0"], ids=["cut", "zeroed"])
def test_damaged_weights_and_features_are_made_again(hub, damage):
    before = adapt("source", "target", "first", backbone="test_resnet").predictions
    for pattern in ("features-*/*.npy", "features-*/*.txt", "backbones/*.safetensors"):
        for path in (paths := list(Path("cache").glob(pattern))):
            content = path.read_bytes()
            path.write_bytes(content[: len(content) // 2] + damage * (len(content) // 2))
        after = adapt("source", "target", "out", backbone="test_resnet", overwrite=True)
        assert paths
        pd.testing.assert_frame_equal(after.predictions, before)


def test_a_home_that_cannot_be_written_costs_only_the_cache(hub, capsys):
    Path("cache").touch()  # a file stops even root
    result = adapt("source", "target", "out", backbone="test_resnet")
    pd.testing.assert_frame_equal(predict("out", "target"), result.predictions)
    assert "SAFESHIFT_CACHE" in capsys.readouterr().err


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM])
def test_one_command_at_a_time_writes_a_folder_and_a_killed_one_leaves_nothing(offline, death):
    command = [sys.executable, "-m", "safeshift", "adapt", "source", "target", "--out", "out"]
    with subprocess.Popen([*command, "--backbone", "small", "--steps", "100000"]) as other:
        try:
            wait_for(lambda: list(Path("cache").glob("decoded-*/*/*.npy")))
            with pytest.raises(SafeshiftError, match="Another command is writing to out"):
                adapt("source", "target", "out", overwrite=True, **offline)
        finally:
            other.send_signal(death)
    assert Path("out").exists() == (death == signal.SIGKILL)
    Path("out/.unfinished-x1y2").mkdir(parents=True)
    adapt("source", "target", "out", **offline)
    assert set(os.listdir("out")) == FILES
    assert not list(Path("cache").glob("decoded-*"))


@pytest.mark.parametrize("role", ["source", "target", "weights"])
def test_overwrite_spares_the_commands_own_inputs(offline, role):
    inside = Path("out", "model.safetensors" if role == "weights" else "notes.csv")
    inside.parent.mkdir()
    inside.write_text("mine")
    Path("link").symlink_to(inside)
    with pytest.raises(SafeshiftError, match="link is an input"):
        adapt(
            **{"source": "source", "target": "target", **offline, role: "link"},
            out="out",
            overwrite=True,
        )
    assert os.listdir("out") == [inside.name] and inside.read_text() == "mine"


def test_predict_spares_its_table_and_the_audit(offline):
    adapt("source", "target", "out", **offline)
    Path("list.csv").write_text("path\ntarget/case000.png\n")
    for table in ("./list.csv", "out/audit.csv"):
        with pytest.raises(SafeshiftError, match="is an input"):
            predict("out", "list.csv", table, overwrite=True)
    predict("out", "list.csv", "new/er/answers.csv")
    assert os.listdir("new/er") == ["answers.csv"]


@pytest.mark.parametrize("bad", ["loop", "loop/below", "x" * 300, np.zeros((4, 4)), None])
def test_what_is_no_path_to_anything_is_refused_in_words(offline, bad):
    Path("loop").symlink_to("loop")
    for role in ("source", "target", "out"):
        with pytest.raises(SafeshiftError):
            adapt(**{"source": "source", "target": "target", "out": "out", **offline, role: bad})
    for call in (predict, evaluate):
        with pytest.raises(SafeshiftError):
            call(bad, "target")
    assert not Path("out").exists()


def test_the_caller_keeps_its_random_numbers(offline):
    state = torch.manual_seed(123).get_state()
    adapt("source", "target", "out", method="dann", steps=2, **offline)
    predict("out", "target")
    assert torch.equal(torch.get_rng_state(), state)


def test_the_edge_of_the_frame_is_seen(offline):
    for index in range(40):
        pixels = drawing("nothing", index)
        pixels[0] = 255 * (index % 2)
        save(pixels, Path("edge", str(index % 2), f"{index}.png"))
    table = adapt("edge", "edge", "out", **offline).predictions
    assert table["prediction"].tolist() == table["path"].str[0].tolist()
