"""What holds for every file in safeshift/methods, so that a new method inherits these tests."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from safeshift.methods.parts.base import Batch, Setup
from safeshift.models.backbones import build_backbone
from safeshift.training.loop import DivergedError, take_step
from safeshift.training.network import method_class
from safeshift.training.optimiser import Optimiser, differentiate

from support.shift import FROZEN, METHODS, MODEL, TRAINING, Shift, interrupt_at, options_of

pytestmark = [pytest.mark.usefixtures("scratch"), pytest.mark.timeout(120)]
every_method = pytest.mark.parametrize("method", METHODS)
both_models = pytest.mark.parametrize("model", [MODEL, FROZEN], ids=["pixels", "frozen"])


def on_features(method):
    torch.manual_seed(0)
    return method_class(method)(Setup(nn.Identity(), 6, True, 2, 8, 8), **options_of(method))


@every_method
@both_models
def test_it_learns_across_a_small_shift(method, model):
    shift = Shift(model)
    assert shift.auroc(shift.run(method, steps=60)) > 0.9


@pytest.mark.parametrize("method", [name for name in METHODS if method_class(name).adapts])
def test_the_target_changes_what_it_learns(method):
    """BatchNorm's running statistics would differ anyway, so only a learned weight counts."""
    first_layer = "backbone.body.0.weight"
    shift = Shift()
    plain = load_file(shift.run("source_only", "plain", steps=30).weights)[first_layer]
    adapted = load_file(shift.run(method, "adapted", steps=30).weights)[first_layer]
    other = load_file(Shift(targets=20).run(method, "other", steps=30).weights)[first_layer]
    assert (adapted - plain).abs().max() > 1e-4
    assert (adapted - other).abs().max() > 1e-4


def test_source_only_never_sees_the_target():
    first = Shift().run("source_only", "first")
    assert Shift(targets=20).run("source_only").weights.read_bytes() == first.weights.read_bytes()


@every_method
def test_shuffling_the_targets_labels_changes_nothing(method):
    honest = Shift()
    expected = honest.outcome(honest.run(method, "honest"))
    honest.target_labels.path.unlink()
    shuffled = Shift(relabel=np.random.default_rng(0).permutation)
    assert shuffled.target_labels != honest.target_labels
    assert shuffled.outcome(shuffled.run(method, "shuffled")) == expected


@every_method
@both_models
def test_one_seed_gives_the_same_bytes_and_another_does_not(method, model):
    shift = Shift(model)
    first, again = (shift.outcome(shift.run(method, name)) for name in ("first", "again"))
    other = shift.outcome(shift.run(method, "other", seed=1))
    assert first == again
    assert all(a != b for a, b in zip(first, other, strict=True))


@every_method
def test_an_interrupted_run_resumes_to_the_same_bytes(method, monkeypatch, capsys):
    shift = Shift()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(5, patch)
        shift.run(method, "stopped", checkpoint_seconds=0)
    resumed = shift.run(method, "stopped")
    assert "resuming at step 5" in capsys.readouterr().err
    assert shift.outcome(resumed) == shift.outcome(shift.run(method, "whole"))
    assert not resumed.checkpoint.exists()


@every_method
@pytest.mark.parametrize("targets", [33, 5, 1])
def test_a_target_that_does_not_fill_its_batches_is_scored_whole(method, targets):
    shift = Shift(sources=33, targets=targets)
    run = shift.run(method, batch_size=32, steps=3)
    assert len(run.predictions(shift.target).read_text().splitlines()) == 1 + targets


@every_method
def test_a_diverged_run_fails_naming_the_step(method, scratch):
    with pytest.raises(DivergedError, match=r"diverged at step \d+"):
        Shift().run(method, lr=1e30)
    assert not (scratch / "run" / "run.json").exists()


@every_method
@pytest.mark.parametrize("rows", ["spread", "identical"])
def test_saturated_logits_give_finite_losses_and_gradients(method, rows):
    network = on_features(method)
    for layer in network.modules():
        if isinstance(layer, nn.Linear) and layer.out_features == 1:
            layer.weight.data *= 500
            layer.bias.data.fill_(100)
    x = torch.randn(16, 6) if rows == "spread" else torch.ones(16, 6)
    for phase in network.phases(Batch(x[:8], torch.arange(8) % 2, x[8:], 0.5)):
        terms, gradients = differentiate(phase, list(network.parameters()))
        assert all(value.isfinite().all() for value in [*terms.values(), *gradients.values()])


@every_method
@pytest.mark.parametrize("shape", [(8, 6), (8, 3, 8, 8)], ids=["frozen", "pixels"])
def test_a_step_reads_no_value_from_the_device(method, shape):
    """Tensors on the meta device have no values, so a read-back, or a stray CPU tensor, raises."""
    network = on_features(method)
    if len(shape) == 4:
        backbone = build_backbone(MODEL, torch.float32)
        setup = Setup(backbone, backbone.width, False, 2, 8, 8)
        network = method_class(method)(setup, **options_of(method))
    x, y = torch.empty(shape, device="meta"), torch.empty(8, dtype=torch.long, device="meta")
    optimiser = Optimiser(network.to("meta"), TRAINING)
    optimiser.descend = lambda gradients, lr: None  # the fused kernel has no meta version
    terms = take_step(network, optimiser, Batch(x, y, x, 0.5))
    assert terms["classification"].is_meta
