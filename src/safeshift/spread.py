"""A site's scores for a finding, in two numbers: what a run keeps for its threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FEWEST_IMAGES = 50  # below which the mean and deviation are noise


@dataclass(frozen=True)
class Spread:
    """Of a site's log odds."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, logits: Floats) -> "Spread | None":
        odds = log_odds(logits)
        return cls(float(odds.mean()), float(odds.std())) if len(odds) >= FEWEST_IMAGES else None


def log_odds(logits: Floats) -> Floats:
    return logits[:, 1] - logits[:, 0]
