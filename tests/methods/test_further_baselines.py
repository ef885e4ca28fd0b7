"""What is particular to IW-DANN, BSP, Deep CORAL and AdaBN."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

from safeshift.methods import coral, iw_dann
from safeshift.run_folder import RunFolder
from safeshift.training.snapshots import take_snapshot

from support.shift import trainer_on


def blobs(counts, seed, shift=0.0):
    y = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(shift, 1, (len(y), 6))
    return (5 * np.eye(6)[y] + noise).astype("f"), y


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 999), st.integers(2, 8))
def test_importance_weights_recover_a_shift_of_priors(seed, classes):
    random = np.random.default_rng(seed)
    pi, target = torch.tensor(random.dirichlet([3] * classes, 2))
    target[0], target[1] = 0, target[0] + target[1]
    conditional = 0.6 * np.eye(classes) + 0.4 * random.dirichlet([1] * classes, classes).T
    conditional = torch.tensor(conditional)  # not symmetric, so a transpose would show
    v = iw_dann.importance_weights(conditional * pi, conditional @ target, pi)
    torch.testing.assert_close(v, target / pi, atol=1e-4, rtol=0)


def test_importance_weights_keep_their_constraints_when_no_prior_explains_the_target():
    pi, conditional = torch.tensor([0.5, 0.5]), torch.tensor([[0.8, 0.3], [0.2, 0.7]])
    v = iw_dann.importance_weights(conditional * pi, torch.tensor([1.0, 0.0]), pi)
    torch.testing.assert_close(v, torch.tensor([2.0, 0.0]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("method", ["iw_dann", "iw_cdan"])
@pytest.mark.parametrize("balanced", [True, False])
def test_a_run_estimates_the_targets_prior_however_its_batches_are_drawn(method, balanced):
    (x_s, y_s), (x_t, _) = blobs([240, 60], 0), blobs([80, 120], 1)
    options = {"joint_pass": True, "periods": 10}
    trainer = trainer_on(method, x_s, y_s, x_t, options=options, steps=300, balanced=balanced)
    found = trainer.fit().method
    assert (found.w * found.pi).tolist() == pytest.approx([0.4, 0.6], abs=0.08)


def test_coral_compares_covariances_and_not_means():
    f_s, f_t = torch.randn(2, 9, 4, generator=torch.Generator().manual_seed(0))
    expected = np.square(np.cov(f_s.T) - np.cov(f_t.T)).sum() / (4 * 4**2)
    assert coral.coral_loss(f_s, f_t + 7).item() == pytest.approx(expected, rel=1e-4)


def test_bsp_meets_the_target_only_after_its_pretraining_and_then_starts_its_schedule_anew():
    x, y = blobs([20, 20], 0)
    trainer = trainer_on("bsp", x, y, x, options={"pretraining": 0.3}, steps=10)
    assert [point["spectral"] > 0 for point in trainer.fit().curve] == [False] * 3 + [True] * 7
    factors = [trainer.method.lr_factor(trainer.batches()[step]) for step in (0, 2, 3)]
    assert factors[0] == factors[2] == 1 > factors[1]


def test_adabn_is_source_only_with_each_domains_own_statistics():
    (x_s, y_s), (x_t, y_t) = blobs([64, 64], 0), blobs([64, 64], 1)
    x_t[:, 0] += 9  # as if every image were of class 0
    trainers = [trainer_on(name, x_s, y_s, x_t, steps=60) for name in ("source_only", "adabn")]
    plain, adapted = (trainer.fit() for trainer in trainers)
    torch.testing.assert_close(list(plain.method.parameters()), list(adapted.method.parameters()))
    linear, norm, _ = adapted.method.bottleneck
    torch.testing.assert_close(norm.running_mean, linear(torch.tensor(x_t)).mean(0))
    right = [(t.survey.target(t.method).argmax(1).numpy() == y_t).mean() for t in trainers]
    assert right[0] < 0.7 < 0.95 < right[1]
    assert (adapted.held_out_logits.argmax(1) == y_s[adapted.held_out]).all()


def test_adabns_snapshots_show_the_adapted_model_and_change_nothing(tmp_path):
    (x_s, y_s), (x_t, _) = blobs([40] * 3, 0), blobs([30] * 3, 1, shift=3)
    run, rows = RunFolder(tmp_path), np.arange(len(x_t))
    alone = trainer_on("adabn", x_s, y_s, x_t).fit()
    trainer = trainer_on("adabn", x_s, y_s, x_t, snapshots=2)
    target = trainer.task.target
    fit = trainer.fit(after_step=lambda done: take_snapshot(run, trainer, target, rows, done))
    torch.testing.assert_close(fit.method.state_dict(), alone.method.state_dict())
    answer = torch.tensor(fit.predictors["adapted"].logits(target))
    torch.testing.assert_close(load_file(run.snapshots[-1])["logits"], answer)
