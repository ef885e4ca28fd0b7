"""Scoring runs for a finding against a target's labels.

A score holds aggregates and hashes only, so it may be shared where the images may not.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.data.cohort import UNKNOWN, Labels
from safeshift.evaluation import metrics
from safeshift.evaluation.bootstrap import PatientBootstrap
from safeshift.evaluation.metrics import Bools, Floats
from safeshift.files import file_digest
from safeshift.kinds import Count, Probability
from safeshift.run_folder import FORMAT, RunFolder
from safeshift.specs import Inputs, RunSpec


@dataclass(frozen=True)
class EvaluationSettings:
    sensitivity: Probability
    resamples: Count


class Scorer:
    def __init__(self, target: Inputs, labels: Labels, settings: EvaluationSettings) -> None:
        self.target = target
        self.labels = labels.read()
        self.settings = settings
        self.bootstrap = PatientBootstrap(target.cohort.read()["patient"], settings.resamples)

    def score(self, run: RunFolder, unadapted: bool = False) -> dict[str, Any]:
        record = run.read_record()
        source_labels = RunSpec.from_json(record["spec"]).source_labels.read()
        _, source_logits, source_positive = labelled(run.source_predictions, source_labels)
        threshold = metrics.threshold_for(self.settings.sensitivity, source_logits, source_positive)

        predictions = run.predictions(self.target, unadapted)
        images, logits, positive = labelled(predictions, self.labels)
        probabilities = metrics.sigmoid(logits)
        sensitivity, specificity = metrics.sensitivity_specificity(logits, positive, threshold)
        calibrated_ece = math.nan
        if 0 < source_positive.sum() < len(source_positive):
            calibrated = metrics.calibrated(logits, source_logits, source_positive)
            calibrated_ece = metrics.calibration_error(calibrated, positive)
        values = {
            "auroc": metrics.auroc(logits, positive),
            "ece": metrics.calibration_error(probabilities, positive),
            "calibrated_ece": calibrated_ece,
            "accuracy": metrics.accuracy(probabilities, positive),
            "average_precision": metrics.average_precision(logits, positive),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "source_auroc": metrics.auroc(source_logits, source_positive),
        }
        replicates = self.bootstrap.aurocs(logits, positive, images).round(6).tolist()
        return {
            "images": len(images),
            "positives": int(positive.sum()),
            **{name: or_null(value) for name, value in values.items()},
            "reliability": metrics.reliability(probabilities, positive),
            "replicates": [or_null(value) for value in replicates],
            **about_the_run(run, predictions),
        }


def about_the_run(run: RunFolder, predictions: Path) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "curve": pd.read_csv(run.curve).to_dict("list"),
        "predictions_sha256": file_digest(predictions),
        "run": run.read_record(),
    }


def read_logits(predictions: Path) -> tuple[NDArray[np.int64], Floats]:
    """Each predicted image's position in its cohort, and its logits."""
    table = pd.read_csv(predictions, index_col="row")
    return table.index.to_numpy(dtype=np.int64), table.to_numpy(dtype=float)


def labelled(
    predictions: Path, labels: NDArray[np.int64]
) -> tuple[NDArray[np.int64], Floats, Bools]:
    """The position, logit and truth of each predicted image whose label is known."""
    rows, logits = read_logits(predictions)
    known = labels[rows] != UNKNOWN
    return rows[known], (logits[:, 1] - logits[:, 0])[known], labels[rows[known]] == 1


def or_null(value: float) -> float | None:
    return None if math.isnan(value) else value
