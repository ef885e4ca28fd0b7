"""Methods whose predictor is fitted to the backbone's features, with no need of the loop."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from safeshift.data.store import Indices
from safeshift.errors import DivergedError
from safeshift.methods.parts.base import Method
from safeshift.methods.parts.survey import Survey


@dataclass(frozen=True)
class Evidence:
    """Backbone features, which the method may overwrite. Target labels have no place here."""

    x_s: Tensor
    y_s: Tensor
    related_s: Tensor  # a column for each of the source's other findings; -1 is unknown
    patients_s: Tensor
    unseen_s: Tensor  # the source rows that the backbone was not trained on
    x_t: Tensor
    seed: int


class Fitted(Method):
    answers_from_loop = False
    reads_other_findings = True
    trains_backbone = False  # True runs the loop first, on the source alone

    def needs_loop(self) -> bool:
        return self.trains_backbone

    def finish(self, survey: Survey, held_out: Indices) -> tuple[Indices, Tensor]:
        task, send = survey.task, survey.source_loader.send
        unseen = held_out if self.trains_backbone else np.arange(len(task.labels))
        related = np.array(task.other_findings, dtype=np.int64).reshape(-1, len(task.labels)).T
        x_s, x_t = survey.source(self.backbone), survey.target(self.backbone)
        if not (x_s.sum() + x_t.sum()).isfinite():
            raise DivergedError(survey.steps, "a feature")
        patients = send(task.source.patients.factorize()[0])
        evidence = Evidence(
            x_s, survey.y_s, send(related.copy()), patients, send(unseen), x_t, survey.seed
        )
        return unseen, self.fit(evidence)

    def fit(self, evidence: Evidence) -> Tensor:
        """Return each `unseen_s` image's logits, from a predictor that did not see its patient."""
        raise NotImplementedError

    def unadapted(self, x: Tensor) -> Tensor:
        """The logits that it would give had it never seen the target."""
        raise NotImplementedError
