"""A linear classifier in closed form, with scores for each source image from folds without it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.methods.parts.losses import class_sums

FOLDS = 5
RIDGE = 5.0  # as a multiple of a row's mean squared distance from the centre
ROWS_AT_ONCE = 4096
TWO_CLASS_MARGIN = 0.7  # about what a class's own score exceeds the others by when there are more
SHARPEST = 20.0  # a source that is separated perfectly would ask for an infinite scale


@dataclass(frozen=True)
class Linear:
    """Scores x @ weight + bias, which lie near 1 for an image's class and near 0 for the others."""

    weight: Tensor
    bias: Tensor
    held_out: Tensor  # the source's scores
    covariance: Tensor


def patient_folds(patients: Tensor, y: Tensor, seed: int) -> Tensor:
    """Patients are dealt out in the order of their class, so that every fold has its share."""
    count = int(patients.max()) + 1
    strata = y.new_zeros(count).scatter_reduce(0, patients, y, "amax")
    shuffled = torch.randperm(count, generator=torch.Generator().manual_seed(seed)).to(y.device)
    return shuffled[strata[shuffled].argsort(stable=True)].argsort()[patients] % FOLDS


def ridge(x: Tensor, targets: Tensor, w: Tensor, folds: Tensor) -> Linear:
    """Weighted least squares. One pass over x serves the whole fit and every fold's."""
    centre, offset = w @ x / w.sum(), w @ targets / w.sum()
    grams = x.new_zeros(FOLDS, x.shape[1], x.shape[1])
    moments = x.new_zeros(FOLDS, x.shape[1], targets.shape[1])
    members = [(folds == fold).nonzero()[:, 0].split(ROWS_AT_ONCE) for fold in range(FOLDS)]
    for gram, moment, chunks in zip(grams, moments, members, strict=True):
        for rows in chunks:
            centred = x[rows] - centre
            weighted = (w[rows, None] * centred).T
            gram += weighted @ centred
            moment += weighted @ (targets[rows] - offset)
    all_gram, all_moment = grams.sum(0), moments.sum(0)
    penalty = (RIDGE * all_gram.trace() / w.sum() + 1e-8) * torch.eye(x.shape[1], device=x.device)

    def solve(gram: Tensor, moment: Tensor) -> Tensor:
        return torch.cholesky_solve(moment, torch.linalg.cholesky(gram + penalty))

    held_out = torch.empty_like(targets)
    for gram, moment, chunks in zip(grams, moments, members, strict=True):
        weight = solve(all_gram - gram, all_moment - moment)
        for rows in chunks:
            held_out[rows] = (x[rows] - centre) @ weight + offset
    weight = solve(all_gram, all_moment)
    return Linear(weight, offset - centre @ weight, held_out, all_gram / w.sum())


def for_classes(x: Tensor, y: Tensor, classes: int, folds: Tensor) -> Linear:
    """Every class has the same weight in the fit."""
    w = (len(y) / classes / torch.bincount(y, minlength=classes))[y]
    return ridge(x, F.one_hot(y, classes).to(x.dtype), w, folds)


def for_finding(x: Tensor, y: Tensor, related: Tensor, folds: Tensor) -> Linear:
    """Discriminant analysis, which borrows from the findings whose scores rise with this one's."""
    labels = torch.cat([y[:, None], related], 1)
    labels = labels[:, (labels == 0).any(0) & (labels == 1).any(0)]
    positive, negative = ((labels == value) / (labels == value).sum(0) for value in (1, 0))
    each = ridge(x, (len(x) * (positive - negative)).to(x.dtype), x.new_ones(len(x)), folds)
    spread = each.held_out.std(0).clamp_min(1e-12)
    z = (each.held_out - each.held_out.mean(0)) / spread
    # Five others count for about half as much as the finding itself, and more count no more.
    mix = (z[:, 0] @ z / len(z)).relu() / max(3, 0.6 * (labels.shape[1] - 1))
    mix[0] = 1
    mix = mix / spread
    fitted = x @ (each.weight @ mix)
    low, high = fitted[y == 0].mean(), fitted[y == 1].mean()
    scale = TWO_CLASS_MARGIN / (high - low).clamp_min(1e-12) * x.new_tensor([-1, 1])
    weight, bias = (each.weight @ mix)[:, None] * scale, 0.5 - (low + high) / 2 * scale
    held_out = ((each.held_out - each.bias) @ mix)[:, None] * scale + bias
    return Linear(weight, bias, held_out, each.covariance)


def calibrate(scores: Tensor, y: Tensor, offsets: Tensor) -> Tensor:
    """The scale that makes logits of held-out scores. With no such score it is the smallest."""
    scales = torch.linspace(0.5, SHARPEST, 40, device=y.device)
    losses = torch.stack([F.cross_entropy(scale * scores + offsets, y) for scale in scales])
    return scales[losses.nan_to_num().argmin()]


def whitening(x: Tensor, y: Tensor, linear: Linear, shrinkage: float) -> tuple[Tensor, Tensor]:
    """The centre, and the map that damps whatever varies within the source's classes."""
    sums, counts = class_sums(x, y, linear.weight.shape[1])
    shares = counts / len(x) if len(counts) == 2 else torch.ones_like(counts) / len(counts)
    means = sums / counts
    centre = (shares * means).sum(0)
    within = linear.covariance - (shares * (means - centre)).T @ (means - centre)
    identity = torch.eye(len(within), device=x.device)
    level = within.diagonal().mean().clamp_min(1e-3 * linear.covariance.diagonal().mean()) + 1e-12
    factor = torch.linalg.cholesky((1 - shrinkage) * within / level + shrinkage * identity)
    return centre, torch.linalg.solve_triangular(factor, identity, upper=False).T
