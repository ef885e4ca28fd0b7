"""A site's features in their principal components: where an image lies, and how far off it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.data.store import Indices
from safeshift.methods.parts.fitted import sample
from safeshift.models.loader import Loader
from safeshift.models.views import View

COMPONENTS = 128
MOST_IMAGES = 2000
WHITENING = 1 / 8  # the power of its variance that a component is divided by


def side_by_side(views: Sequence[View], x: Tensor) -> Tensor:
    return torch.cat([F.normalize(view.of(x)) for view in views], 1)


@dataclass(frozen=True)
class Chart:
    views: Sequence[View]
    centre: Tensor
    scale: Tensor  # which gives each view the same variance
    basis: Tensor
    variances: Tensor
    rest: Tensor  # the variance of a direction outside the basis

    @classmethod
    def of(cls, views: Sequence[View], rows: Tensor) -> "Chart":
        """`rows` are the views side by side."""
        from sklearn.utils.extmath import randomized_svd

        centred, widths = rows - rows.mean(0), [view.stop - view.start for view in views]
        spreads = [part.square().sum(1).mean().sqrt() + 1e-6 for part in centred.split(widths, 1)]
        scale = torch.cat([1 / s.expand(width) for s, width in zip(spreads, widths, strict=True)])
        x, count = centred * scale, max(min(COMPONENTS, len(rows) // 3, rows.shape[1] // 2), 1)
        _, sizes, basis = randomized_svd(x.cpu().numpy(), count, n_iter=2, random_state=0)
        variances = x.new_tensor(sizes).square() / len(x) + 1e-6
        rest = (x.square().sum() / len(x) - variances.sum()).clamp_min(1e-3) / x.shape[1]
        return cls(views, rows.mean(0), scale, x.new_tensor(basis).T, variances, rest)

    def place(self, x: Tensor) -> Tensor:
        centred = (side_by_side(self.views, x) - self.centre) * self.scale
        return F.normalize(centred @ self.basis / self.variances**WHITENING)

    def novelty(self, x: Tensor) -> Tensor:
        return self.distance(side_by_side(self.views, x))[:, None]

    def distance(self, rows: Tensor) -> Tensor:
        """The log of Mahalanobis's, under probabilistic PCA."""
        centred = (rows - self.centre) * self.scale
        along = centred @ self.basis
        outside = (centred - along @ self.basis.T).square().sum(1)
        return ((along.square() / self.variances).sum(1) + outside / self.rest + 1e-6).log()


def sampled_rows(views: Sequence[View], features: Loader, seed: int) -> tuple[Indices, Tensor]:
    """Some of a site's images: their positions, and their views side by side."""
    chosen = sample(len(features.rows), MOST_IMAGES, seed)
    return chosen, features.outputs(partial(side_by_side, views), chosen)
