"""What a user's labelled source asks to be learned, checked before any slow work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.adapting.labelled import Labels, class_key, read_class_folders, read_label_table
from safeshift.adapting.listing import Listing, list_table
from safeshift.data.cohort import UNKNOWN
from safeshift.errors import SafeshiftError

MOST_CLASSES = 1000
FEWEST_PATIENTS = 2  # with a finding, and without: one to learn from and one to set the threshold


@dataclass(frozen=True)
class Problems:
    """One problem with several classes, or one for each finding."""

    classes: list[str]
    findings: list[str]
    labels: list[NDArray[np.int64]]


def read_source(origin: Path, findings: Sequence[str]) -> tuple[Listing, Labels]:
    if not origin.is_dir():
        listed, labels = read_label_table(origin, findings)
        return list_table(listed), labels
    if findings:
        raise SafeshiftError(f"{origin} is a folder, and findings are columns of a table.")
    return read_class_folders(origin)


def problems_of(listing: Listing, labels: Labels) -> Problems:
    if labels.findings is None:
        assert labels.classes is not None
        return class_problem(listing.origin, labels.classes.loc[listing.images.index])
    table = labels.findings.loc[listing.images.index]
    for finding, column in table.items():
        for value, words in ((1, "with"), (0, "without")):
            if (count := listing.patients[column == value].nunique()) < FEWEST_PATIENTS:
                raise SafeshiftError(
                    f"{listing.origin} has {count} patient(s) {words} {finding!r}, and learning it "
                    f"takes {FEWEST_PATIENTS}. Name the columns to use with --finding."
                )
    return Problems([], list(table), [table[finding].to_numpy() for finding in table])


def class_problem(origin: Path, names: pd.Series) -> Problems:
    classes = sorted(set(names) - {""}, key=class_key)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise SafeshiftError(
            f"{origin} has {len(classes):,} class(es): {', '.join(classes[:5])}. "
            f"There must be from 2 to {MOST_CLASSES:,}."
        )
    if len(classes) == (names != "").sum():
        raise SafeshiftError(f"Every image of {origin} has a class of its own. Check the labels.")
    index = {name: position for position, name in enumerate(classes)} | {"": UNKNOWN}
    return Problems(classes, [], [names.map(index).to_numpy(dtype=np.int64)])
