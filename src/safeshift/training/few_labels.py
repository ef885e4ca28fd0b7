"""Which target images to label, and what to learn from their labels.

This is the only path by which target labels reach a model. No method sees them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.data.store import Indices
from safeshift.methods.parts.fitted import sample
from safeshift.models.loader import Loader
from safeshift.models.views import View
from safeshift.training.chart import MOST_IMAGES, Chart, sampled_rows

NEIGHBOURS = 6
MOST_LANDMARKS = 1000
CONSTANT = 0.05  # in the kernel
PENALTIES = 1.0, 0.3, 0.1
KEPT_SHARES = 1.0, 0.75, 0.5  # of the old probabilities
SOFTENING = 0.7  # of the old logits, which a change of site leaves too sure
# Means and deviations of the weights. With two classes the old model stands until labels say more.
PRIOR, OLD_MODEL_PRIOR = ([0.2, 8, 0], [0.1, 4, 1]), ([1, 0, 0], [0.5, 10, 1])
MOST_DOUBT = 0.2  # on average; beyond it the mistakes are not confined to the doubtful images
FEWEST_FOR_A_TEST = 20
FEWEST_LABELS = 5  # patients, to choose a penalty on


@dataclass(frozen=True)
class Layout:
    """Places in which an image is drawn toward its neighbours, so that a label reaches further."""

    chart: Chart
    bank: Tensor

    @classmethod
    def of(cls, views: Sequence[View], features: Loader, seed: int) -> "Layout":
        chosen, rows = sampled_rows(views, features, seed)
        chart = Chart.of(views, rows)
        return cls(chart, features.outputs(chart.place, chosen))

    def __call__(self, x: Tensor) -> Tensor:
        z = self.chart.place(x)
        closest = (z @ self.bank.T).topk(min(NEIGHBOURS, len(self.bank))).indices
        return F.normalize(z + self.bank[closest].mean(1))


def worth_labelling(
    z: Tensor, p: Tensor | None, candidates: Indices, labelled: Indices, count: int, seed: int
) -> Indices:
    """Each next image is the one that stands for the most that none stands for yet. Where the
    probabilities are mostly sure, every other one stands for the doubtful images alone."""
    candidates = candidates[sample(len(candidates), MOST_IMAGES, seed)]
    crowd = sample(len(z), MOST_IMAGES, seed)
    similarity, covered = (z[candidates] @ z[crowd].T).exp(), z.new_zeros(len(crowd))
    for part in z[labelled].split(MOST_IMAGES) if len(labelled) else ():
        covered = covered.maximum((part @ z[crowd].T).amax(0).exp())
    weights = [torch.ones_like(covered)]
    if p is not None:
        best = p[crowd].topk(2).values
        if (doubt := 1 - best[:, 0] + best[:, 1]).mean() < MOST_DOUBT:
            weights.append(doubt + 1e-6)
    chosen: list[int] = []
    for turn in range(min(count, len(candidates))):
        gains = (similarity - covered).relu_() @ weights[turn % len(weights)]
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = covered.maximum(similarity[chosen[-1]])
    return candidates[chosen]


def kernel(z: Tensor, landmarks: Tensor) -> Tensor:
    return (z @ landmarks.T - 1).exp() + CONSTANT


@dataclass(frozen=True)
class Refit:
    """Kernel ridge regression on what the old probabilities get wrong, weighed against them."""

    landmarks: Tensor
    coefficients: Tensor
    kept_share: float
    weights: list[float]  # of the old logits and the new scores, and the second class's offset
    held_out: Tensor  # each labelled image's logits, had its patient not been labelled

    def __call__(self, z: Tensor, log_p: Tensor) -> Tensor:
        scores = self.kept_share * softened(log_p) + kernel(z, self.landmarks) @ self.coefficients
        return combined(self.weights, log_p, scores)


def softened(log_p: Tensor) -> Tensor:
    return (SOFTENING * log_p).softmax(1)


def combined(weights: Sequence[float], log_p: Tensor, scores: Tensor) -> Tensor:
    logits = weights[0] * log_p.clamp_min(-12) + weights[1] * scores
    return logits + weights[2] * log_p.new_tensor([0, 1]) if log_p.shape[1] == 2 else logits


def refit(z: Tensor, log_p: Tensor, y: Tensor, patients: Tensor, seed: int) -> Refit:
    """From the labelled images. Every choice is made by leaving out one patient at a time."""
    landmarks, device = z[sample(len(z), MOST_LANDMARKS, seed)], z.device
    log_p, y, patients = log_p.cpu().double(), y.cpu(), patients.cpu()
    at = landmarks.cpu().double()
    values, vectors = torch.linalg.eigh(kernel(at, at))
    root = vectors[:, values > 1e-5] / values[values > 1e-5].sqrt()
    u, sizes, vh = torch.linalg.svd(kernel(z.cpu().double(), at) @ root, full_matrices=False)
    truth, p = F.one_hot(y, log_p.shape[1]).double(), softened(log_p)
    shared = [(patients == one).nonzero()[:, 0] for one in (patients.bincount() > 1).nonzero()]

    def errors(penalty: float, kept_share: float) -> Tensor:
        smooth, wanted = u * sizes**2 / (sizes**2 + penalty), truth - kept_share * p
        residuals = wanted - smooth @ (u.T @ wanted)
        left_out = residuals / (1 - (smooth * u).sum(1, keepdim=True))
        for rows in shared:
            own = torch.eye(len(rows)) - smooth[rows] @ u[rows].T
            left_out[rows] = torch.linalg.solve(own, residuals[rows])
        return left_out

    choices = list(product(PENALTIES, KEPT_SHARES))
    choices = choices if len(patients.unique()) >= FEWEST_LABELS else choices[:1]
    penalty, kept_share = min(choices, key=lambda choice: float(errors(*choice).square().sum()))
    scores = truth - errors(penalty, kept_share)
    weights = likeliest_weights(log_p, scores, y, PRIOR if truth.shape[1] > 2 else OLD_MODEL_PRIOR)
    if truth.shape[1] > 2 and is_worse(combined(weights, log_p, scores), log_p, y):
        weights = likeliest_weights(log_p, 0 * scores, y, OLD_MODEL_PRIOR)  # only recalibrate
    coefficients = root @ (vh.T * sizes / (sizes**2 + penalty)) @ (u.T @ (truth - kept_share * p))
    held_out = combined(weights, log_p, scores)
    return Refit(landmarks, coefficients.float().to(device), kept_share, weights, held_out)


def is_worse(new: Tensor, old: Tensor, y: Tensor) -> bool:
    """By more than a standard deviation of the sign test, or at all if labels are very few."""
    lost = (old.argmax(1) == y).double() - (new.argmax(1) == y).double()
    return bool(lost.sum() > (lost.abs().sum().sqrt() if len(y) >= FEWEST_FOR_A_TEST else 0))


def likeliest_weights(
    log_p: Tensor, scores: Tensor, y: Tensor, prior: Sequence[Sequence[float]]
) -> list[float]:
    from scipy.optimize import minimize

    start, spreads = np.array(prior)

    def loss(values: np.ndarray) -> float:
        logits = combined(values.tolist(), log_p, scores)
        straying = np.square((values - start) / spreads).sum() / 2
        return float(F.cross_entropy(logits, y, reduction="sum")) + straying

    return minimize(loss, start, bounds=[(0, None), (0, None), (None, None)]).x.tolist()
