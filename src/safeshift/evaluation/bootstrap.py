"""A bootstrap over patients, paired across everything that is scored on one target."""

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

    def aurocs(self, scores: Floats, positive: Bools, images: NDArray[np.int64]) -> Floats:
        """The AUROC in each resample; `images` says which of the patients' images were scored."""
        patients = self.patient_of[images]
        starts = range(0, len(self.times_drawn), RESAMPLES_AT_ONCE)
        chunks = (self.times_drawn[start : start + RESAMPLES_AT_ONCE] for start in starts)
        return np.concatenate([weighted_auroc(scores, positive, c[:, patients]) for c in chunks])
