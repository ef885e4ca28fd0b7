"""A finding's threshold, carried to a site that has no labels."""

from dataclasses import dataclass

from safeshift.evaluation.metrics import Floats

FEWEST_IMAGES = 50  # below which the target's mean and deviation are noise
BLAME_ON_THE_SITE = 0.8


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


def carried(threshold: float, source_logits: Floats, target: Spread | None) -> float:
    """Without labels, lower scores may be healthier patients or another scanner. If it is the
    patients, the threshold should stay; if the scanner, it should keep its place among the scores.
    A missed positive is what the user asked to limit, so it moves most of the way down, and
    never up."""
    if not (target and (source := Spread.of(source_logits)) and source.deviation):
        return threshold
    standardised = (threshold - source.mean) / source.deviation
    in_its_place = target.mean + standardised * target.deviation
    return threshold - BLAME_ON_THE_SITE * max(threshold - in_its_place, 0)
