"""BiFine: Wu et al., "Bilateral Fine-Grained Alignment with Dual Channels", 2024.

Equation numbers are the paper's. docs/methods.md gives the reading taken where it is silent.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Fraction, Positive, Probability, Weight
from safeshift.methods.etn import ETN, auxiliary_classification, transferability
from safeshift.methods.parts.base import Batch, Setup, Terms, both
from safeshift.methods.parts.losses import class_sums, entropy, mean_one

CENTROID_MOMENTUM = 0.9


def moved_centroids(c: Tensor, seen: Tensor, f_s: Tensor, y_s: Tensor) -> tuple[Tensor, Tensor]:
    """The centroids after this batch, and which classes have been seen, as a column."""
    sums, counts = class_sums(f_s, y_s, len(c))
    step = (counts > 0) * torch.where(seen, 1 - CENTROID_MOMENTUM, 1.0)
    return torch.lerp(c, sums / counts.clamp_min(1), step), seen | (counts > 0)


def separation(c: Tensor, seen: Tensor, over_pairs: str) -> Tensor:
    """L_ssd, Eqs. 5 and 6: the cosines between the centroids of the classes seen so far."""
    unit, pairs = F.normalize(c), (seen & seen.T).triu(1)
    total = (pairs * (unit @ unit.T)).sum()
    return total if over_pairs == "sum" else total / pairs.sum().clamp_min(1)


def class_similarity(cosines: Tensor, similarity: str, temperature: float) -> Tensor:
    """w2, Eq. 4: one number for each class, from its cosines with the target rows."""
    match similarity:
        case "softmax":
            return (cosines / temperature).softmax(1).mean(0)
        case "shifted":
            return (1 + cosines.mean(0)) / 2
        case "nearest":
            return cosines.amax(0).relu()
        case "clamped_mean":
            return cosines.mean(0).relu()
    return cosines.relu().mean(0)


class BiFine(ETN):
    """L = L_ETN(w) + 0.1 L_ssd, with w = w1 w2 (Eq. 7). SPW gives w1, and CSD w2 and L_ssd."""

    spw: bool
    csd: bool
    separation_weight: Weight
    separation_over_pairs: Literal["mean", "sum"]
    similarity: Literal["clamped", "clamped_mean", "nearest", "shifted", "softmax"]
    temperature: Positive
    centred: bool
    smoothing: Fraction
    warm_up: Probability
    floor: Probability
    weights_auxiliary: bool

    def build(self, setup: Setup) -> None:
        super().build(setup)
        self.centroids: Tensor = nn.Buffer(torch.zeros(setup.classes, setup.bottleneck_width))
        self.seen: Tensor = nn.Buffer(torch.zeros(setup.classes, 1, dtype=torch.bool))
        self.w2: Tensor = nn.Buffer(torch.ones(setup.classes))

    def weights(self, aux_s: Tensor, y_s: Tensor) -> Tensor:
        """Eq. 7. A channel that is off gives 1."""
        w1 = transferability(aux_s) if self.spw else 1.0
        return mean_one(w1 * self.w2.clamp_min(self.floor * self.w2.max())[y_s])

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor:
        return self.weights(self.auxiliary(f_s), y_s)

    def loss(self, batch: Batch) -> Terms:
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        aux = self.auxiliary(f.detach())
        (f_s, f_t), (aux_s, aux_t) = f.chunk(2), aux.chunk(2)
        terms = {}
        if self.csd:
            c, self.seen = moved_centroids(self.centroids, self.seen, f_s, batch.y_s)
            self.centroids = c.detach()
            l_ssd = separation(c, self.seen, self.separation_over_pairs)
            terms["separation"] = self.separation_weight * l_ssd
            if batch.progress >= self.warm_up:
                self.update_w2(f_t.detach())
        w = self.weights(aux_s, batch.y_s)
        terms |= self.weighted_terms(batch, f, aux, w)
        if self.weights_auxiliary:  # as Eqs. 9 and 11 suggest
            l_ac = w * auxiliary_classification(aux_s, batch.y_s)
            terms["auxiliary_classification"] = l_ac.mean()
            terms["auxiliary_entropy"] = self.entropy_weight * entropy(aux_t).mean()
        return terms

    def update_w2(self, f_t: Tensor) -> None:
        centre = self.centroids.sum(0) / self.seen.sum() * self.centred
        cosines = F.normalize(f_t - centre) @ F.normalize(self.centroids - centre).T
        w2 = mean_one(class_similarity(cosines, self.similarity, self.temperature))
        self.w2 = torch.lerp(w2, self.w2, self.smoothing)
