"""A saved model holds all that its answers depend on."""

import json
from pathlib import Path

import pandas as pd
import pytest
import timm
import torch

from safeshift import SafeshiftError, adapt, predict
from safeshift.methods.source_only import SourceOnly

pytestmark = pytest.mark.usefixtures("truth")


@pytest.mark.parametrize(
    ("method", "constants"),
    [
        (
            "safe",
            {
                "parts.self_training.ANCHOR": 0.1,
                "safe.NEIGHBOURS": 3,
                "parts.neighbours.DISTRUSTED_BELOW": 0,
            },
        ),
        ("ar", {"ar.RADIUS": 1.0}),
    ],
)
def test_retuning_a_method_changes_no_saved_answer(
    offline, monkeypatch, tmp_path, method, constants
):
    before = adapt("source", "target", "out", method=method, steps=1, **offline).predictions
    for name, value in constants.items():
        monkeypatch.setattr(f"safeshift.methods.{name}", value)
    retuned = adapt("source", "target", "other", method=method, steps=1, **offline).predictions
    assert not retuned.equals(before)
    monkeypatch.setattr(timm.models.get_pretrained_cfg("test_resnet"), "mean", (0.0, 0.0, 0.0))
    monkeypatch.setenv("SAFESHIFT_CACHE", str(tmp_path / "empty"))
    pd.testing.assert_frame_equal(predict("out", "target"), before)


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: self.head(self.features(x)) * (2 if x.sum() > 0 else 1),
        lambda self, x: torch.from_numpy(self.head(self.features(x)).numpy()),
        lambda self, x: self.head(self.features(x)) + torch.from_numpy(x.numpy()[:, :1]),
    ],
    ids=["a branch on the image", "numpy", "numpy in part"],
)
def test_an_answer_that_cannot_be_stored_is_refused(offline, monkeypatch, forward):
    monkeypatch.setattr(SourceOnly, "forward", forward)
    monkeypatch.setattr(SourceOnly, "needs_loop", lambda self: False)
    with pytest.raises(SafeshiftError, match="source_only cannot be saved"):
        adapt("source", "target", "out", method="source_only", **offline)
    assert not Path("out").exists()


@pytest.mark.parametrize("operator", ["from_file.default", "_print.default", "nothing.default"])
def test_a_models_graph_can_only_compute(offline, operator):
    adapt("source", "target", "out", **offline)
    record = json.loads(Path("out/model.json").read_text())
    step = {"operator": operator, "args": ["made"], "kwargs": {}, "outputs": ["x"]}
    record["heads"][0]["adapted"]["graph"]["operations"].insert(0, step)
    Path("out/model.json").write_text(json.dumps(record))
    with pytest.raises(SafeshiftError, match="cannot be read"):
        predict("out", "target")
    assert not Path("made").exists()
