"""DRMEA: Luo et al., "Discriminative Manifold Embedding and Alignment", AAAI 2020."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Weight
from safeshift.methods.parts.base import Batch, Method, Setup, Terms, both
from safeshift.methods.parts.losses import class_sums, unit_by_constant
from safeshift.methods.parts.survey import Survey
from safeshift.models.layers import Classifier

EPOCHS, FIRST_INTER_EPOCH, FIRST_INTRA_EPOCH = 50, 1, 10  # counted from 0
PAPER_WIDTH = 1024
STRUCTURE_WEIGHTS = (1, 10)  # of the two layers


def basis(h: Tensor) -> Tensor:
    """Rows that span the centred batch. QR has no gradient if a row repeats; this ridge does."""
    h = h - h.mean(0)
    gram = h @ h.T
    ridge = 1e-4 * gram.detach().diagonal().mean() + 1e-8
    factor, _ = torch.linalg.cholesky_ex(gram + ridge * torch.eye(len(h), device=h.device))
    return torch.linalg.solve_triangular(factor, h, upper=False)


def grassmann_distance(h_s: Tensor, h_t: Tensor) -> Tensor:
    """|V_s V_s^T - V_t V_t^T|_F^2 / d^2"""
    v_s, v_t = basis(h_s), basis(h_t)
    s_s, t_t, s_t = ((a @ b.T).square().sum() for a, b in ((v_s, v_s), (v_t, v_t), (v_s, v_t)))
    return (s_s + t_t - 2 * s_t) / h_s.shape[1] ** 2


def inter_class(h_s: Tensor, y_s: Tensor, source_mean: Tensor, classes: int) -> Tensor:
    sums, counts = class_sums(h_s, y_s, classes)
    directions = unit_by_constant(sums / counts.clamp_min(1) - source_mean)
    pairs = ((counts > 0) & (counts > 0).T).triu(1)
    b = len(h_s)
    return (pairs * ((1 + directions @ directions.T) / 2).square()).sum() / (b * (b - 1) / 2)


def intra_class(h_t: Tensor, z_t: Tensor, class_means: Tensor) -> Tensor:
    p, k = z_t.softmax(1).max(1)
    cosines = (unit_by_constant(h_t) * unit_by_constant(class_means)[k]).sum(1)
    return -(p * cosines).square().sum() / z_t.numel()


class Manifold(nn.Sequential):
    """A layer that remembers the source's means over the previous epoch."""

    def __init__(self, inputs: int, width: int, activation: nn.Module, classes: int) -> None:
        super().__init__(nn.Linear(inputs, width), nn.BatchNorm1d(width), activation)
        self.sums: Tensor = nn.Buffer(torch.zeros(classes, width))
        self.counts: Tensor = nn.Buffer(torch.zeros(classes, 1))
        self.class_means: Tensor = nn.Buffer(torch.zeros(classes, width))
        self.mean: Tensor = nn.Buffer(torch.zeros(width))

    def remember(self, h_s: Tensor, y_s: Tensor) -> None:
        sums, counts = class_sums(h_s.detach(), y_s, len(self.counts))
        self.sums += sums
        self.counts += counts

    def end_epoch(self) -> None:
        self.class_means = torch.where(self.counts > 0, self.sums / self.counts, self.class_means)
        self.mean = self.sums.sum(0) / self.counts.sum()
        self.sums.zero_()
        self.counts.zero_()


class DRMEA(Method):
    """L = CE + 5000 (align1 + align2) + (inter1 + intra1) + 10 (inter2 + intra2)"""

    decays_lr = False
    uses_adam = True

    joint_pass: bool
    alignment_weight: Weight

    def build(self, setup: Setup) -> None:
        # The distance is divided by d^2, so narrower layers need less weight for the same effect.
        self.alignment_weight *= (setup.hidden_width / PAPER_WIDTH) ** 2
        self.epoch = 0

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        wide, narrow = setup.hidden_width, (setup.hidden_width + 1) // 2
        self.manifolds = (
            Manifold(setup.backbone_width, wide, nn.LeakyReLU(0.2), setup.classes),
            Manifold(wide, narrow, nn.Tanh(), setup.classes),
        )
        return nn.Sequential(*self.manifolds), Classifier(narrow, setup.classes)

    def before_step(self, step: int, survey: Survey) -> None:
        self.epoch = survey.period(step, EPOCHS)
        if survey.begins_period(step, EPOCHS):
            for manifold in self.manifolds:
                manifold.end_epoch()

    def loss(self, batch: Batch) -> Terms:
        hidden = [both(self.backbone, batch.x_s, batch.x_t, self.joint_pass)]
        for manifold in self.manifolds:
            h_s, h_t = hidden[-1].chunk(2)
            hidden.append(both(manifold, h_s, h_t, self.joint_pass))
        z_s, z_t = self.head(hidden[-1]).chunk(2)
        align = inter = intra = z_s.new_zeros(())
        for manifold, h, weight in zip(self.manifolds, hidden[1:], STRUCTURE_WEIGHTS, strict=True):
            h_s, h_t = h.chunk(2)
            align = align + grassmann_distance(h_s, h_t)
            inter = inter + weight * inter_class(h_s, batch.y_s, manifold.mean, self.setup.classes)
            intra = intra + weight * intra_class(h_t, z_t, manifold.class_means)
            manifold.remember(h_s, batch.y_s)
        return {
            "classification": F.cross_entropy(z_s, batch.y_s),
            "alignment": self.alignment_weight * align,
            "inter": (self.epoch >= FIRST_INTER_EPOCH) * inter,
            "intra": (self.epoch >= FIRST_INTRA_EPOCH) * intra,
        }
