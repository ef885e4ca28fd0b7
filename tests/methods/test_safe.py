"""`safe`, on generated features whose right answers are known."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from safeshift.evaluation.metrics import auroc
from safeshift.methods import safe
from safeshift.methods.parts import checks, neighbours, ridge, self_training

from support.shift import trainer_on

CLASSES, WIDTH = 12, 64


def sites(y_t, drift=0.8, seed=0):
    """At the target each class has drifted its own way, and stays a cluster."""
    random = np.random.default_rng(seed)
    means, y_s = random.normal(size=(CLASSES, WIDTH)), np.arange(600) % CLASSES
    moved = (1 - drift) * means + 0.7 * drift * random.normal(size=means.shape)
    x_s, x_t = (
        m[y] + 0.5 * random.normal(size=(len(y), WIDTH)) for m, y in ((means, y_s), (moved, y_t))
    )
    return x_s.astype("f"), y_s, x_t.astype("f")


def fitted(x_s, y_s, x_t, related=()):
    trainer = trainer_on("safe", x_s, y_s, x_t, related=related)
    trainer.fit()
    return trainer.method, torch.from_numpy(x_t)


def accuracy(logits, y):
    return (logits.argmax(1).numpy() == y).mean()


def test_it_gains_on_a_shifted_target_that_lacks_classes():
    y_t = np.arange(400) % 5
    method, x_t = fitted(*sites(y_t, drift=0.75))
    assert accuracy(method(x_t), y_t) > accuracy(method.unadapted(x_t), y_t) + 0.03


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("drift", [0, 0.6, 0.7, 0.8])
@pytest.mark.parametrize("kind", ["closed", "skewed", "one class"])
def test_it_loses_little_whatever_the_target(kind, drift, seed):
    skewed = np.repeat(np.arange(CLASSES), np.geomspace(100, 2, CLASSES).astype(int))
    y_t = {"closed": np.arange(360) % CLASSES, "skewed": skewed, "one class": np.full(150, 3)}[kind]
    method, x_t = fitted(*sites(y_t, drift, seed))
    assert accuracy(method(x_t), y_t) >= accuracy(method.unadapted(x_t), y_t) - 0.03


@pytest.mark.parametrize("case", ["twenty images", "labels are noise", "target is noise"])
def test_weak_evidence_gives_exactly_the_unadapted_model_and_keeps_no_target_row(case):
    x_s, y_s, x_t = sites(np.arange(20 if case == "twenty images" else 300) % 5, drift=0.5)
    random = np.random.default_rng(1)
    y_s = random.permutation(y_s) if case == "labels are noise" else y_s
    x_t = random.normal(size=x_t.shape).astype("f") if case == "target is noise" else x_t
    method, x_t = fitted(x_s, y_s, x_t)
    assert torch.equal(method(x_t), method.unadapted(x_t))
    assert not any(len(x_t) in tensor.shape for tensor in method.state_dict().values())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("drift", [0.6, 0.7, 0.75])
def test_later_images_of_classes_that_the_target_lacked_lose_nothing(drift, seed):
    y = np.arange(1200) % CLASSES
    x_s, y_s, x = sites(y, drift, seed)
    method, _ = fitted(x_s, y_s, x[y < 4])
    later, y_later = torch.from_numpy(x[y >= 4]), y[y >= 4]
    assert accuracy(method(later), y_later) >= accuracy(method.unadapted(later), y_later) - 0.005


def test_later_images_of_the_targets_own_classes_still_gain():
    y = np.arange(1400) % 5
    x_s, y_s, x = sites(y, drift=0.75)
    method, later = fitted(x_s, y_s, x[:400])[0], torch.from_numpy(x[400:])
    assert accuracy(method(later), y[400:]) > accuracy(method.unadapted(later), y[400:]) + 0.01


def test_a_cluster_of_no_known_class_cannot_talk_itself_into_confidence():
    x_s, y_s, x_t = sites(np.arange(300) % 3, drift=0.3)
    random = np.random.default_rng(5)
    strangers = (random.normal(size=WIDTH) + 0.5 * random.normal(size=(100, WIDTH))).astype("f")
    method, x = fitted(x_s, y_s, np.concatenate([x_t, strangers]))
    after, before = (f(x[300:]).softmax(1).amax(1).mean() for f in (method, method.unadapted))
    assert method.trust == 1
    assert after < before + 0.06


@pytest.mark.parametrize("frames", [4, 40])
def test_copies_in_the_target_are_no_evidence(frames):
    x_s, y_s, _ = sites(np.arange(1))
    random = np.random.default_rng(2)
    scenes = np.repeat(random.normal(size=(400 // frames, WIDTH)), frames, axis=0)
    method, _ = fitted(x_s, y_s, (scenes + 0.05 * random.normal(size=scenes.shape)).astype("f"))
    assert (method.checked["images"], method.trust) == (400 // frames, 0)


@pytest.mark.parametrize("classes", [CLASSES, 5])
def test_a_bias_of_the_site_is_removed_whatever_the_class_shares(classes):
    y_t = np.arange(400) % classes
    x_s, y_s, x_t = sites(y_t, drift=0.3)
    x_t += 0.75 * x_s[y_s == 0].mean(0)
    method, x_t = fitted(x_s, y_s, x_t)
    assert accuracy(method.unadapted(x_t), y_t) < 0.8
    assert accuracy(method(x_t), y_t) > 0.97


def test_a_target_with_every_class_corrects_later_images_in_full():
    y = np.arange(900) % CLASSES
    x_s, y_s, x = sites(y, drift=0.3)
    x += 0.75 * x_s[y_s == 0].mean(0)
    method, later = fitted(x_s, y_s, x[:400])[0], torch.from_numpy(x[400:])
    assert accuracy(method.unadapted(later), y[400:]) < 0.8
    assert accuracy(method(later), y[400:]) > 0.97


def test_other_class_shares_are_not_taken_for_a_bias():
    class_scores, y = torch.eye(6) - 1 / 6, torch.tensor([0] * 80 + [1] * 15 + [2] * 5)
    bias = self_training.site_bias(0.4 * class_scores[y], class_scores[y])
    torch.testing.assert_close(bias, torch.zeros(6))


def test_answers_that_the_scores_do_not_bear_out_fail_the_check():
    random, y = torch.Generator().manual_seed(0), torch.arange(300) % 4
    scores = torch.eye(4)[y] + 0.2 * torch.randn(300, 4, generator=random) + 3 * torch.eye(4)[0]
    low, high = checks.RANGES["fit"]
    assert checks.fit(scores, y, torch.eye(4)) > high
    assert checks.fit(scores, y[torch.randperm(300, generator=random)], torch.eye(4)) < low
    assert checks.fit(scores, scores.argmax(1), torch.eye(4)) < low


def test_the_unadapted_model_owes_nothing_to_the_target():
    x_s, y_s, x_t = sites(np.arange(300) % 5, drift=0.5)
    (first, x), (second, _) = fitted(x_s, y_s, x_t), fitted(x_s, y_s, x_s[:200])
    assert torch.equal(first.unadapted(x), second.unadapted(x))
    assert not torch.equal(first(x), second(x))


def test_a_large_target_is_kept_in_part_and_never_as_all_its_pairs(monkeypatch):
    monkeypatch.setattr(safe, "MOST_KEPT", 500)
    monkeypatch.setattr(neighbours, "PAIRS_AT_ONCE", 20_000)
    largest, topk = [], torch.Tensor.topk
    monkeypatch.setattr(torch.Tensor, "topk", lambda x, k: largest.append(x.numel()) or topk(x, k))
    y_t = np.arange(3000) % 5
    method, x_t = fitted(*sites(y_t, drift=0.75))
    assert len(method.site.bank) == 500
    assert max(largest) < 21_000
    assert accuracy(method(x_t), y_t) > accuracy(method.unadapted(x_t), y_t) + 0.03


@pytest.mark.parametrize("width", [7, 200], ids=["by columns", "by rows"])
def test_the_classifier_is_weighted_ridge_regression(width):
    x = torch.randn(90, width, generator=torch.Generator().manual_seed(0))
    y, folds = torch.arange(90) % 4 % 3, torch.arange(90) % ridge.FOLDS
    linear, w = ridge.for_classes(x, y, 3, folds, penalty=5), (30 / y.bincount())[y]
    centred = x - w @ x / 90
    alpha = 5 * float(w @ centred.square().sum(1) / 90)
    expected = Ridge(alpha).fit(x, np.eye(3)[y], sample_weight=w).predict(x)
    np.testing.assert_allclose(x @ linear.weight + linear.bias, expected, atol=1e-5)
    rest, fold = folds != 2, folds == 2
    without = Ridge(alpha, fit_intercept=False)
    without.fit(centred[rest], np.eye(3)[y[rest]] - 1 / 3, sample_weight=w[rest])
    np.testing.assert_allclose(
        linear.held_out[fold], without.predict(centred[fold]) + 1 / 3, atol=1e-5
    )


def test_held_out_scores_know_nothing_of_their_own_patient():
    """Each patient has three copies of one image, and a label that is noise."""
    random = torch.Generator().manual_seed(0)
    patients = torch.arange(300) // 3
    x, y = torch.randn(100, 200, generator=random)[patients], patients % 2
    linear = ridge.for_finding(x, y, y[:, None][:, :0], ridge.patient_folds(patients, y, 0), 5)
    assert auroc((x @ linear.weight)[:, 1].numpy(), y.numpy() == 1) > 0.99
    assert auroc(linear.held_out[:, 1].numpy(), y.numpy() == 1) < 0.65


def test_a_rare_finding_borrows_from_related_ones_and_not_from_opposite_ones():
    random = np.random.default_rng(0)
    x = random.normal(size=(4000, 150)).astype("f")
    rare, *others = ((x[:, 0] + random.normal(size=4000) > cut).astype(int) for cut in (3, 1, 1, 1))

    def score(related):
        method, x_t = fitted(x[:1500], rare[:1500], x[1500:], [y[:1500] for y in related])
        return auroc(method(x_t)[:, 1].numpy(), rare[1500:] == 1)

    alone = score([])
    assert score(others) > alone + 0.02
    assert score([1 - y for y in others]) == pytest.approx(alone, abs=0.005)
