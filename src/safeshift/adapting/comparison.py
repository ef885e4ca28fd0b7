"""`evaluate`: adapted against unadapted, with a paired interval over patients."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from safeshift.adapting.cells import as_typed
from safeshift.adapting.classes import as_known
from safeshift.adapting.matching import FITTED_ON, Predictions, match, read_predictions
from safeshift.adapting.outputs import one_file
from safeshift.adapting.templates import render
from safeshift.adapting.truth import read_truth
from safeshift.adapting.validation import Validation, of_classes, of_finding
from safeshift.data.class_names import class_key
from safeshift.data.cohort import UNKNOWN
from safeshift.errors import SafeshiftError
from safeshift.evaluation import metrics
from safeshift.evaluation.bootstrap import PatientBootstrap, interval
from safeshift.files import as_path, write_text, writing_errors
from safeshift.progress import say

Verdict = Literal["helped", "harmed", "no clear difference", "too few labels to tell", "unchanged"]

RESAMPLES = 2000
FEWEST_PATIENTS = 10  # with a finding, and without: a bootstrap of fewer is too sure of itself


@dataclass(frozen=True)
class Comparison:
    """Scores run from 0 to 1, and are NaN where undefined. `low` and `high` bound the gain."""

    metric: Literal["accuracy", "AUROC"]
    finding: str | None
    images: int
    patients: int
    adapted: float
    unadapted: float
    low: float
    high: float
    verdict: Verdict  # "unchanged": the two models agree on every image, labelled or not
    validation: Validation = field(
        default_factory=Validation, repr=False, compare=False
    )  # of the adapted one

    def __str__(self) -> str:
        name = f"{self.finding}: {self.metric}" if self.finding else self.metric.capitalize()
        sample = f"{self.images:,} images of {self.patients:,} patients"
        if math.isnan(self.adapted):
            return f"{name} is undefined on {sample}, all positive or all negative: {self.verdict}"
        gain, low, high = (100 * x for x in (self.adapted - self.unadapted, self.low, self.high))
        return (
            f"{name} {self.adapted:.1%} adapted, {self.unadapted:.1%} unadapted, on {sample}. "
            f"Difference {gain:+z.1f} points (95% interval {low:+z.1f} to {high:+z.1f}): "
            f"{self.verdict}"
        )


@writing_errors()
def evaluate(
    predictions: str | os.PathLike[str],
    labels: str | os.PathLike[str],
    *,
    report: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> list[Comparison]:
    """Compare accuracy, or the AUROC of each finding, on the images that `labels` covers."""
    origins = as_path(predictions, "The predictions"), as_path(labels, "The labels")
    if report is None:
        return compared(*origins)
    with one_file(as_path(report, "report"), ".html", overwrite, origins) as page:
        write_text(page, render("validation.html", comparisons=(found := compared(*origins))))
    return found


def compared(predictions: Path, origin: Path) -> list[Comparison]:
    predicted = read_predictions(predictions)
    images, truth = read_truth(origin, predicted.classes, predicted.findings)
    lines = match(images, origin, predicted.table.cells["path"], predictions)
    if unmatched := len(images) - len(lines):
        say(f"{unmatched:,} of the images in {origin} have no prediction, and are left out.")
    images = images.loc[lines.index].assign(line=lines)
    images["patient"] = images["patient"].where(images["patient"] != "", "image " + images["name"])
    images, scorable = not_fitted_on(predicted, images, origin)
    if predicted.findings:
        return [
            compare_aurocs(predicted, images.join(column.rename("truth")), str(finding), scorable)
            for finding, column in truth.items()
        ]
    answers = predicted.table.cells[["prediction", "unadapted_prediction"]].stack().unique()
    known = [*predicted.classes, *map(as_typed, answers)]
    images = images.join(as_known(truth["label"], known).rename("truth")).query("truth != ''")
    if images.empty:
        raise SafeshiftError(f"{origin} has no label yet. Fill in its `label` column.")
    return [compare_accuracy(predicted, images, scorable)]


def not_fitted_on(
    predicted: Predictions, images: pd.DataFrame, origin: Path
) -> tuple[pd.DataFrame, int]:
    """Those of the labelled images, and the number of all that could be scored."""
    if FITTED_ON not in predicted.table:
        return images, len(predicted.table.cells)
    flags = predicted.flags(FITTED_ON)
    is_out = images["patient"].isin(images["patient"][flags[images["line"]].to_numpy()])
    if is_out.all():
        raise SafeshiftError(
            f"The model was fitted on every patient of {origin}. Label others, such as audit.csv."
        )
    if is_out.any():
        say(f"Left out {is_out.sum():,} image(s) of patients that the model was fitted on.")
    return images[~is_out], int((~flags.drop(images["line"][is_out])).sum())


def verdict_of(
    low: float, high: float, is_enough: bool, is_unchanged: bool, is_complete: bool
) -> Verdict:
    if is_unchanged:
        return "unchanged"
    if is_enough and (low > 0 or high < 0):
        return "helped" if low > 0 else "harmed"
    return "no clear difference" if is_complete else "too few labels to tell"


def compare_accuracy(predicted: Predictions, images: pd.DataFrame, scorable: int) -> Comparison:
    answers = predicted.table.cells[["prediction", "unadapted_prediction"]]
    answers = answers.map(lambda name: class_key(as_typed(name)))
    truth = images["truth"].to_numpy()
    known = set(map(class_key, predicted.classes))
    if strange := sorted(set(truth) - known - set(answers.to_numpy().flat)):
        if len(strange) == len(set(truth)):
            raise SafeshiftError(
                f"The model knows none of the labels' classes: {', '.join(strange[:10])}."
            )
        say(f"The model lacks these classes, which count as wrong: {', '.join(strange[:10])}.")
    right = answers.loc[images["line"]].to_numpy() == truth[:, None]
    gain = right[:, 0].astype(int) - right[:, 1]
    low, high = interval(PatientBootstrap(images["patient"], RESAMPLES).means(gain))
    # A few patients who all gain can give an interval without 0. A sign test knows better.
    by_patient = pd.Series(gain).groupby(images["patient"].to_numpy()).sum()
    moved = int((by_patient != 0).sum())
    is_enough = moved > 0 and binomtest(int((by_patient > 0).sum()), moved).pvalue < 0.05
    is_unchanged = answers["prediction"].equals(answers["unadapted_prediction"])
    verdict = verdict_of(low, high, is_enough, is_unchanged, len(images) == scorable)
    adapted, unadapted = right.mean(0).tolist()
    found = len(images), len(by_patient), adapted, unadapted, low, high, verdict
    columns = [
        column for name in predicted.classes if (column := f"probability_{name}") in predicted.table
    ]
    lines = images["line"]
    p = {
        class_key(as_typed(c.partition("_")[2])): predicted.probabilities(c)[lines].to_numpy()
        for c in columns
    }
    spelled = {class_key(name): name for name in map(as_typed, predicted.classes)}
    given = answers["prediction"][images["line"]].to_numpy()
    return Comparison(
        "accuracy", None, *found, of_classes(truth, given, p, images["patient"], spelled)
    )


def compare_aurocs(
    predicted: Predictions, images: pd.DataFrame, finding: str, scorable: int
) -> Comparison:
    images = images[images["truth"] != UNKNOWN]
    both = [
        predicted.probabilities(f"{prefix}probability_{finding}") for prefix in ("", "unadapted_")
    ]
    scores = [values.loc[images["line"]].to_numpy() for values in both]
    positive, patients = images["truth"].to_numpy() == 1, images["patient"]
    adapted, unadapted = (metrics.auroc(values, positive) for values in scores)
    low = high = math.nan
    if not math.isnan(adapted):
        bootstrap, every = PatientBootstrap(patients, RESAMPLES), np.arange(len(images))
        after, before = (bootstrap.aurocs(values, positive, every) for values in scores)
        low, high = interval(after - before)
    is_enough = min(patients[positive].nunique(), patients[~positive].nunique()) >= FEWEST_PATIENTS
    verdict = verdict_of(low, high, is_enough, both[0].equals(both[1]), len(images) == scorable)
    found = len(images), patients.nunique(), adapted, unadapted, low, high, verdict
    flagged = predicted.flags(f"decision_{finding}")[images["line"]].to_numpy()
    return Comparison(
        "AUROC", finding, *found, of_finding(finding, positive, flagged, scores[0], patients)
    )
