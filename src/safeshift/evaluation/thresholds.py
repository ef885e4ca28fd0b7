"""A finding's threshold, carried to a site that has no labels, or set from a few."""

import math

import numpy as np

from safeshift.evaluation.metrics import Bools, Floats
from safeshift.spread import Spread

FEWEST_POSITIVES, MOST_POSITIVES = 5, 30  # that a threshold from labels is asked to rest on
BLAME_ON_THE_SITE = 0.8


def carried(threshold: float, source: Spread | None, target: Spread | None) -> float:
    """Without labels, lower scores may be healthier patients or another scanner. If it is the
    patients, the threshold should stay; if the scanner, it should keep its place among the scores.
    A missed positive is what the user asked to limit, so it moves most of the way down, and
    never up."""
    if not (target and source and source.deviation):
        return threshold
    standardised = (threshold - source.mean) / source.deviation
    in_its_place = target.mean + standardised * target.deviation
    return threshold - BLAME_ON_THE_SITE * max(threshold - in_its_place, 0)


def positives_needed(sensitivity: float) -> int:
    """So many that the threshold is expected to lie among them, and not beyond."""
    needed = math.ceil(round(sensitivity / (1 - sensitivity), 9)) if sensitivity < 1 else math.inf
    return int(min(max(needed, FEWEST_POSITIVES), MOST_POSITIVES))


def from_labels(sensitivity: float, scores: Floats, positive: Bools) -> float:
    """Student's prediction bound for a later positive. The lowest of a few would vary more."""
    from scipy.stats import t

    hits = scores[positive]
    deviations = t.ppf(min(sensitivity, 0.99), len(hits) - 1) * math.sqrt(1 + 1 / len(hits))
    # Chosen images are typical ones, so a few of them can vary less than later positives will.
    within = scores - np.where(positive, hits.mean(), scores[~positive].mean())
    return float(hits.mean() - deviations * max(hits.std(ddof=1), within.std()))
