"""Held-out scores set the calibration and the trust, so nothing may leak into them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from safeshift import adapt
from safeshift.data.splits import joined
from safeshift.methods.parts import copies

from support.shift import MODEL, trainer_on
from support.sites import drawing, save

pytestmark = pytest.mark.usefixtures("truth")


def held_out_accuracy(result):
    return float(re.search(r'id="checked".*?([\d.]+)%', result.report.read_text(), re.S)[1]) / 100


@pytest.mark.parametrize("backbone", ["frozen", "small"])
@pytest.mark.parametrize("copy", ["{}.png", "{}.jpg", "large{}.png"])
def test_copies_of_an_image_cannot_vouch_for_random_labels(offline, backbone, copy, capsys):
    for index in range(150):
        blotches = np.random.default_rng(index).integers(256, size=(6, 6), dtype=np.uint8)
        image = Image.fromarray(blotches).resize((72, 72), Image.Resampling.BICUBIC)
        folder = save(np.asarray(image), Path("noise", "ab"[index % 2], f"{index}.png")).parent
        for twin in "xy":
            resized = image.resize((90, 90)) if "large" in copy else image
            resized.save(folder / copy.format(f"{index}{twin}"), quality=90)
    options = offline if backbone == "frozen" else {"backbone": "small", "steps": 100}
    assert held_out_accuracy(adapt("noise", "target", "out", **options)) < 0.68
    count = re.search(r"(\d+) source image\(s\) are copies", capsys.readouterr().err)[1]
    assert 290 <= int(count) <= 320


def test_a_class_that_is_one_picture_is_learned_with_a_warning(offline):
    for path in Path("source").glob("*/*"):
        save(drawing(path.parent.name, 0), path)
    assert (
        "60 source images are nearly"
        in adapt("source", "target", "o", **offline).report.read_text()
    )


def test_a_trained_backbone_is_judged_only_on_images_that_it_never_saw():
    pixels = np.random.default_rng(0).integers(256, size=(200, 10, 10, 3), dtype=np.uint8)
    y, still = np.arange(200) % 2, replace(MODEL, crop=10, flip=False)
    trainer = trainer_on("safe", pixels, y, pixels, still, steps=200, source_holdout=0.3)
    fit = trainer.fit()
    rows, logits = fit.held_out, fit.held_out_logits
    fitted = trainer.survey.source(trainer.method.unadapted)
    assert (fitted.argmax(1) == trainer.survey.y_s).float().mean() > 0.95
    assert sorted([*rows, *trainer.survey.task.source.patients]) == list(range(200))
    assert (logits.argmax(1) == y[rows]).mean() < 0.65
    assert trainer.method.trust == 0


def test_patients_who_share_a_file_are_one():
    patients = pd.Series(list("aabcd"), index=range(2, 7))
    assert joined(patients, [1, 2, 2, 3, 1]).to_dict() == dict(
        zip(range(2, 7), "aaaca", strict=True)
    )


def test_a_set_too_large_for_all_its_pairs_still_shows_its_copies(monkeypatch):
    monkeypatch.setattr(copies, "BLOCK", 100)
    random = torch.Generator().manual_seed(0)
    x = torch.randn(500, 64, generator=random).repeat(2, 1)
    x += 0.05 * torch.randn(x.shape, generator=random)
    groups = copies.copies(x, copies.copy_radius(x, torch.arange(1000) % 2))
    assert torch.equal(groups[:500], groups[500:])
    assert len(groups.unique()) == 500
