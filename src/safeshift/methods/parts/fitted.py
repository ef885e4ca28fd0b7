"""Methods whose predictor is fitted to the backbone's features, with no need of the loop."""

from dataclasses import dataclass

from torch import Tensor

from safeshift.methods.parts.base import Method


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
    reads_other_findings = True
    trains_backbone = False  # True runs the loop first, on the source alone

    def fit(self, evidence: Evidence) -> Tensor:
        """Return each `unseen_s` image's logits, from a predictor that did not see its patient."""
        raise NotImplementedError

    def unadapted(self, x: Tensor) -> Tensor:
        """The logits that it would give had it never seen the target."""
        raise NotImplementedError
