"""`evaluate`: adapted against unadapted, with a paired interval over patients."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from safeshift.adapting import columns, folders
from safeshift.adapting.cells import as_typed
from safeshift.adapting.classes import as_known, class_key
from safeshift.adapting.listing import (
    files_of,
    list_folder,
    read_users_table,
    why_not_an_image,
    without_placeholder,
)
from safeshift.adapting.matching import Predictions, match, read_predictions
from safeshift.data.cohort import UNKNOWN
from safeshift.errors import SafeshiftError
from safeshift.evaluation import metrics
from safeshift.evaluation.bootstrap import PatientBootstrap, interval
from safeshift.files import as_path, writing_errors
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
    predictions: str | os.PathLike[str], labels: str | os.PathLike[str]
) -> list[Comparison]:
    """Compare accuracy, or the AUROC of each finding, on the images that `labels` covers."""
    origin = as_path(labels, "The labels")
    predicted = read_predictions(as_path(predictions, "The predictions"))
    images, truth = read_truth(origin, predicted)
    lines = match(images["name"], images["path"], predicted.table, origin)
    if unmatched := len(images) - len(lines):
        say(f"{unmatched:,} of the images in {origin} have no prediction, and are left out.")
    images = images.loc[lines.index].assign(line=lines)
    images["patient"] = images["patient"].where(images["patient"] != "", "image " + images["name"])
    if predicted.findings:
        return [
            compare_aurocs(predicted, images.assign(truth=column), str(finding))
            for finding, column in truth.items()
        ]
    answers = predicted.table.cells[["prediction", "unadapted_prediction"]].stack().unique()
    known = [*predicted.classes, *map(as_typed, answers)]
    images = images.assign(truth=as_known(truth["label"], known)).query("truth != ''")
    if images.empty:
        raise SafeshiftError(f"{origin} has no label yet. Fill in its `label` column.")
    return [compare_accuracy(predicted, images)]


def read_truth(origin: Path, predicted: Predictions) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The images, and their `label` or findings. DICOM files that are there give their patients."""
    findings = predicted.findings
    if origin.is_dir():
        if findings:
            raise SafeshiftError(
                f"The model predicts findings, so {origin} must be a table of them."
            )
        listing = list_folder(origin)
        names = folders.class_names(listing, folders.class_level(listing, predicted.classes))
        return listing.images, names.to_frame("label")
    listed = read_users_table(origin)
    table = listed.table
    if present := [name for name in findings if table.find(name)]:
        truth = columns.finding_labels(table, present)
        if (truth == UNKNOWN).all(axis=None):
            raise SafeshiftError(f"{origin} has no label yet. Fill in 0 or 1 for each finding.")
        if absent := [name for name in findings if name not in present]:
            say(f"{origin} has no column for: {', '.join(absent)}.")
    elif not findings and (label := next(filter(table.find, columns.LABEL_NAMES), None)):
        truth = table.taking(label, "label").cells[["label"]].map(as_typed)
    else:
        wanted = f"a column for one of: {', '.join(findings)}" if findings else "a `label` column"
        raise SafeshiftError(f"For these predictions, {origin} needs {wanted}.")
    images = files_of(listed)
    if "patient" not in images:
        ids = [why_not_an_image(path)[1] for path in listed.paths]
        images["patient"] = without_placeholder(origin, ids)
    return images, truth


def verdict_of(
    low: float, high: float, is_enough: bool, is_unchanged: bool, is_complete: bool
) -> Verdict:
    if is_unchanged:
        return "unchanged"
    if is_enough and (low > 0 or high < 0):
        return "helped" if low > 0 else "harmed"
    return "no clear difference" if is_complete else "too few labels to tell"


def compare_accuracy(predicted: Predictions, images: pd.DataFrame) -> Comparison:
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
    verdict = verdict_of(low, high, is_enough, is_unchanged, len(images) == len(answers))
    adapted, unadapted = right.mean(0).tolist()
    return Comparison(
        "accuracy", None, len(images), len(by_patient), adapted, unadapted, low, high, verdict
    )


def compare_aurocs(predicted: Predictions, images: pd.DataFrame, finding: str) -> Comparison:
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
    verdict = verdict_of(low, high, is_enough, both[0].equals(both[1]), len(images) == len(both[0]))
    return Comparison(
        "AUROC", finding, len(images), patients.nunique(), adapted, unadapted, low, high, verdict
    )
