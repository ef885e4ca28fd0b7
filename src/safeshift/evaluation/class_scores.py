"""Scoring runs with several classes, and their snapshots, against a target's labels."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import safe_open

from safeshift.data.cohort import UNKNOWN, Labels
from safeshift.evaluation.metrics import Floats, calibration_error, share
from safeshift.evaluation.scores import about_the_run, or_null, read_logits
from safeshift.evaluation.softmax import softmax
from safeshift.run_folder import RunFolder
from safeshift.specs import Inputs


class ClassScorer:
    def __init__(self, target: Inputs, labels: Labels) -> None:
        self.target = target
        self.labels = labels.read()

    def score(self, run: RunFolder, unadapted: bool = False) -> dict[str, Any]:
        predictions = run.predictions(self.target, unadapted)
        rows, logits = read_logits(predictions)
        correct = self.correct(rows, logits)
        by_class = correct.groupby(level=0).mean().reindex(range(logits.shape[1]))
        confidence = softmax(logits).max(1)[self.labels[rows] != UNKNOWN]
        # Snapshots predict the images that were adapted on.
        is_adapted_on = run.read_record()["spec"]["target"] == asdict(self.target)
        return {
            "images": len(correct),
            "ece": or_null(calibration_error(confidence, correct.to_numpy())),
            "accuracy": or_null(share(correct.to_numpy())),
            "class_accuracy": list(map(or_null, by_class)),  # None where the target lacks it
            "snapshots": list(map(self.score_snapshot, run.snapshots if is_adapted_on else [])),
            **about_the_run(run, predictions),
        }

    def correct(self, rows: NDArray[np.int64], logits: Floats) -> pd.Series:
        """Whether each labelled image is classified rightly, indexed by its class."""
        truth = self.labels[rows]
        return pd.Series(logits.argmax(1) == truth, index=truth)[truth != UNKNOWN]

    def score_snapshot(self, path: Path) -> dict[str, Any]:
        with safe_open(path, "np") as file:
            stored = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            validators = json.loads(file.metadata()["validators"])
        return {
            "step": int(path.stem),
            "accuracy": or_null(share(self.correct(stored["rows"], stored["logits"]).to_numpy())),
            "validators": validators,
            "class_weights": stored["class_weights"].tolist() if "class_weights" in stored else [],
        }
