"""The space in which `safe` compares images: the views side by side, with less of what varies
within a class."""

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.methods.parts import neighbours
from safeshift.methods.parts.copies import copy_radius
from safeshift.methods.parts.fitted import Buffers, Evidence, sample
from safeshift.methods.parts.losses import class_sums
from safeshift.models.views import View

SHRINKAGE = 0.9
SAME_IMAGE = 0.9999  # similarity, allowing for rounding
MOST_PROBED = 5_000  # source images


class Space(Buffers):
    parts: Tensor  # each view's share of a row's squared length
    centre: Tensor
    whitening: Tensor
    class_means: Tensor
    copy_similarity: Tensor

    def __init__(self, views: tuple[View, ...]) -> None:
        super().__init__()
        self.views = views

    @property
    def used(self) -> list[View]:
        return [view for view, part in zip(self.views, self.parts.tolist(), strict=False) if part]

    def joined(self, x: Tensor) -> Tensor:
        lengths = self.parts[self.parts > 0].sqrt().tolist()
        parts = zip(self.used, lengths, strict=True)
        return torch.cat([length * F.normalize(view.of(x)) for view, length in parts], 1)

    def forward(self, x: Tensor) -> Tensor:
        return (self.joined(x) - self.centre) @ self.whitening

    def fit(self, used: list[View], evidence: Evidence, classes: int) -> Tensor:
        """Return how far look-alikes share a label in the source."""
        backbones = [view.backbone for view in used]  # each counts alike
        parts = [1 / backbones.count(view.backbone) if view in used else 0 for view in self.views]
        self.parts = F.normalize(self.parts.new_tensor(parts), p=1, dim=0)
        x, y = evidence.source.outputs(self.joined), evidence.y_s
        sums, counts = class_sums(x, y, classes)
        means = sums / counts
        self.centre = means.mean(0)
        rows = evidence.source.send(sample(len(x), MOST_PROBED, evidence.seed))
        x, y = x[rows], y[rows]
        self.whitening = whitening(x - means[y], least=1e-3 * x.var(0).mean())
        self.class_means = (means - self.centre) @ self.whitening

        z = F.normalize((x - self.centre) @ self.whitening)
        self.copy_similarity = (1 - copy_radius(z, y) / 2).clamp_max(SAME_IMAGE)
        # A backbone puts the images that it was trained on beside their class, whatever that is.
        unseen = torch.isin(rows, evidence.unseen_s).nonzero()[:, 0]
        _, closest = neighbours.nearest(z, evidence.patients_s[rows], 1, of=unseen)
        return neighbours.agreement_beyond_chance(y[unseen], y[closest]).nan_to_num()


def whitening(residuals: Tensor, least: Tensor) -> Tensor:
    within = residuals.T @ residuals / len(residuals)
    identity = torch.eye(len(within), device=within.device)
    level = within.diagonal().mean().clamp_min(least) + 1e-12
    factor = torch.linalg.cholesky((1 - SHRINKAGE) * within / level + SHRINKAGE * identity)
    return torch.linalg.solve_triangular(factor, identity, upper=False).T
