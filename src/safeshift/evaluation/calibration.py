"""Turning logits into probabilities that hold on the source."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from safeshift.evaluation.metrics import Floats

SCALES = (0.01, 20.0)  # positive, so that calibration never changes a ranking


@dataclass(frozen=True)
class Calibration:
    scale: float
    offsets: list[float]

    def probabilities(self, logits: Floats) -> Floats:
        return softmax(self.scale * logits + self.offsets, 1)

    def probability_at(self, log_odds: float) -> float:
        """Of the second of two classes."""
        return float(self.probabilities(np.array([[0.0, log_odds]]))[0, 1])


def calibrate(logits: Floats, labels: NDArray[np.int64], fits_offset: bool) -> Calibration:
    """Temperature scaling; with `fits_offset`, Platt's for two classes."""
    from scipy.optimize import minimize

    count, classes = logits.shape
    if not count:
        return Calibration(1.0, [0.0] * classes)
    # As Platt did, allow for one more error: a source without any would ask for certainty.
    doubt = 1 / (count + 2)

    def offsets(offset: float) -> list[float]:
        return [0.0] * (classes - 1) + [float(offset)]

    def loss(values: Floats) -> float:
        log_p = log_softmax(values[0] * logits + offsets(values[1]), 1)
        return float(-(1 - doubt) * log_p[np.arange(count), labels].mean() - doubt * log_p.mean())

    reach = 30 if fits_offset else 0
    scale, offset = minimize(loss, [1.0, 0.0], bounds=[SCALES, (-reach, reach)]).x
    return Calibration(float(scale), offsets(offset))
