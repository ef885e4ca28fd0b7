"""Whole steps redone by hand, which catches a wrong sign or weight between correct terms."""

import copy
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from safeshift.methods.cst import cycle_loss, tsallis_entropy
from safeshift.methods.dca import squared_spectral_norms
from safeshift.methods.parts import strong_view as views
from safeshift.methods.parts.base import Batch, Phase, Setup
from safeshift.registry import method_class
from safeshift.training.loop import take_step
from safeshift.training.optimiser import Optimiser, differentiate, sharpness_aware

from support.shift import TRAINING, options_of

RANDOM = torch.Generator().manual_seed(0)
BATCH = Batch(
    torch.randn(8, 6, generator=RANDOM),
    torch.arange(8) % 2,
    torch.randn(8, 6, generator=RANDOM) + 1,
    progress=0.3,
)
REVERSAL = 0.9051482536  # 2 / (1 + exp(-3)) - 1


def build(name, **options):
    torch.manual_seed(0)
    setup = Setup(nn.Linear(6, 6), 6, True, 2, 10, 8)
    return method_class(name)(setup, **options_of(name) | options)


def total(terms):
    return sum(terms.values())


def test_the_optimiser_is_torchs_sgd_under_danns_schedule():
    ours = build("source_only")
    theirs = copy.deepcopy(ours)
    optimiser = Optimiser(ours, replace(TRAINING, lr=0.1, backbone_lr_factor=0.1))
    new = [*theirs.bottleneck.parameters(), *theirs.head.parameters()]
    lr = 0.1 * 4**-0.75
    groups = [{"params": theirs.backbone.parameters(), "lr": lr / 10}, {"params": new, "lr": lr}]
    reference = torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=5e-4)
    for _ in range(3):
        take_step(ours, optimiser, BATCH)
        reference.zero_grad()
        F.binary_cross_entropy_with_logits(theirs(BATCH.x_s)[:, 1], BATCH.y_s.float()).backward()
        reference.step()
    assert_close(ours.state_dict(), theirs.state_dict())


def test_the_optimiser_follows_a_gradient_in_another_memory_layout():
    method = build("source_only")
    weight = method.bottleneck[0].weight
    before, gradient = weight.detach().clone(), torch.randn(6, 10).T
    Optimiser(method, replace(TRAINING, momentum=0, weight_decay=0)).descend(
        {weight: gradient}, 0.5
    )
    assert_close(weight.detach(), before - 0.5 * gradient)


def test_the_second_gradient_is_taken_at_the_adaptive_shift():
    v = nn.Parameter(torch.tensor([1.0, -2.0]))
    phase = Phase(lambda: {"loss": (v**2).sum()}, sharpness=0.5)
    gradient = sharpness_aware(phase, differentiate(phase, [v])[1])[v]
    # g = (2, -4), v^2 g = (2, -16), norm(|v| g) = sqrt(68)
    assert_close(gradient, 2 * (torch.tensor([1, -2]) + 0.5 * torch.tensor([2, -16]) / 68**0.5))
    assert v.tolist() == [1, -2]


@pytest.mark.parametrize(
    ("name", "term", "scale", "adversary"),
    [
        ("dann", "domain", 1, "discriminator"),
        ("cdan", "domain", 1, "discriminator"),
        ("mdd", "disparity", 0.1, "adversary"),
        ("daln", "gap", 1, "head"),
    ],
)
def test_features_ascend_where_the_adversary_descends(name, term, scale, adversary, monkeypatch):
    def gradients():
        method = build(name)
        wanted = [method.backbone.weight, next(getattr(method, adversary).parameters())]
        return torch.autograd.grad(method.loss(BATCH)[term], wanted)

    features, opponent = gradients()
    module = method_class("dann" if name == "cdan" else name).__module__
    monkeypatch.setattr(f"{module}.reverse_gradient", lambda f, _: f)
    plain_features, plain_opponent = gradients()
    assert plain_features.abs().max() > 1e-4
    assert_close(features, -scale * REVERSAL * plain_features)
    assert_close(opponent, plain_opponent)


@pytest.mark.parametrize("joint_pass", [True, False])
def test_mcd_moves_everything_then_the_heads_then_the_features_four_times(joint_pass):
    method = build("mcd", joint_pass=joint_pass)
    optimiser = Optimiser(method, TRAINING)
    watched = [method.bottleneck[0].weight, method.head[0][-1].weight]
    moved, signs = [], []
    for phase in method.phases(BATCH):
        before = [weight.clone() for weight in watched]
        terms = optimiser.update(phase, 1.0)
        moved.append([not torch.equal(a, b) for a, b in zip(before, watched, strict=True)])
        signs += [terms[name].sign() for name in ("disagreement", "discrepancy") if name in terms]
    assert moved == [[True, True], [False, True], *[[True, False]] * 4]
    assert signs == [-1, 1, 1, 1, 1]


def test_csts_whole_loss():
    method = build("cst", threshold=0.55, joint_pass=True)
    strong = BATCH.x_t * 0.5
    f_s, f_t = method.features(torch.cat([BATCH.x_s, BATCH.x_t])).chunk(2)
    z_t = method.head(f_t)
    confidence, guess = z_t.softmax(1).max(1)
    kept = confidence > 0.55
    assert 0 < kept.sum() < 8
    expected = (
        F.cross_entropy(method.head(f_s), BATCH.y_s)
        + 0.08 * tsallis_entropy(z_t)
        + 0.5 * cycle_loss(f_s, BATCH.y_s, f_t, z_t)
        + 0.5 * F.cross_entropy(method(strong)[kept], guess[kept], reduction="sum") / 8
    )
    assert_close(total(method.terms(BATCH, strong)), expected)


def test_dcas_whole_loss_with_three_separate_passes(monkeypatch):
    method = build("dca", threshold=0.55)
    m = torch.linspace(0.1, 0.9, 8)
    monkeypatch.setattr(method, "mix", lambda batch: m)
    q = method(BATCH.x_t)[:, 1].sigmoid().detach()
    kept = torch.maximum(q, 1 - q) > 0.55
    assert 0 < kept.sum() < 8
    mixed = method(m[:, None] * BATCH.x_t + (1 - m[:, None]) * BATCH.x_s)[:, 1]
    soft = m * (q > 0.5) + (1 - m) * BATCH.y_s
    f = method.features(BATCH.x_s)
    matrices = f[BATCH.y_s == 1], f[BATCH.y_s == 0], f
    expected = (
        F.binary_cross_entropy_with_logits(method.head(f)[:, 1], BATCH.y_s.float())
        + F.binary_cross_entropy_with_logits(mixed[kept], soft[kept], reduction="sum") / 8
        + 2e-4 * sum(torch.linalg.svdvals(matrix)[0] ** 2 for matrix in matrices)
    )
    ours = total(method.loss(BATCH))
    assert_close(ours, expected)
    weight = method.backbone.weight
    assert_close(torch.autograd.grad(ours, weight), torch.autograd.grad(expected, weight))


def test_spectral_norms_of_masked_rows_always_converge():
    """Without its shift, MKL's solver failed on about one of these matrices in a thousand."""
    random = torch.Generator().manual_seed(0)
    for _ in range(30):
        f = torch.randn(64, 80, generator=random).relu().requires_grad_()
        members = torch.rand(100, 64, generator=random) < 0.5
        norms = squared_spectral_norms(members[:, :, None] * f)
        assert torch.autograd.grad(norms.sum(), f)[0].isfinite().all()
    assert_close(norms[0], torch.linalg.svdvals(f[members[0]])[0] ** 2, rtol=1e-5, atol=0)


@pytest.mark.parametrize(("progress", "mean"), [(0, 0.01), (0.12, 0.537), (1, 0.99)])
def test_dca_mixes_in_more_of_the_target_as_it_goes(progress, mean):
    rows = torch.zeros(20_000, 1)
    m = build("dca").mix(Batch(rows, rows, rows, progress))
    assert m.mean().item() == pytest.approx(mean, abs=0.01)


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation"])
def test_strong_view_operations_match_torchvisions(name):
    from torchvision.transforms import functional

    images = torch.rand(2, 3, 9, 9, generator=RANDOM)
    expected = getattr(functional, f"adjust_{name}")(images, 1.3)
    assert_close(getattr(views, name)(images, torch.tensor(0.3)), expected, atol=1e-3, rtol=0)


def test_the_strong_view_treats_each_image_on_its_own():
    torch.manual_seed(0)
    images = torch.rand(1, 3, 9, 9).expand(200, -1, -1, -1)
    seen = views.strong_view(torch.cat([images, torch.zeros(50, 3, 9, 9)]))
    assert seen.min() >= 0 and seen.max() <= 1
    assert len(seen[:200].flatten(1).unique(dim=0)) == 200
