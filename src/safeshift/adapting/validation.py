"""What a clinical validation reports of the adapted model, each with a 95% interval."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import norm

from safeshift.adapting.templates import percent
from safeshift.evaluation import metrics
from safeshift.evaluation.bootstrap import PatientBootstrap, interval
from safeshift.evaluation.metrics import BINS, Bools, Floats

RESAMPLES = 1000
MOST_CURVES = 12  # of classes, beyond which each gets no AUROC
CURVE_POINTS = 200
LISTED_CONFUSIONS = 5
Z = norm.ppf(0.975)


@dataclass(frozen=True)
class Estimate:
    """From 0 to 1, and NaN where it is undefined."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "undefined"
        return f"{percent(self.value)} ({100 * self.low:.1f} to {100 * self.high:.1f})"


@dataclass(frozen=True)
class Validation:
    overall: dict[str, Estimate] = field(default_factory=dict)
    by_class: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    confusions: list[tuple[str, str, int]] = field(default_factory=list)  # truth, answer, images
    roc: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    reliability: list[tuple[float, float, int]] = field(default_factory=list)  # said, true, images

    def __str__(self) -> str:
        lines = [f"{name} {estimate}" for name, estimate in self.overall.items()]
        lines += [f"Recall of {name} {found['Recall']}" for name, found in self.by_class.items()]
        lines += [
            f"{a} was called {b}: {n:,} image(s)" for a, b, n in self.confusions[:LISTED_CONFUSIONS]
        ]
        return "\n".join(f"  {line}" for line in lines)


def proportion(hits: Bools, among: Bools, patients: pd.Series) -> Estimate:
    """Wilson's interval, for as many independent images as would give the patients' variance."""
    if not among.any():
        return Estimate()
    hits, p = hits[among], float(hits[among].mean())
    sums = np.bincount(pd.factorize(patients[among])[0], hits - p)
    variance = np.square(sums).sum() / len(hits) ** 2
    n = min(p * (1 - p) / variance, len(hits)) if variance > 1e-12 else len(sums)
    middle, half = p + Z**2 / (2 * n), Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    return Estimate(p, *(min(max((middle + s * half) / (1 + Z**2 / n), 0), 1) for s in (-1, 1)))


def at_threshold(positive: Bools, flagged: Bools, patients: pd.Series) -> dict[str, Estimate]:
    return {
        "Sensitivity": proportion(flagged, positive, patients),
        "Specificity": proportion(~flagged, ~positive, patients),
        "Positive predictive value": proportion(positive, flagged, patients),
        "Negative predictive value": proportion(~positive, ~flagged, patients),
    }


def auroc(p: Floats, positive: Bools, bootstrap: PatientBootstrap) -> Estimate:
    if math.isnan(value := metrics.auroc(p, positive)):
        return Estimate()
    return Estimate(value, *interval(bootstrap.aurocs(p, positive, np.arange(len(p)))))


def ece(p: Floats, positive: Bools, bootstrap: PatientBootstrap) -> Estimate:
    """Resampling only adds to an ECE, so the interval is moved back by that bias."""
    errors = np.eye(BINS)[np.minimum((p * BINS).astype(int), BINS - 1)] * (positive - p)[:, None]
    drawn = [np.abs(w @ errors).sum(1) / w.sum(1) for w in bootstrap.weights(np.arange(len(p)))]
    value, replicates = metrics.calibration_error(p, positive), np.concatenate(drawn)
    return Estimate(value, *interval((replicates - np.median(replicates) + value).clip(0, 1)))


def roc_points(p: Floats, positive: Bools) -> list[tuple[float, float]]:
    from sklearn.metrics import roc_curve

    if positive.all() or not positive.any():
        return []
    x, y, _ = roc_curve(positive, p)
    kept = np.unique(np.linspace(0, len(x) - 1, CURVE_POINTS).round().astype(int))
    return list(zip(x[kept].tolist(), y[kept].tolist(), strict=True))


def reliability_points(p: Floats, positive: Bools) -> list[tuple[float, float, int]]:
    bins = metrics.reliability(p, positive)
    found = zip(bins["expected"], bins["observed"], bins["images"], strict=True)
    return [(said / n, true / n, int(n)) for said, true, n in found if n]


def of_finding(
    name: str, positive: Bools, flagged: Bools, p: Floats, patients: pd.Series
) -> Validation:
    if not len(p):
        return Validation()
    bootstrap = PatientBootstrap(patients, RESAMPLES)
    overall = {"AUROC": auroc(p, positive, bootstrap), **at_threshold(positive, flagged, patients)}
    overall["ECE"] = ece(p, positive, bootstrap)
    return Validation(
        overall, roc={name: roc_points(p, positive)}, reliability=reliability_points(p, positive)
    )


def of_classes(
    truth: NDArray[Any],
    answers: NDArray[Any],
    p: dict[str, Floats],
    patients: pd.Series,
    spelled: dict[str, str],
) -> Validation:
    """Each class against the rest. `p` is empty where the probabilities were not read."""
    right, bootstrap, present = (
        truth == answers,
        PatientBootstrap(patients, RESAMPLES),
        sorted(set(truth)),
    )
    found = Validation({"Accuracy": proportion(right, np.ones_like(right), patients)})
    if p:
        confidence = np.max(list(p.values()), axis=0)
        found.overall["ECE"] = ece(confidence, right, bootstrap)
        found.reliability.extend(reliability_points(confidence, right))
    for key in present:
        name, figures = spelled.get(key, key), at_threshold(truth == key, answers == key, patients)
        found.by_class[name] = {"Recall": figures.pop("Sensitivity")} | figures
        if p and len(present) <= MOST_CURVES:
            scores = p.get(key, np.zeros(len(truth)))
            found.by_class[name]["AUROC"] = auroc(scores, truth == key, bootstrap)
            found.roc[name] = roc_points(scores, truth == key)
    if p and len(present) > MOST_CURVES:  # every pair of an image and a class
        is_true = np.concatenate([truth == key for key in p])
        found.roc["all classes"] = roc_points(np.concatenate(list(p.values())), is_true)
    wrong = pd.DataFrame({"truth": truth, "answer": answers})[~right].value_counts()
    found.confusions.extend(
        (spelled.get(a, a), spelled.get(b, b), n) for (a, b), n in wrong.items()
    )
    return found
