"""Metrics of a binary score. Each is NaN where it is undefined. docs/reports.md defines them."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

BINS = 10


def share(flags: Bools) -> float:
    return float(flags.mean()) if len(flags) else math.nan


def weighted_auroc(scores: Floats, positive: Bools, weights: NDArray[np.integer]) -> Floats:
    """One AUROC for each row of image weights. A tie counts as half."""
    negatives = np.flatnonzero(~positive)[np.argsort(scores[~positive], kind="stable")]
    below = np.searchsorted(scores[negatives], scores[positive], "left")
    not_above = np.searchsorted(scores[negatives], scores[positive], "right")
    running = np.pad(weights[:, negatives].cumsum(1, dtype=np.int64), ((0, 0), (1, 0)))
    w = weights[:, positive].astype(np.int64)
    wins = (w * (running[:, below] + running[:, not_above])).sum(1) / 2
    with np.errstate(invalid="ignore"):
        return wins / (w.sum(1) * running[:, -1])


def auroc(scores: Floats, positive: Bools) -> float:
    return float(weighted_auroc(scores, positive, np.ones((1, len(scores)), dtype=np.int8))[0])


def average_precision(scores: Floats, positive: Bools) -> float:
    """The mean, over the positives, of the precision at each one's score."""
    if positive.all() or not positive.any():
        return math.nan
    hits = np.sort(scores[positive])
    found = len(hits) - np.searchsorted(hits, hits)
    flagged = len(scores) - np.searchsorted(np.sort(scores), hits)
    return float((found / flagged).mean())


def accuracy(probabilities: Floats, positive: Bools) -> float:
    return share((probabilities > 0.5) == positive)


def reliability(probabilities: Floats, positive: Bools) -> dict[str, list[float]]:
    """For each equal-width bin: its images, its positives, and the positives it predicts."""
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return {
        "images": np.bincount(bins, minlength=BINS).tolist(),
        "observed": np.bincount(bins[positive], minlength=BINS).tolist(),
        "expected": np.bincount(bins, probabilities, minlength=BINS).tolist(),
    }


def calibration_error(probabilities: Floats, positive: Bools) -> float:
    if not len(positive):
        return math.nan
    bins = reliability(probabilities, positive)
    return float(np.abs(np.subtract(bins["observed"], bins["expected"])).sum() / len(positive))


def threshold_for(sensitivity: float, scores: Floats, positive: Bools) -> float:
    """The highest threshold at or above which that share of the positives lies."""
    hits = np.sort(scores[positive])[::-1]
    needed = max(math.ceil(round(sensitivity * len(hits), 9)), 1)
    return float(hits[needed - 1]) if len(hits) else math.nan


def sensitivity_specificity(
    scores: Floats, positive: Bools, threshold: float
) -> tuple[float, float]:
    if math.isnan(threshold):
        return math.nan, math.nan
    return share(scores[positive] >= threshold), share(scores[~positive] < threshold)
