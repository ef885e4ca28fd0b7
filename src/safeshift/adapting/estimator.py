"""`safe` as a scikit-learn estimator, for embeddings from any model."""

from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from safeshift.adapting.configs import for_embeddings
from safeshift.adapting.words import decision_of
from safeshift.data.domain import Domain, Task
from safeshift.evaluation.calibration import calibrate
from safeshift.training.trainer import Trainer

FLOATS = {"dtype": np.float32, "order": "C", "force_writeable": True}


class SafeClassifier(ClassifierMixin, BaseEstimator):
    """Rows are scaled to unit length, as suits embeddings. `random_state` deals out the folds.

    After `fit`, `trust_` says from 0 to 1 how much of the adaptation was kept, and `reason_` why.
    """

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_target: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`X_target` is the new site's unlabelled rows. `groups` names the source's patients."""
        x, labels = validate_data(self, X, y, **FLOATS)
        check_classification_targets(labels)
        check_consistent_length(x, groups)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("SafeClassifier needs two classes or more, and y has one class.")
        patients = pd.Series(range(len(x)) if groups is None else np.asarray(groups))
        target = None if X_target is None else self.domain(X_target)
        task = Task(Domain("X", x, patients), indices, len(self.classes_), target)
        with torch.random.fork_rng([]):
            config = for_embeddings(self.random_state)
            fit = Trainer(task, config, torch.device("cpu")).fit()
        logits = fit.held_out_logits.astype(float)
        self.calibration_ = calibrate(logits, indices[fit.held_out], fits_offset=False)
        self.predictors_ = fit.predictors
        decision = decision_of(fit.method, config.method, len(target or ()))
        self.trust_, self.reason_ = decision.trust, decision.reason
        return self

    def domain(self, X: ArrayLike) -> Domain:
        x = validate_data(self, X, reset=False, **FLOATS)
        return Domain("X", x, pd.Series(range(len(x))))

    def predict_proba(self, X: ArrayLike, adapted: bool = True) -> NDArray[np.float64]:
        check_is_fitted(self)
        predictor = self.predictors_["adapted" if adapted else "unadapted"]
        return self.calibration_.probabilities(predictor.logits(self.domain(X)).astype(float))

    def predict(self, X: ArrayLike, adapted: bool = True) -> NDArray[Any]:
        best = self.predict_proba(X, adapted).argmax(1)
        return self.classes_[best]
