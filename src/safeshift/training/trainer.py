"""From a task to its predictors, for every method. Nothing here writes a file of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from safeshift.data.cohort import UNKNOWN
from safeshift.data.domain import Task
from safeshift.data.splits import held_out
from safeshift.data.store import Indices
from safeshift.errors import DivergedError, SafeshiftError
from safeshift.methods.parts.base import Method
from safeshift.methods.parts.survey import Survey
from safeshift.specs import Config
from safeshift.spread import Spread
from safeshift.training.batches import Batches
from safeshift.training.checkpoint import Curve
from safeshift.training.device import compile_if_it_pays
from safeshift.training.loop import Checkpoints, train
from safeshift.training.network import build_method
from safeshift.training.predictor import Logits, Predictor, predictors_of, shifted


@dataclass(frozen=True)
class Fit:
    method: Method
    predictors: dict[str, Predictor]
    curve: Curve
    held_out: Indices  # source images, for calibration and thresholds
    held_out_logits: Logits  # from a predictor that did not learn from their patients
    target_spread: Spread | None  # for a method that carries a finding's threshold


class Trainer:
    def __init__(
        self, task: Task, config: Config, device: torch.device, weights: Path | None = None
    ) -> None:
        self.config, self.device = config, device
        self.known = np.flatnonzero(task.labels != UNKNOWN)
        self.task = task = task.subset(self.known)
        training = config.training
        is_held_out = held_out(
            task.source.patients, training.source_holdout, config.seed, task.labels
        )
        self.held_out, trained_on = np.flatnonzero(is_held_out), np.flatnonzero(~is_held_out)
        self.class_counts = np.bincount(task.labels[trained_on], minlength=task.classes)
        if not self.class_counts.all():
            absent = self.class_counts.argmin()
            raise SafeshiftError(f"{task.source.name} has no image of class {absent} to train on.")
        self.method = build_method(config, task.classes, task.source.rows.shape[1], device, weights)
        self.survey = Survey(self.method, task.subset(trained_on), config, device)
        # Balanced batches teach equal priors; adding the log prior restores a finding's incidence.
        self.shift = [0.0] * task.classes
        if training.balanced and task.classes == 2 and self.method.answers_from_loop:
            self.shift = np.log(self.class_counts / self.class_counts[0]).tolist()

    def batches(self) -> Batches:
        return Batches(self.survey, self.method, self.config)

    def fit(
        self,
        name: str = "",
        checkpoints: Checkpoints | None = None,
        after_step: Callable[[int], None] | None = None,
    ) -> Fit:
        method, training = self.method, self.config.training
        curve: Curve = [{"step": 0}]
        if method.needs_loop():
            compile_if_it_pays(method, self.device, training.steps)
            curve = train(
                method, self.batches(), self.survey, training, name, checkpoints, after_step
            )
        whole = Survey(method.eval(), self.task, self.config, self.device)
        rows, logits = method.finish(whole, self.held_out)
        if not logits.isfinite().all():
            raise DivergedError(training.steps, "a prediction")
        predictors = predictors_of(method, self.config.model, self.device, self.shift)
        spread, target = None, self.task.target
        if method.carries_threshold and self.task.classes == 2 and target:
            spread = Spread.of(predictors["adapted"].logits(target).astype(float))
        return Fit(method, predictors, curve, self.known[rows], shifted(logits, self.shift), spread)
