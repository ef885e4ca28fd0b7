"""The label-free signs that self-training can be trusted on a target."""

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.methods.parts.self_training import centred

# Trust starts at the first value and is full at the second. docs/safe.md says what each guards.
RANGES = {
    "source_agreement": (0.3, 0.5),
    "images": (20, 100),
    "agreement": (0.7, 0.8),
    "final_agreement": (0.6, 0.7),
    "stability": (0.7, 0.8),
    "fit": (0.55, 0.63),
    "better_fit": (-0.05, -0.02),
}


def trust_between(value: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    return ((value - low) / (high - low)).nan_to_num().clamp(0, 1)


def fit(scores: Tensor, predicted: Tensor, class_scores: Tensor) -> Tensor:
    """The correlation between the scores and those that the predicted classes have at the source.
    What all images share is left out of both, so a site's bias does not count."""
    here, there = (centred(s - s.mean(0)).flatten() for s in (scores, class_scores[predicted]))
    return F.cosine_similarity(here, there, 0)


def trusts(found: dict[str, Tensor]) -> Tensor:
    return torch.stack([trust_between(value, *RANGES[name]) for name, value in found.items()])
