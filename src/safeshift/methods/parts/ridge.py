"""A linear classifier in closed form, with scores for each source image from folds without it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

FOLDS = 5
ROWS_AT_ONCE = 4096
TWO_CLASS_MARGIN = 0.7  # about what a class's own score exceeds the others by when there are more
SHARPEST = 20.0  # a source that is separated perfectly would ask for an infinite scale


@dataclass(frozen=True)
class Linear:
    """Scores x @ weight + bias, which lie near 1 for an image's class and near 0 for the others."""

    weight: Tensor
    bias: Tensor
    held_out: Tensor  # the source's scores
    # For a finding: every finding's held-out scores, at the spread of this one's, and their labels.
    pooled: tuple[Tensor, Tensor] | None = None


def patient_folds(patients: Tensor, y: Tensor, seed: int) -> Tensor:
    """Patients are dealt out in the order of their class, so that every fold has its share."""
    count = int(patients.max()) + 1
    strata = y.new_zeros(count).scatter_reduce(0, patients, y, "amax")
    shuffled = torch.randperm(count, generator=torch.Generator().manual_seed(seed)).to(y.device)
    return shuffled[strata[shuffled].argsort(stable=True)].argsort()[patients] % FOLDS


def ridge(x: Tensor, targets: Tensor, w: Tensor, folds: Tensor, penalty: float) -> Linear:
    """Weighted least squares. The penalty is a multiple of a row's mean squared distance from the
    centre."""
    centre, offset = w @ x / w.sum(), w @ targets / w.sum()
    members = [(folds == fold).nonzero()[:, 0] for fold in range(FOLDS)]
    solver = by_rows if len(x) < x.shape[1] else by_columns
    weight, held_out = solver(x, centre, targets - offset, w, members, penalty / w.sum())
    return Linear(weight, offset - centre @ weight, held_out + offset)


def penalised(gram: Tensor, penalty: Tensor) -> Tensor:
    """Its Cholesky factor. The gram matrix is overwritten."""
    gram.diagonal().add_(penalty + 1e-8)
    return torch.linalg.cholesky(gram)


def by_columns(
    x: Tensor, centre: Tensor, targets: Tensor, w: Tensor, folds: list[Tensor], relative: Tensor
) -> tuple[Tensor, Tensor]:
    """One pass over x serves the whole fit and every fold's."""
    grams = x.new_zeros(FOLDS, x.shape[1], x.shape[1])
    moments = x.new_zeros(FOLDS, x.shape[1], targets.shape[1])
    for gram, moment, members in zip(grams, moments, folds, strict=True):
        for rows in members.split(ROWS_AT_ONCE):
            centred = x[rows] - centre
            weighted = (w[rows, None] * centred).T
            gram += weighted @ centred
            moment += weighted @ targets[rows]
    all_gram, all_moment = grams.sum(0), moments.sum(0)
    penalty, held_out = relative * all_gram.trace(), torch.empty_like(targets)
    for gram, moment, members in zip(grams, moments, folds, strict=True):
        weight = torch.cholesky_solve(all_moment - moment, penalised(all_gram - gram, penalty))
        for rows in members.split(ROWS_AT_ONCE):
            held_out[rows] = (x[rows] - centre) @ weight
    return torch.cholesky_solve(all_moment, penalised(all_gram, penalty)), held_out


def by_rows(
    x: Tensor, centre: Tensor, targets: Tensor, w: Tensor, folds: list[Tensor], relative: Tensor
) -> tuple[Tensor, Tensor]:
    """The same numbers from the dual, in which one inverse serves every fold."""
    root = w.sqrt()[:, None]
    x = root * (x - centre)
    gram = x @ x.T
    inverse = torch.cholesky_inverse(penalised(gram, relative * gram.trace()))
    alpha, held_out = inverse @ (root * targets), targets.clone()
    for rows in folds:
        held_out[rows] -= torch.linalg.solve(inverse[rows[:, None], rows], alpha[rows]) / root[rows]
    return x.T @ alpha, held_out


def for_classes(x: Tensor, y: Tensor, classes: int, folds: Tensor, penalty: float) -> Linear:
    """Every class has the same weight in the fit."""
    w = (len(y) / classes / torch.bincount(y, minlength=classes))[y]
    return ridge(x, F.one_hot(y, classes).to(x.dtype), w, folds, penalty)


def for_finding(x: Tensor, y: Tensor, related: Tensor, folds: Tensor, penalty: float) -> Linear:
    """Discriminant analysis, which borrows from the findings whose scores rise with this one's."""
    labels = torch.cat([y[:, None], related], 1)
    labels = labels[:, (labels == 0).any(0) & (labels == 1).any(0)]
    positive, negative = ((labels == value) / (labels == value).sum(0) for value in (1, 0))
    contrasts = (len(x) * (positive - negative)).to(x.dtype)
    each = ridge(x, contrasts, x.new_ones(len(x)), folds, penalty)
    spread = each.held_out.std(0).clamp_min(1e-12)
    z = (each.held_out - each.held_out.mean(0)) / spread
    # Five others count for about half as much as the finding itself, and more count no more.
    mixes = (z.T @ z / len(z)).relu() / max(3, 0.6 * (labels.shape[1] - 1))
    mix = mixes.fill_diagonal_(1)[0] / spread
    fitted = x @ (each.weight @ mix)
    low, high = fitted[y == 0].mean(), fitted[y == 1].mean()
    scale = TWO_CLASS_MARGIN / (high - low).clamp_min(1e-12) * x.new_tensor([-1, 1])
    weight, bias = (each.weight @ mix)[:, None] * scale, 0.5 - (low + high) / 2 * scale
    held_out = ((each.held_out - each.bias) @ mix)[:, None] * scale + bias
    every = z @ mixes
    every = (every / every.std(0).clamp_min(1e-12) * held_out[:, 1].std())[labels >= 0]
    return Linear(weight, bias, held_out, (torch.stack([-every, every], 1), labels[labels >= 0]))


def calibrate(scores: Tensor, y: Tensor, offsets: Tensor) -> Tensor:
    """The scale that makes logits of held-out scores. With no such score it is the smallest."""
    scales = torch.logspace(-8, 0, 49, base=2, device=y.device) * SHARPEST
    losses = torch.stack([F.cross_entropy(scale * scores + offsets, y) for scale in scales])
    return scales[losses.nan_to_num().argmin()]
