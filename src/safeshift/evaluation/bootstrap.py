"""A bootstrap over patients, paired across everything that is scored on one target."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.evaluation.metrics import Bools, Floats, weighted_auroc

RESAMPLES_AT_ONCE = 25


class PatientBootstrap:
    """The resamples depend on the patients alone, so two runs' replicates can be subtracted."""

    def __init__(self, patients: pd.Series, resamples: int) -> None:
        self.patient_of, distinct = pd.factorize(patients, sort=True)
        count = len(distinct)
        random = np.random.default_rng(0)
        self.times_drawn = np.empty((resamples, count), dtype=np.uint8)
        for row in self.times_drawn:
            row[:] = np.bincount(random.integers(count, size=count), minlength=count)

    def weights(self, images: NDArray[np.int64]) -> Iterator[NDArray[np.uint8]]:
        """How often each of the images is drawn, for a few resamples at a time."""
        patients = self.patient_of[images]
        for start in range(0, len(self.times_drawn), RESAMPLES_AT_ONCE):
            yield self.times_drawn[start : start + RESAMPLES_AT_ONCE][:, patients]

    def aurocs(self, scores: Floats, positive: Bools, images: NDArray[np.int64]) -> Floats:
        """The AUROC in each resample; `images` says which of the patients' images were scored."""
        return np.concatenate([weighted_auroc(scores, positive, w) for w in self.weights(images)])

    def means(self, values: NDArray[np.int64], images: NDArray[np.int64] | None = None) -> Floats:
        """The mean in each resample, of a value for each of those images, or for all."""
        images = np.arange(len(values)) if images is None else images
        with np.errstate(invalid="ignore"):
            return np.concatenate([w @ values / w.sum(1) for w in self.weights(images)])


def interval(replicates: Floats) -> tuple[float, float]:
    """The middle 95%. A resample that draws no positive has no AUROC, and is dropped."""
    defined = replicates[np.isfinite(replicates)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)
