"""Look-alike images, and how far each can be trusted to share a class."""

import torch
from torch import Tensor
from torch.nn import functional as F

PAIRS_AT_ONCE = 2**23
DISTRUSTED_BELOW = 0.5  # a neighbour who is likelier to disagree has no vote
FAMILIAR_RANKS = 0.3, 0.8  # among the stored images' similarities to their nearest


def nearest(
    z: Tensor, groups: Tensor, count: int, of: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each unit row's most similar rows outside its own group: similarities, then positions."""
    found, of = [], torch.arange(len(z), device=z.device) if of is None else of
    for rows in of.split(PAIRS_AT_ONCE // len(z) + 1):
        similarities = (z[rows] @ z.T).masked_fill_(groups[rows, None] == groups, -1)
        found.append(similarities.topk(min(count, len(z) - 1)))
    return torch.cat([part.values for part in found]), torch.cat([part.indices for part in found])


def agreement_beyond_chance(y: Tensor, y_neighbours: Tensor) -> Tensor:
    """Cohen's kappa between images and their neighbours: 1 if they always agree, 0 by chance."""
    chance = (torch.bincount(y) / len(y)).square().sum()
    return ((y[:, None] == y_neighbours).float().mean() - chance) / (1 - chance).clamp_min(1e-6)


def familiar_range(closest: Tensor) -> Tensor:
    """The similarities over which a new image comes to count as one of the stored images' kind."""
    return closest.flatten().quantile(closest.new_tensor(FAMILIAR_RANKS))


def edge_features(similarities: Tensor, crowding: Tensor) -> Tensor:
    """`crowding` is how similar the neighbour's own neighbours are to it."""
    return torch.stack([similarities, crowding], -1)


def fit_agreement(edges: Tensor, agree: Tensor) -> Tensor:
    """Logistic regression of "both get one prediction" on the edges, by Newton's method."""
    x, y = edges.flatten(0, 1), agree.flatten().to(edges.dtype)
    mean, spread = x.mean(0), x.std(0) + 1e-3
    x = F.pad((x - mean) / spread, (0, 1), value=1)
    beta, penalty = x.new_zeros(x.shape[1]), 3 * torch.eye(x.shape[1], device=x.device)
    for _ in range(12):
        p = (x @ beta).sigmoid()
        curvature = x.T @ (x * (p * (1 - p))[:, None]) + penalty
        beta = beta + torch.linalg.solve(curvature, x.T @ (y - p) - penalty @ beta)
    slopes = beta[:-1] / spread
    return torch.cat([slopes, beta[-1:] - slopes @ mean])


def votes(edges: Tensor, agreement: Tensor) -> Tensor:
    """Each neighbour's weight. They add up to less than 1, and to little if all are doubtful."""
    p = (edges @ agreement[:-1] + agreement[-1]).sigmoid()
    w = (p - DISTRUSTED_BELOW).relu() / (1 - DISTRUSTED_BELOW)
    return w / (1 + w.sum(1, keepdim=True))


def tally(q: Tensor, neighbours: Tensor, weights: Tensor) -> Tensor:
    """The weighted sum of the neighbours' rows of q."""
    return F.embedding_bag(neighbours, q, per_sample_weights=weights, mode="sum")
