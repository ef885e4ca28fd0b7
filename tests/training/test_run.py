import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from safeshift.data.cohort import Cohort
from safeshift.data.pretrained import weights_path
from safeshift.errors import SafeshiftError
from safeshift.evaluation.metrics import sigmoid
from safeshift.models.backbones import build_backbone
from safeshift.training import device, feed
from safeshift.training.batches import Batches, balanced_epochs, shuffled_epochs
from safeshift.training.run import split_source

from support.shift import FROZEN, MODEL, ROOT, Shift, write_domain

pytestmark = pytest.mark.usefixtures("scratch")


@given(st.integers(1, 20), st.integers(1, 90))
def test_draws_cover_every_row_before_repeating_one(rows, count):
    draws = shuffled_epochs(np.arange(rows), count, np.random.default_rng(0))
    times = np.bincount(draws, minlength=rows)
    assert times.sum() == count
    assert times.max() - times.min() <= 1


def test_balanced_draws_give_a_rare_class_half_the_rows():
    labels = (np.arange(200) < 3).astype(int)
    draws = balanced_epochs(np.arange(1, 200), labels, 10_000, np.random.default_rng(0))
    assert labels[draws].mean() == pytest.approx(0.5, abs=0.02)
    assert set(draws) == set(range(1, 200))


def test_each_image_gets_its_own_crop_and_mirror():
    images = torch.arange(2 * 5 * 5, dtype=torch.uint8).view(2, 5, 5, 1)
    cropped = feed.crop(images, 3, *torch.tensor([[0, 2], [1, 0], [0, 1]]))
    assert torch.equal(cropped[0], images[0, 0:3, 1:4])
    assert torch.equal(cropped[1], images[1, 2:5, 0:3].flip(1))
    rgb = feed.to_rgb(cropped)
    assert rgb.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(rgb, cropped.permute(0, 3, 1, 2).repeat(1, 3, 1, 1) / 255)


def drawn_rows(monkeypatch):
    seen = []
    original = Batches.__init__

    def record(self, *arguments):
        original(self, *arguments)
        seen.append(self)

    monkeypatch.setattr(Batches, "__init__", record)
    return seen


def test_unknown_labels_and_held_out_patients_are_never_trained_on(monkeypatch):
    shift, seen = Shift(), drawn_rows(monkeypatch)
    _, shift.source_labels = write_domain(
        "source", 60, 70, relabel=lambda y: [None] * 20 + [*y[20:]]
    )
    shift.target = replace(shift.target, holdout=0.2)
    run = shift.run("dann", steps=30)
    held = set(pd.read_csv(run.source_predictions)["row"])
    assert len(held) == 4
    assert set(seen[0].source_order.flat) == set(range(20, 60)) - held
    scored = set(pd.read_csv(run.predictions(shift.target))["row"])
    assert len(scored) == 9
    assert set(seen[0].target_order.flat) == set(range(45)) - scored


def test_balanced_training_reports_probabilities_at_the_sources_incidence():
    """With nothing to learn from, the only right answer is the incidence: one in five."""
    shift = Shift(replace(FROZEN, bottleneck_width=2), sources=500)
    noise = np.random.default_rng(0).permutation(np.arange(500) % 5 == 0).astype(int)
    _, shift.source_labels = write_domain("source", 500, 70, relabel=lambda _: noise)
    shift.target = shift.source
    for balanced in (True, False):
        run = shift.run(
            "source_only", str(balanced), lr=0.2, steps=100, batch_size=256, balanced=balanced
        )
        logits = pd.read_csv(run.predictions(shift.target))["logit_1"].to_numpy()
        assert sigmoid(logits).mean() == pytest.approx(0.2, abs=0.05)


def test_a_source_with_one_class_and_an_empty_target_are_refused():
    shift = Shift()
    with pytest.raises(SafeshiftError, match="source has no image of class 1"):
        split_source(shift.spec("dann"), np.zeros(60, dtype=int))
    empty = Cohort.save("target", shift.target.cohort.read()[:0])
    shift.target = replace(shift.target, cohort=empty)
    with pytest.raises(SafeshiftError, match="no image to adapt on"):
        shift.run("dann")


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_best_device_is_chosen(monkeypatch, cuda, mps, chosen):
    monkeypatch.delenv("SAFESHIFT_DEVICE")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "set_deterministic_debug_mode", lambda mode: None)
    assert device.choose_device(1).type == chosen


@pytest.mark.parametrize("name", ["resnet18", "test_vit"])
def test_a_timm_backbone_trains_from_local_weights(name, monkeypatch):
    import timm

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    published = timm.create_model(name).state_dict()
    weights_path(name).parent.mkdir(parents=True)
    save_file(published, weights_path(name))
    model = replace(MODEL, backbone=name, pretrained=True, image_size=36, crop=32)
    first = "conv1.weight" if name == "resnet18" else "patch_embed.proj.weight"
    assert torch.equal(
        build_backbone(model, torch.float32).body.state_dict()[first], published[first]
    )
    shift = Shift(model)
    assert np.isfinite(shift.auroc(shift.run("dca", steps=2)))


def test_half_precision_stays_inside_the_backbone():
    images = torch.rand(4, 3, 8, 8)
    backbone = build_backbone(MODEL, torch.float32)
    exact = backbone(images)
    backbone.precision = torch.bfloat16
    mixed = backbone(images)
    assert mixed.dtype == torch.float32
    assert 0 < (mixed - exact).norm() < 0.05 * exact.norm()


def imported_by(code):
    script = f"{code}; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {name.partition(".")[0] for name in modules}


def test_the_demo_trains_without_timm_torchvision_or_the_workflows_libraries():
    code = (
        f"import sys; sys.path += [r'{ROOT}/tests', r'{ROOT}/src']; import safeshift.cli.main; "
        "import safeshift.workflow.code; from support.shift import Shift; Shift().run('cst')"
    )
    assert imported_by(code) & {"torch", "timm", "torchvision", "snakemake", "pydantic"} == {
        "torch"
    }


def test_only_models_methods_and_training_import_torch():
    outer = [
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
        for folder in ("data", "evaluation", "reporting", "workflow", "cli")
        for path in (ROOT / "src/safeshift" / folder).rglob("[a-z]*.py")
    ]
    assert "torch" not in imported_by(f"import {', '.join(outer)}")
