"""Scoring a run's predictions against a target's labels.

A score holds aggregates and hashes only, so it may be shared where the images may not.
"""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy.special import softmax

from safeshift.data.cohort import UNKNOWN, Labels
from safeshift.data.store import Indices
from safeshift.evaluation import metrics
from safeshift.evaluation.bootstrap import PatientBootstrap
from safeshift.evaluation.calibration import calibrate
from safeshift.evaluation.metrics import Floats
from safeshift.evaluation.thresholds import carried
from safeshift.files import file_digest, from_json
from safeshift.run_folder import FORMAT, Inputs, RunFolder, RunSpec
from safeshift.specs import EvaluationSettings
from safeshift.spread import Spread, log_odds


@dataclass(frozen=True)
class Scorer:
    metric: str  # the method below that gives it, with those that go with it
    target: Inputs
    labels: Labels
    settings: EvaluationSettings

    @cached_property
    def bootstrap(self) -> PatientBootstrap:
        return PatientBootstrap(self.target.cohort.read()["patient"], self.settings.resamples)

    def score(self, run: RunFolder, unadapted: bool = False) -> dict[str, Any]:
        predictions, record = run.predictions(self.target, unadapted), run.read_record()
        rows, logits, y = labelled(predictions, self.labels)
        spec = from_json(RunSpec, record["spec"])
        if self.metric == "auroc":
            spread = None if unadapted else from_json(Spread, record.get("target_spread"))
            found = self.auroc(run, spec, rows, logits, y, spread)
        else:
            found = self.accuracy(spec, rows, logits, y)
        is_adapted_on = spec.target and spec.target.key == self.target.key
        found["snapshots"] = list(map(self.snapshot, run.snapshots if is_adapted_on else []))
        return {
            "format": FORMAT,
            "images": len(rows),
            **without_nan(found),
            "curve": pd.read_csv(run.curve).to_dict("list"),
            "predictions_sha256": file_digest(predictions),
            "run": record,
        }

    def auroc(
        self,
        run: RunFolder,
        spec: RunSpec,
        rows: Indices,
        logits: Floats,
        y: Indices,
        target: Spread | None,
    ) -> dict[str, Any]:
        _, logits_s, y_s = labelled(run.source_predictions, spec.source_labels)
        z, z_s = log_odds(logits), log_odds(logits_s)
        p, positive = softmax(logits, 1)[:, 1], y == 1
        threshold = metrics.threshold_for(self.settings.sensitivity, z_s, y_s == 1)
        threshold = carried(threshold, Spread.of(logits_s), target)
        sensitivity, specificity = metrics.sensitivity_specificity(z, positive, threshold)
        calibrated_ece = math.nan
        if len(set(y_s)) == 2:
            calibrated = calibrate(logits_s, y_s, fits_offset=True).probabilities(logits)[:, 1]
            calibrated_ece = metrics.calibration_error(calibrated, positive)
        return {
            "positives": int(positive.sum()),
            "auroc": metrics.auroc(z, positive),
            "ece": metrics.calibration_error(p, positive),
            "calibrated_ece": calibrated_ece,
            "accuracy": metrics.accuracy(p, positive),
            "average_precision": metrics.average_precision(z, positive),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "source_auroc": metrics.auroc(z_s, y_s == 1),
            "reliability": metrics.reliability(p, positive),
            "replicates": self.bootstrap.aurocs(z, positive, rows).round(6).tolist(),
        }

    def accuracy(self, spec: RunSpec, rows: Indices, logits: Floats, y: Indices) -> dict[str, Any]:
        correct = logits.argmax(1) == y
        return {
            "accuracy": metrics.share(correct),
            "ece": metrics.calibration_error(softmax(logits, 1).max(1), correct),
            "class_accuracy": [metrics.share(correct[y == k]) for k in range(spec.classes)],
            "replicates": self.bootstrap.means(correct.astype(int), rows).round(6).tolist(),
        }

    def snapshot(self, path: Path) -> dict[str, Any]:
        with safe_open(path, "np") as file:
            stored, validators = load_file(path), json.loads(file.metadata()["validators"])
        known = (y := self.labels.read()[stored["rows"]]) != UNKNOWN
        logits, y = stored["logits"][known].astype(float), y[known]
        if self.metric == "auroc":
            score = metrics.auroc(log_odds(logits), y == 1)
        else:
            score = metrics.share(logits.argmax(1) == y)
        return {
            "step": int(path.stem),
            self.metric: score,
            "validators": validators,
            "class_weights": stored.get("class_weights", np.empty(0)).tolist(),
        }


def labelled(predictions: Path, labels: Labels) -> tuple[Indices, Floats, Indices]:
    """The position in its cohort, logits and label of each predicted image that has a label."""
    table = pd.read_csv(predictions, index_col="row")
    rows = table.index.to_numpy(dtype=np.int64)
    known = (y := labels.read()[rows]) != UNKNOWN
    return rows[known], table.to_numpy(dtype=float)[known], y[known]


def without_nan(values: dict[str, Any]) -> dict[str, Any]:
    """JSON has null for what is undefined."""
    return json.loads(json.dumps(values), parse_constant=lambda _: None)
