import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from scipy.special import expit as sigmoid

from safeshift.data.cohort import Cohort
from safeshift.data.pretrained import weights_path
from safeshift.errors import SafeshiftError
from safeshift.evaluation.scores import Scorer
from safeshift.models import loader
from safeshift.models.backbones import build_backbone
from safeshift.models.embed import for_inference
from safeshift.models.layers import Dropout
from safeshift.run_folder import RunFolder, open_domain
from safeshift.specs import EvaluationSettings
from safeshift.training import device
from safeshift.training.batches import Batches, balanced_epochs, shuffled_epochs
from safeshift.training.run import train

from support.shift import CPU, FROZEN, MODEL, ROOT, Shift, trainer_on, write_domain

PLAN = f"import os; os.chdir(r'{ROOT}'); safeshift.workflow.params.load_params()"

pytestmark = pytest.mark.usefixtures("scratch")


@given(st.integers(1, 20), st.integers(1, 90))
def test_draws_cover_every_row_before_repeating_one(rows, count):
    draws = shuffled_epochs(np.arange(rows), count, np.random.default_rng(0))
    times = np.bincount(draws, minlength=rows)
    assert times.sum() == count
    assert times.max() - times.min() <= 1


def test_balanced_draws_give_a_rare_class_half_the_rows():
    labels = (np.arange(200) < 3).astype(int)
    draws = balanced_epochs(labels, 10_000, np.random.default_rng(0))
    assert labels[draws].mean() == pytest.approx(0.5, abs=0.02)
    assert set(draws) == set(range(200))


def test_each_image_gets_its_own_crop_and_mirror():
    images = torch.arange(2 * 5 * 5, dtype=torch.uint8).view(2, 5, 5, 1)
    cropped = loader.crop(images, 3, *torch.tensor([[0, 2], [1, 0], [0, 1]]))
    assert torch.equal(cropped[0], images[0, 0:3, 1:4])
    assert torch.equal(cropped[1], images[1, 2:5, 0:3].flip(1))
    rgb = loader.to_rgb(cropped)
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


def images_in(drawn_from, order, inputs):
    """Positions in the whole cohort, found by their pixels."""
    every = open_domain(inputs).rows[np.arange(len(open_domain(inputs)))]
    position = {row.tobytes(): at for at, row in enumerate(every)}
    return {position[row.tobytes()] for row in drawn_from.rows[np.unique(order)]}


def test_unknown_labels_and_held_out_patients_are_never_trained_on(monkeypatch):
    shift, seen = Shift(), drawn_rows(monkeypatch)
    _, shift.source_labels = write_domain(
        "source", 60, 70, relabel=lambda y: [None] * 20 + [*y[20:]]
    )
    shift.target = replace(shift.target, holdout=0.2)
    run = shift.run("dann", steps=30)
    held = set(pd.read_csv(run.source_predictions)["row"])
    assert len(held) == 4
    assert (
        images_in(seen[0].source, seen[0].source_order, shift.source) == set(range(20, 60)) - held
    )
    scored = set(pd.read_csv(run.predictions(shift.target))["row"])
    assert len(scored) == 9
    assert images_in(seen[0].target, seen[0].target_order, shift.target) == set(range(45)) - scored


def test_balanced_training_reports_probabilities_at_the_sources_incidence():
    """With nothing to learn from, the only right answer is the incidence: one in five."""
    shift = Shift(replace(FROZEN, bottleneck_width=2), sources=500)
    noise = np.random.default_rng(0).permutation(np.arange(500) % 5 == 0).astype(int)
    _, shift.source_labels = write_domain("source", 500, 70, relabel=lambda _: noise)
    shift.target = shift.source
    for balanced in (True, False):
        run = shift.run(
            "source_only", str(balanced), lr=0.05, steps=200, batch_size=256, balanced=balanced
        )
        logits = pd.read_csv(run.predictions(shift.target))["logit_1"].to_numpy()
        assert sigmoid(logits).mean() == pytest.approx(0.2, abs=0.05)


def test_a_source_with_one_class_and_an_empty_target_are_refused():
    shift = Shift()
    with pytest.raises(SafeshiftError, match="source has no image of class 1"):
        _, no_positives = write_domain("source", 60, 70, relabel=np.zeros_like)
        train(
            replace(shift.spec("dann"), source_labels=no_positives), RunFolder(Path()), CPU, 9, {}
        )
    empty = Cohort.save("target", shift.target.cohort.read()[:0])
    shift.target = replace(shift.target, cohort=empty)
    with pytest.raises(SafeshiftError, match="target has no image"):
        shift.run("dann")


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


def test_folding_batchnorm_changes_features_by_rounding_only():
    backbone = build_backbone(replace(MODEL, backbone="resnet18", crop=32), torch.float32)
    images = torch.rand(4, 3, 32, 32)
    backbone(images)  # so that the running statistics are not the trivial ones
    expected = backbone.eval()(images)
    folded = for_inference(backbone, CPU)
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in folded.modules())
    torch.testing.assert_close(folded(images), expected, atol=1e-4, rtol=1e-4)


def test_dropout_drops_each_unit_independently_half_the_time():
    torch.manual_seed(0)
    kept = Dropout()(torch.ones(20_000, 9))
    assert set(kept.unique().tolist()) == {0, 2}
    assert (torch.corrcoef(kept.T) - torch.eye(9)).abs().max() < 0.03
    assert (kept.mean(0) - 1).abs().max() < 0.03
    assert Dropout().eval()(kept) is kept


def test_the_gpus_ways_of_feeding_give_the_same_batches():
    pixels = np.random.default_rng(0).integers(256, size=(30, 10, 10, 3), dtype=np.uint8)
    batches = trainer_on("ba3us", pixels, np.arange(30) % 2, pixels[:20], MODEL).batches()
    batches.source.resident = batches.target.resident = None
    expected = [vars(batch) for batch in batches.stream(range(2, 6), ahead=False)]
    for side in (batches.source, batches.target):
        side.keep_on_device()
        side.rows = None
    found = [vars(batch) for batch in batches.stream(range(2, 6), ahead=True)]
    torch.testing.assert_close(found, expected, atol=0, rtol=0)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_a_backbone_compiles_without_a_graph_break(precision):
    backbone = build_backbone(replace(MODEL, backbone="resnet10t", crop=32), precision)
    images = torch.rand(2, 3, 32, 32)
    expected = backbone(images)
    method = SimpleNamespace(backbone=backbone, varies_batch_size=False)
    with torch._dynamo.config.patch(suppress_errors=False):
        device.compile_if_it_pays(method, torch.device("cuda"), 10_000)  # lazy; checks its options
    assert backbone.compiled
    device.compile_backbone(method, fullgraph=True, backend="eager")
    with torch._dynamo.config.patch(suppress_errors=False):
        torch.testing.assert_close(backbone(images), expected)


def test_snapshots_change_no_weight_and_the_last_is_the_prediction():
    shift = Shift()
    plain, watched = shift.run("pada", "plain"), shift.run("pada", "watched", snapshots=2)
    assert shift.outcome(watched) == shift.outcome(plain)
    score = Scorer("accuracy", shift.target, shift.target_labels, EvaluationSettings(0.8, 1)).score(
        watched
    )
    assert [snapshot["step"] for snapshot in score["snapshots"]] == [5, 10]
    assert score["snapshots"][-1]["accuracy"] == score["accuracy"]
    assert None not in score["snapshots"][-1]["validators"].values()


def test_help_imports_nothing_heavy():
    assert not imported_by("import safeshift.cli.main") & {"torch", "pandas", "numpy", "pydantic"}


def imported_by(code):
    script = f"{code}; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {name.partition(".")[0] for name in modules}


def test_the_demo_trains_without_timm_torchvision_or_the_workflows_libraries():
    code = (
        f"import sys; sys.path += [r'{ROOT}/tests', r'{ROOT}/src']; import safeshift.cli.main; "
        "import safeshift.workflow.requests; from support.shift import Shift; Shift().run('cst')"
    )
    unwanted = {"timm", "torchvision", "snakemake", "pydantic", "python_calamine", "bs4", "mlxtend"}
    assert imported_by(code) & {"torch", *unwanted} == {"torch"}


def test_planning_scoring_and_reports_do_not_import_torch():
    outer = [
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
        for folder in ("data", "evaluation", "reporting", "workflow", "cli")
        for path in (ROOT / "src/safeshift" / folder).rglob("[a-z]*.py")
        if path.stem not in ("estimate", "reference", "timing")  # these train
    ]
    assert "torch" not in imported_by(f"import {', '.join(outer)}; {PLAN}")
