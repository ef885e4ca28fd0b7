"""Training and calibrating a model's heads, with the workflow's own loop."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from safeshift.adapting.designs import Designer
from safeshift.adapting.inputs import Images
from safeshift.adapting.model import Head, Model
from safeshift.adapting.source import Problems
from safeshift.adapting.words import Decision, decision_of
from safeshift.evaluation import metrics
from safeshift.evaluation.calibration import Calibration, calibrate
from safeshift.specs import Design
from safeshift.training.batches import Pool
from safeshift.training.learn import Learner, Source


@dataclass(frozen=True)
class Outcome:
    """What the page says of one problem."""

    decision: Decision
    source_score: float  # the unadapted model's accuracy or AUROC on held-out source patients
    held_out: int  # their images


@dataclass(frozen=True)
class Trainer:
    model: Model
    designer: Designer
    source: Images
    target: Images
    weights: Path | None
    sensitivity: float
    patients: pd.Series  # the source's, with those who share a picture as one

    def add_heads(self, problems: Problems) -> list[Outcome]:
        outcomes = []
        for index, labels in enumerate(problems.labels):
            name = problems.findings[index] if problems.findings else "classes"
            related = [other for other in problems.labels if other is not labels]
            source = Source("the source", self.source.feed, labels, self.patients, related)
            design, baseline = self.designer.designs(
                len(problems.classes) or 2, bool(problems.findings), self.patients.nunique()
            )
            adapted, learner, held_out = self.train(design, source, f"{index}-adapted", name)
            unadapted = adapted
            if baseline:
                unadapted, _, held_out = self.train(baseline, source, f"{index}-unadapted", name)
            self.model.heads.append({"adapted": adapted, "unadapted": unadapted})
            decision = decision_of(learner.method, design.method, len(self.target.feed.rows))
            outcomes.append(Outcome(decision, *held_out))
        return outcomes

    def train(
        self, design: Design, source: Source, prefix: str, name: str
    ) -> tuple[Head, Learner, tuple[float, int]]:
        target = Pool(self.target.feed, np.arange(len(self.target.feed.rows)))
        learner = Learner(design, source, target, self.weights)
        learner.train(f"Training {design.method} ({name})")
        rows, held_out = learner.finish()
        self.model.keep(prefix, learner.method.state_dict())

        logits, truth = held_out.astype(float), source.labels[rows]
        fitted = calibrate(logits, truth, fits_offset=bool(self.model.findings))
        p = fitted.probabilities(logits)
        threshold, score = 0.0, metrics.share(p.argmax(1) == truth)
        if self.model.findings:
            threshold = metrics.threshold_for(self.sensitivity, p[:, 1], truth == 1)
            score = metrics.auroc(p[:, 1], truth == 1)
        # The held-out logits include the learner's shift, and the network's own do not.
        calibration = Calibration(
            fitted.scale, (fitted.scale * learner.shift + fitted.offsets).tolist()
        )
        return Head(design, prefix, calibration, threshold), learner, (score, len(rows))
