"""What holds for every file in safeshift/methods, so that a new method inherits these tests."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from safeshift.errors import DivergedError
from safeshift.methods.parts.base import Batch
from safeshift.training.loop import take_step
from safeshift.training.optimiser import Optimiser, differentiate

from support.shift import (
    FROZEN,
    LOOP_METHODS,
    METHODS,
    MODEL,
    TAIL,
    TRAINING,
    Shift,
    interrupt_at,
    trainer_on,
)

PARTIAL_METHODS = ("san", "pada", "iwan", "etn", "safn", "ar", "csdn", "ba3us", "shot", "bifine")

pytestmark = [pytest.mark.usefixtures("scratch"), pytest.mark.timeout(120)]
every_method = pytest.mark.parametrize("method", METHODS)
every_loop_method = pytest.mark.parametrize("method", LOOP_METHODS)
both_models = pytest.mark.parametrize("model", [MODEL, FROZEN], ids=["pixels", "frozen"])


def ready_for_a_step(method, x, classes=2):
    """The method and a batch, in the middle of a run, when every term is on."""
    model = FROZEN if x.ndim == 2 else MODEL
    trainer = trainer_on(method, x, np.arange(len(x)) % classes, x, model, steps=10, batch_size=8)
    for step in (0, 5):
        take_step(trainer.method.train(), *begin_step(trainer, step))
    _, batch = begin_step(trainer, 7)
    return trainer.method, batch


def begin_step(trainer, step):
    trainer.method.before_step(step, trainer.survey)
    return Optimiser(trainer.method, replace(TRAINING, lr=1e-6)), trainer.batches()[step]


@every_method
@pytest.mark.parametrize("model", [MODEL, FROZEN, TAIL], ids=["pixels", "frozen", "tail"])
def test_it_learns_across_a_small_shift(method, model):
    shift = Shift(model)
    floor = 0.8 if model.tail else 0.9  # a random trunk hands on less
    assert shift.auroc(shift.run(method, steps=60)) > floor


@pytest.mark.parametrize("method", sorted({*LOOP_METHODS} - {"source_only", "adabn"}))
def test_the_target_changes_what_it_learns(method):
    """BatchNorm's running statistics would differ anyway, so only a learned weight counts."""
    first_layer = "backbone.body.0.weight"
    shift = Shift()
    plain = load_file(shift.run("source_only", "plain", steps=30).weights)[first_layer]
    adapted = load_file(shift.run(method, "adapted", steps=30).weights)[first_layer]
    other = load_file(Shift(targets=20).run(method, "other", steps=30).weights)[first_layer]
    assert (adapted - plain).abs().max() > 1e-4
    assert (adapted - other).abs().max() > 1e-4


@every_loop_method
def test_its_answer_follows_from_its_features_as_snapshots_assume(method):
    x = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
    network, batch = ready_for_a_step(method, x, classes=3)
    network.eval()
    assert torch.equal(network.classify(network.features(batch.x_t)), network(batch.x_t))


def test_source_only_learns_nothing_from_a_target_that_it_is_given():
    """As it is for snapshots. BatchNorm's running statistics count too."""
    x = np.random.default_rng(0).normal(size=(40, 6)).astype("f")
    first, second = (trainer_on("source_only", x, np.arange(40) % 2, x_t).fit for x_t in (x, 9 * x))
    torch.testing.assert_close(first().method.state_dict(), second().method.state_dict())


@every_method
@both_models
def test_one_seed_gives_the_same_bytes_and_another_does_not(method, model):
    shift = Shift(model)
    first, again = (shift.outcome(shift.run(method, name)) for name in ("first", "again"))
    other = shift.outcome(shift.run(method, "other", seed=1))
    assert first == again
    if method in LOOP_METHODS or not model.frozen:  # a fit in closed form has nothing random
        assert all(a != b for a, b in zip(first, other, strict=True))


@every_method
def test_an_interrupted_run_resumes_to_the_same_bytes(method, monkeypatch, capsys):
    shift = Shift()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(7, patch)
        shift.run(method, "stopped", checkpoint_seconds=0)
    resumed = shift.run(method, "stopped")
    assert "resuming at step 7" in capsys.readouterr().err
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
def test_it_learns_several_classes_of_which_the_target_lacks_some(method):
    random = np.random.default_rng(0)
    means, y_s, y_t = random.normal(0, 2, (5, 12)), np.arange(200) % 5, np.arange(90) % 3 * 2
    x_s, x_t = ((means[y] + random.normal(0.3, 0.7, (len(y), 12))).astype("f") for y in (y_s, y_t))
    trainer = trainer_on(method, x_s, y_s, x_t + 0.3, steps=100, balanced=False)
    fit = trainer.fit()
    rows, held_out = fit.held_out, fit.held_out_logits
    is_shared = np.isin(y_s[rows], y_t)  # a partial method is free to forget the other classes
    assert (held_out.argmax(1) == y_s[rows])[is_shared].mean() > 0.9
    # The closed-set methods force the target onto all five classes, so only they may suffer.
    floor = 0.9 if method in (*PARTIAL_METHODS, "source_only", "safe") else 0.5
    assert (trainer.survey.target(trainer.method).argmax(1).numpy() == y_t).mean() > floor


@every_loop_method
@pytest.mark.parametrize("rows", ["spread", "identical"])
@pytest.mark.parametrize("classes", [2, 3])
def test_saturated_logits_give_finite_losses_and_gradients(method, rows, classes):
    x = np.random.default_rng(0).normal(size=(18, 6)) if rows == "spread" else np.ones((18, 6))
    network, batch = ready_for_a_step(method, x.astype("f"), classes)
    for layer in network.modules():
        if isinstance(layer, nn.Linear) and layer.out_features in (1, classes):
            layer.weight.data *= 500
            layer.bias.data[-1] = 100
    for phase in network.phases(batch):
        terms, gradients = differentiate(phase, list(network.parameters()))
        assert all(value.isfinite().all() for value in [*terms.values(), *gradients.values()])


@every_loop_method
@pytest.mark.parametrize("shape", [(18, 6), (18, 10, 10, 3)], ids=["frozen", "pixels"])
def test_a_step_reads_no_value_from_the_device(method, shape):
    """Tensors on the meta device have no values, so a read-back, or a stray CPU tensor, raises."""
    x = np.random.default_rng(0).integers(256, size=shape).astype("f" if len(shape) == 2 else "B")
    network, batch = ready_for_a_step(method, x, classes=3)
    moved = {k: v.to("meta") if torch.is_tensor(v) else v for k, v in vars(batch).items()}
    optimiser = Optimiser(network.to("meta"), TRAINING)
    optimiser.descend = lambda gradients, lr: None  # the fused kernel has no meta version
    terms = take_step(network, optimiser, Batch(**moved))
    assert terms["classification"].is_meta
