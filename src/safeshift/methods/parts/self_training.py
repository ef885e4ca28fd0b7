"""Self-training on the target that tells a shift of the site from a shift of the class shares."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.methods.parts import neighbours

ROUNDS = 11
VOTING_ROUNDS = 4  # the last ones; earlier, votes would spread the bias that is being removed
SCARCE = 0.4  # of the size of a typical image's class
ANCHOR = 14.0  # the class's mean at the source counts for this many identical target images
MEAN_WEIGHT = 0.2  # of the target's mean score, in judging how far the shift has faded the scores


@dataclass(frozen=True)
class Terms:
    """The weight of each, in scores. Those lie near 1 for an image's class, and 0 for others."""

    bias: float = 1.0
    prototypes: float = 0.6  # of the cosine to a class's mean at the target
    votes: float = 0.35  # the largest lead that unanimous neighbours overturn
    absence: float = 0.25  # of the log of a scarce class's presence


@dataclass(frozen=True)
class Target:
    scores: Tensor  # the unadapted model's
    z: Tensor  # unit rows, less the part of the site's offset that no mix of classes explains
    closest: Tensor
    votes: Tensor


@dataclass(frozen=True)
class Source:
    class_scores: Tensor  # the mean held-out scores of each class's images
    class_means: Tensor  # in the space of z
    scale: Tensor  # from scores to logits
    prior: Tensor  # the log of its class shares, as scores


@dataclass(frozen=True)
class Beliefs:
    q: Tensor
    bias: Tensor  # what the site, and the source's class shares, add to each class's score
    prototypes: Tensor  # each as long as their weight
    absence: Tensor  # what a class loses for seeming absent


def centred(scores: Tensor) -> Tensor:
    return scores - scores.mean(1, keepdim=True)


def offset_beyond_classes(z: Tensor, class_means: Tensor) -> Tensor:
    """Other class shares move the mean only among the class means, so the rest is the site's."""
    _, sizes, directions = torch.linalg.svd(class_means.cpu(), full_matrices=False)
    span, mean = directions[sizes > 1e-3 * sizes[0]].to(z.device), z.mean(0)
    return mean - (span @ mean) @ span


def site_bias(scores: Tensor, expected: Tensor) -> Tensor:
    """Least squares for scores = fade * expected + bias."""
    mean, mean_expected = scores.mean(0), expected.mean(0)

    def product(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum(1).mean() - (1 - MEAN_WEIGHT) * a.mean(0) @ b.mean(0)

    fade = product(scores, expected) / product(expected, expected).clamp_min(1e-12)
    return mean - fade * mean_expected


def emptiness(q: Tensor) -> tuple[Tensor, Tensor]:
    """The share of the classes that seem absent, and the size from which a class seems present."""
    counts = q.sum(0)
    present = SCARCE * counts.square().sum() / counts.sum()
    return (1 - counts / present).relu().mean(), present


def absence(q: Tensor, left_out: Tensor | float) -> Tensor:
    """One scarce class is likelier overlooked than absent. Many are a partial target."""
    empty, present = emptiness(q)
    return empty * (((q.sum(0) - left_out).relu() + 0.3) / present).clamp_max(1).log()


def vote_only(source: Source, target: Target, w: Terms) -> Beliefs:
    """For two classes, whose one score cannot tell the site from the shares."""
    q = (source.scale * (scores := target.scores + source.prior)).softmax(1)
    for _ in range(VOTING_ROUNDS):
        vote = neighbours.tally(q, target.closest, target.votes)
        q = (source.scale * (scores + w.votes * vote)).softmax(1)
    return Beliefs(q, *map(torch.zeros_like, (source.prior, source.class_means, source.prior)))


def self_train(source: Source, target: Target, w: Terms, first_bias: Tensor) -> Beliefs:
    scores, z = centred(target.scores), target.z
    class_scores, anchors = centred(source.class_scores), ANCHOR * F.normalize(source.class_means)
    q = (source.scale * (scores - first_bias)).softmax(1)
    for remaining in reversed(range(ROUNDS)):
        bias, sums = w.bias * site_bias(scores, q @ class_scores), q.T @ z + anchors
        # An image is left out of the prototypes that judge it.
        dots = z @ sums.T
        lengths = (sums.square().sum(1) - 2 * q * dots + q.square()).clamp_min(1e-6).sqrt()
        support = w.prototypes * (dots - q) / lengths - bias
        if remaining < VOTING_ROUNDS:
            support += w.votes * neighbours.tally(q, target.closest, target.votes)
            support += w.absence * absence(q, left_out=q)
        q = (source.scale * (scores + support)).softmax(1)
    return Beliefs(
        q, bias + source.prior, w.prototypes * F.normalize(sums), w.absence * absence(q, 0.0)
    )
