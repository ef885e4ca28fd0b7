"""What the reference values leave out of the partial methods: signs, stages and stored state."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from safeshift.methods import bifine, san, shot
from safeshift.methods.parts.losses import domain_loss
from safeshift.methods.parts.reweighting import critic_scores, lowest_scoring_weights
from safeshift.training.loop import take_step
from safeshift.training.optimiser import Optimiser

from support.shift import TRAINING, trainer_on

RANDOM = np.random.default_rng(0)
MEANS, Y_S, Y_T = RANDOM.normal(0, 2, (4, 12)), np.arange(160) % 4, np.arange(80) % 2
X_S, X_T = ((MEANS[y] + RANDOM.normal(0, 0.7, (len(y), 12))).astype("f") for y in (Y_S, Y_T))


def trainer(method, options=None, **training):
    return trainer_on(method, X_S, Y_S, X_T, options=options, **training)


def terms_of(found, step=0):
    torch.manual_seed(0)
    return found.method.loss(found.batches()[step])


@pytest.mark.parametrize("method", ["pada", "ba3us", "csdn", "iwan", "etn", "bifine", "ar"])
def test_classes_that_the_target_lacks_end_up_with_less_weight(method):
    found = trainer(method, {"critic_steps": 100} if method == "ar" else {}, steps=150, lr=0.005)
    found.fit()
    survey, network = found.survey, found.method.eval()
    w = network.source_weights(survey.source(network.features), survey.y_s)
    assert w[survey.y_s < 2].mean() > 1.3 * w[survey.y_s >= 2].mean()


def test_bifines_w2_is_the_mean_share_that_the_target_rows_give_each_centroid():
    """Cosines (1, 0, -1) and (0, 1, 0), at temperature 1/2."""
    cosines, e = torch.tensor([[1.0, 0, -1], [0, 1, 0]]), np.e**2
    first, second = np.array([e, 1, 1 / e]) / (e + 1 + 1 / e), np.array([1, e, 1]) / (e + 2)
    expected = torch.tensor((first + second) / 2).float()
    assert_close(bifine.class_similarity(cosines, "softmax", 0.5), expected)


def test_bifine_with_spw_alone_is_etn_and_with_neither_is_unweighted():
    assert_close(terms_of(trainer("bifine", {"csd": False})), terms_of(trainer("etn")))
    neither = trainer("bifine", {"csd": False, "spw": False})
    batch = neither.batches()[0]
    plain = F.cross_entropy(neither.method(batch.x_s), batch.y_s)
    assert_close(terms_of(neither)["classification"], plain)


def test_a_classs_first_batch_sets_its_centroid():
    f, y = torch.tensor([[2.0, 0], [4, 2], [0, 5]]), torch.tensor([0, 0, 2])
    seen = torch.tensor([[False], [False], [True]])
    c, seen = bifine.moved_centroids(torch.tensor([[0.0, 0], [0, 0], [0, 15]]), seen, f, y)
    assert_close(c, torch.tensor([[3.0, 1], [0, 0], [0, 14]]))
    assert_close(bifine.separation(c, seen, "mean"), torch.tensor(10**-0.5))


@pytest.mark.parametrize(
    ("method", "term", "spared"),
    [
        ("etn", "auxiliary_domain", "bottleneck"),
        ("etn", "auxiliary_classification", "bottleneck"),
        ("etn", "classification", "auxiliary"),
        ("iwan", "auxiliary_domain", "bottleneck"),
        ("iwan", "domain", "d1"),
        ("ar", "entropy", "head"),
    ],
)
def test_a_term_does_not_train_what_its_paper_detaches(method, term, spared):
    found = trainer(method)
    found.method.before_step(0, found.survey)
    terms_of(found, step=5)[term].backward()
    reached = {
        name.split(".")[0] for name, p in found.method.named_parameters() if p.grad is not None
    }
    assert reached
    assert spared not in reached


@pytest.mark.parametrize("method", ["pada", "iwan", "etn", "bifine", "ba3us", "san"])
def test_the_features_ascend_on_the_domain_loss(method):
    found = trainer(method)
    network, batch = found.method.eval(), found.batches()[5]
    state = copy.deepcopy(network.state_dict())
    before = network.loss(batch)["domain"]
    weight = next(network.bottleneck.parameters())
    (gradient,) = torch.autograd.grad(before, weight)
    network.load_state_dict(state)
    weight.data -= 0.01 * gradient / gradient.norm()
    assert network.loss(batch)["domain"] > before


def test_san_reverses_each_discriminators_gradient_by_its_class_weight():
    f, z, v = torch.randn(6, 4, requires_grad=True), torch.randn(6, 3), torch.randn(3, 4)
    loss = san.selective_domain_loss(lambda x: x @ v[:, :, None], f, z, 0.5)
    p = z.softmax(1)
    g = p.mean(0) / p.mean(0).max()
    by_hand = sum(-0.5 * g[k] * domain_loss(p[:, k] * (f @ v[k])) for k in range(3))
    assert_close(torch.autograd.grad(loss, f), torch.autograd.grad(by_hand, f))


def test_drmea_updates_as_torchs_adam_does():
    found = trainer("drmea")
    ours, theirs, batch = found.method, copy.deepcopy(found.method), found.batches()[0]
    optimiser = Optimiser(ours, replace(TRAINING, lr=0.001, weight_decay=0.01))
    reference = torch.optim.Adam(theirs.parameters(), 0.001, weight_decay=0.01)
    for _ in range(3):
        take_step(ours, optimiser, batch)
        reference.zero_grad()
        sum(theirs.loss(batch).values()).backward()
        reference.step()
    assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-4)


def test_drmeas_structure_terms_start_in_their_epochs():
    curve = trainer("drmea", steps=50).fit().curve
    assert [point["inter"] > 0 for point in curve[:3]] == [False, True, True]
    assert [point["intra"] < 0 for point in curve[9:12]] == [False, True, True]


def test_shot_ends_on_the_target_alone_with_its_head_fixed():
    found, heads = trainer("shot", {"epochs": 2}, steps=40), []
    curve = found.fit(after_step=lambda _: heads.append(found.method.head.bias.clone())).curve
    # 80 images in batches of 16, twice.
    assert [point["classification"] == 0 for point in curve] == [False] * 30 + [True] * 10
    assert [torch.equal(head, heads[-1]) for head in heads] == [False] * 29 + [True] * 11


def test_shots_clusters_mend_a_mistake_and_leave_out_a_rare_class():
    f = torch.tensor([[5.0, 0]] * 4 + [[0, 5.0]] * 4)
    z = 9.0 * F.one_hot(torch.tensor([0, 0, 0, 2, 1, 1, 1, 0]))
    assert shot.cluster_labels(f, z, more_rows_than=1).tolist() == [0] * 4 + [1] * 4


def test_ba3us_pads_the_target_less_and_less():
    found, rows = trainer("ba3us", steps=10, batch_size=36), []
    found.method.discriminator.register_forward_hook(lambda _, x, d: rows.append(len(d) - 72))
    found.fit()
    assert rows == [9, 8, 7, 6, 5, 4, 3, 2, 1, 0]


def test_ars_critic_scores_the_source_only_rows_highest():
    torch.manual_seed(0)
    c_s, c_t = critic_scores(torch.from_numpy(X_S), torch.from_numpy(X_T), 32, 200, 16)
    assert c_s[Y_S >= 2].min() > max(c_s[Y_S < 2].mean(), c_t.mean())


@given(st.lists(st.floats(-50, 50, width=32), min_size=2, max_size=40), st.floats(0.01, 20))
def test_ars_weights_meet_their_constraints_and_beat_equal_ones(scores, rho):
    c = torch.tensor(scores)
    w = lowest_scoring_weights(c, rho)
    assert w.min() >= 0
    assert w.mean() == pytest.approx(1, abs=1e-4)
    assert (w - 1).square().mean() <= rho * 1.001
    assert (w * c).mean() <= c.mean() + 1e-3
