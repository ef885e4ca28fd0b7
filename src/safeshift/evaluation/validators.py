"""Scores that rank models without target labels. For every one, higher is better.

docs/methods.md defines them. A score that is undefined is None.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from safeshift.specs import VALIDATORS

Floats = NDArray[np.float64]

SND_TEMPERATURE = 0.05
SND_MOST_ROWS = 5000  # it compares every pair
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Observation:
    """Features f and logits z of one model."""

    f_s: NDArray[Any]
    f_t: NDArray[Any]
    z_t: Floats
    f_held_out: NDArray[Any]
    z_held_out: Floats
    y_held_out: NDArray[np.int64]


def validate(seen: Observation) -> dict[str, float | None]:
    p = np.exp(log_softmax(seen.z_t, 1))
    scores: dict[str, float | None] = dict.fromkeys(VALIDATORS)
    if len(seen.y_held_out) > 1:
        w = importance_weights(source_logits(seen), len(seen.f_s), len(seen.f_t))
        errors = -log_softmax(seen.z_held_out, 1)[np.arange(len(w)), seen.y_held_out]
        scores |= {"iwcv": -iwcv_risk(w, errors), "dev": -dev_risk(w, errors)}
    scores |= {"entropy": -mean_entropy(p), "infomax": infomax(p), "bnm": bnm(p)}
    if len(p) > 1:
        scores |= {"snd": snd(p), "class_ami": class_ami(seen.f_t, seen.z_t)}
    return {name: s if s is not None and np.isfinite(s) else None for name, s in scores.items()}


def source_logits(seen: Observation) -> Floats:
    """A fresh logistic domain classifier's logit of "source", for the held-out source rows."""
    from sklearn.linear_model import LogisticRegression

    features = np.concatenate([seen.f_s, seen.f_t])
    # One scale for all networks, so that the penalty means the same for each.
    centre = features.mean(0)
    scale = max(np.sqrt(np.square(features - centre).sum(1).mean()), 1e-12)
    is_source = np.arange(len(features)) < len(seen.f_s)
    classifier = LogisticRegression(max_iter=1000).fit((features - centre) / scale, is_source)
    return classifier.decision_function((seen.f_held_out - centre) / scale).astype(float)


def importance_weights(logits: Floats, sources: int, targets: int) -> Floats:
    """(n_s / n_t) (1 - d) / d"""
    return sources / targets * np.exp(-logits)


def iwcv_risk(w: Floats, errors: Floats) -> float:
    return float((w * errors).mean())


def dev_risk(w: Floats, errors: Floats) -> float:
    """IWCV, with the weights as a control variate."""
    (_, covariance), (_, variance) = np.cov(w * errors, w)
    eta = -covariance / variance if np.ptp(w) > 0 else 0.0
    return iwcv_risk(w, errors) + float(eta * (w.mean() - 1))


def mean_entropy(p: Floats) -> float:
    return float(-(p * np.log(np.maximum(p, 1e-300))).sum(1).mean())


def infomax(p: Floats) -> float:
    return mean_entropy(p.mean(0, keepdims=True)) - mean_entropy(p)


def bnm(p: Floats) -> float:
    return float(np.linalg.norm(p, "nuc") / len(p))


def snd(p: Floats) -> float:
    """Soft neighbourhood density."""
    p = p[:: -(-len(p) // SND_MOST_ROWS)]
    unit, total = p / np.linalg.norm(p, axis=1, keepdims=True), 0.0
    for start in range(0, len(p), ROWS_AT_ONCE):
        similarity = unit[start : start + ROWS_AT_ONCE] @ unit.T / SND_TEMPERATURE
        np.fill_diagonal(similarity[:, start:], -np.inf)
        total += len(similarity) * mean_entropy(np.exp(log_softmax(similarity, 1)))
    return total / len(p)


def class_ami(f_t: NDArray[Any], z_t: Floats) -> float:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import adjusted_mutual_info_score

    predicted = z_t.argmax(1)
    means = np.array([f_t[predicted == k].mean(0) for k in np.unique(predicted)])
    if len(means) == 1:
        return 0.0  # the library scores one class against one cluster as a perfect match
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = KMeans(len(means), init=means, n_init=1).fit_predict(f_t)
    return float(adjusted_mutual_info_score(predicted, clusters))
