"""What a user's labelled source asks to be learned, checked before any slow work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.adapting import columns, folders
from safeshift.adapting.cells import as_typed
from safeshift.adapting.classes import some, source_classes
from safeshift.adapting.listing import Listing, list_folder, list_table, read_users_table
from safeshift.data.class_names import class_key
from safeshift.data.cohort import UNKNOWN
from safeshift.data.domain import Domain, Task
from safeshift.data.sets.image_table import NO_PATIENTS
from safeshift.data.sets.tables import Table
from safeshift.errors import SafeshiftError

MOST_CLASSES = 1000
FEWEST_PATIENTS = 2  # with a finding, and without: one to learn from and one to set the threshold


@dataclass(frozen=True)
class Choices:
    """The options of `adapt` that settle how a source is read."""

    findings: Sequence[str] = ()
    classes: Sequence[str] = ()
    label_column: str | None = None
    patient_column: str | None = None
    class_depth: int | None = None


@dataclass(frozen=True)
class Labels:
    """Either `classes`, a name or "" for each image, or `findings`: columns of 1, 0 and UNKNOWN."""

    classes: pd.Series | None
    findings: pd.DataFrame | None
    notes: list[str]  # on what was ignored, or not taken as it stood

    @property
    def is_known(self) -> pd.Series:
        return (
            self.classes != "" if self.findings is None else (self.findings != UNKNOWN).any(axis=1)
        )


@dataclass(frozen=True)
class Problems:
    """One problem with several classes, or one for each finding."""

    classes: list[str]
    findings: list[str]
    labels: list[NDArray[np.int64]]

    @property
    def shares(self) -> list[float]:
        """Of each class, or of each finding's positives."""
        shares = [np.bincount(y[y != UNKNOWN]) / (y != UNKNOWN).sum() for y in self.labels]
        return [float(share[1]) for share in shares] if self.findings else shares[0].tolist()

    def tasks(
        self, source: Domain, target: Domain | None, names: NDArray[np.float32] | None
    ) -> list[Task]:
        classes = len(self.classes) or 2
        return [
            Task(source, y, classes, target, [o for o in self.labels if o is not y], names)
            for y in self.labels
        ]


def read_source(origin: Path, choices: Choices) -> tuple[Listing, Labels]:
    """Only the images that have a label."""
    listing, labels = (read_folder if origin.is_dir() else read_table)(origin, choices)
    if (choices.patient_column or "").lower() == NO_PATIENTS:
        listing = listing.with_patients("")
    return replace(listing, images=listing.images[labels.is_known[listing.images.index]]), labels


def read_folder(folder: Path, choices: Choices) -> tuple[Listing, Labels]:
    patient_column = (choices.patient_column or NO_PATIENTS).lower() != NO_PATIENTS
    if choices.findings or choices.label_column or patient_column:
        raise SafeshiftError(f"{folder} is a folder, and findings and columns are a table's.")
    if choices.class_depth is not None and choices.class_depth < 1:
        raise SafeshiftError(f"The class depth counts from 1, and cannot be {choices.class_depth}.")
    listing = list_folder(folder)
    at = (choices.class_depth or folders.class_level(listing, choices.classes) + 1) - 1
    names, notes = source_classes(folders.class_names(listing, at), choices.classes, True)
    for _, above in listing.levels.iloc[:, :at].items():
        if above.nunique() > 1:
            notes.append(f"Pooled the folders {some(sorted(above.dropna().unique()))}.")
    is_open = not choices.patient_column and (listing.images["patient"] == "").all()
    if is_open and (patients := folders.patient_folders(listing, at)) is not None:
        listing = listing.with_patients(patients)
        notes.append("Took each folder within a class for a patient: see --patient-column none.")
    return listing, Labels(names, None, notes)


def read_table(path: Path, choices: Choices) -> tuple[Listing, Labels]:
    if choices.class_depth is not None:
        raise SafeshiftError(f"{path} is a table, and --class-depth is for folders.")
    if choices.findings and (choices.label_column or choices.classes):
        raise SafeshiftError("A model learns either findings or classes. Name only one kind.")
    listed = read_users_table(path, choices.patient_column)
    labels, rest = table_labels(listed.table, choices)
    listing = list_table(listed)
    if not choices.patient_column and (listing.images["patient"] == "").all():
        learned = labels.findings if labels.classes is None else labels.classes.to_frame()
        columns.refuse_possible_patients(rest, learned)
    return listing, labels


def table_labels(table: Table, choices: Choices) -> tuple[Labels, Table]:
    """The labels, and the table without their columns."""
    if column := not choices.findings and (choices.label_column or columns.label_column(table)):
        table = table.taking(column, "label")
        names, notes = source_classes(table.cells["label"].map(as_typed), choices.classes, False)
        if others := list(table.others):
            notes.append(f"Ignored the column(s) {some(others)}: see --label-column and --finding.")
        return Labels(names, None, notes), table
    findings = list(dict.fromkeys(choices.findings)) or columns.finding_columns(table)
    rest, notes = table.without(findings), []
    for column in rest.others:
        reason = "not named" if choices.findings else columns.why_not_a_finding(rest, column)
        notes.append(f"Ignored the column {column!r}: {reason}.")
    if not findings or choices.classes:
        raise SafeshiftError(
            f"{table.path} has no labels. It needs a column named `label`, or a column of 0 and 1 "
            f"for each finding. Name others with --label-column or --finding. {' '.join(notes)}"
        )
    labels = Labels(None, columns.finding_labels(table, findings), notes)
    if unlabelled := (~labels.is_known).sum():
        notes.append(f"Ignored {unlabelled:,} image(s) without a label.")
    if not choices.findings and (notes or len(findings) > 1):
        notes.append("To learn other columns, name each with --finding.")
    return labels, rest


def problems_of(listing: Listing, labels: Labels) -> Problems:
    if labels.classes is not None:
        problems = class_problem(listing.origin, labels.classes.loc[listing.images.index])
        refuse_too_few_patients(listing, problems.labels[0])
        return problems
    assert labels.findings is not None
    table = labels.findings.loc[listing.images.index]
    for finding, column in table.items():
        refuse_too_few_patients(listing, column.to_numpy())
        for value, words in ((1, "with"), (0, "without")):
            if (count := listing.patients[column == value].nunique()) < FEWEST_PATIENTS:
                raise SafeshiftError(
                    f"{listing.origin} has {count} patient(s) {words} {finding!r}, and learning it "
                    f"takes {FEWEST_PATIENTS}. Name the columns to use with --finding."
                )
    return Problems([], list(table), [table[finding].to_numpy() for finding in table])


def class_problem(origin: Path, names: pd.Series) -> Problems:
    classes = sorted(set(names), key=class_key)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise SafeshiftError(
            f"{origin} has {len(classes):,} class(es): {', '.join(classes[:5])}. There must be "
            f"from 2 to {MOST_CLASSES:,}. If one was taken for no label, name all with --class."
        )
    if len(classes) == len(names):
        raise SafeshiftError(f"Every image of {origin} has a class of its own. Check the labels.")
    index = {name: position for position, name in enumerate(classes)}
    return Problems(classes, [], [names.map(index).to_numpy(dtype=np.int64)])


def refuse_too_few_patients(listing: Listing, labels: NDArray[np.int64]) -> None:
    """A patient who has most of a class cannot be held out, and is likely a placeholder."""
    images = pd.DataFrame({"patient": listing.patients, "label": labels})[labels != UNKNOWN]
    of_each = images.groupby(["label", "patient"]).size().groupby("label")
    is_one = (of_each.max() > of_each.sum() / 2) & (of_each.max() > 2)
    if is_one.mean() > 0.5:
        raise SafeshiftError(
            f"In {listing.origin} one patient id has most of the images of {is_one.sum()} of the "
            f"{len(is_one)} classes, which leaves too few patients to hold out. If the ids are "
            "placeholders, add --patient-column none."
        )


def in_words(listing: Listing, problems: Problems) -> str:
    """What will be learned, and from what."""
    subject = f"{len(problems.classes):,} classes ({some(problems.classes)})"
    if problems.findings:
        counts = [f"{(y == 1).sum():,} with, {(y == 0).sum():,} without" for y in problems.labels]
        subject = ", ".join(f"{f} ({c})" for f, c in zip(problems.findings, counts, strict=True))
    return f"Learning {subject} from {listing.size_in_words()}."
