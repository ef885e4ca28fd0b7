"""Reading the labels of some target images, for `evaluate` and for `adapt --labels`."""

from pathlib import Path

import pandas as pd

from safeshift.adapting import columns, folders
from safeshift.adapting.cells import as_typed
from safeshift.adapting.listing import (
    files_of,
    list_folder,
    read_users_table,
    why_not_an_image,
    without_placeholder,
)
from safeshift.data.cohort import UNKNOWN
from safeshift.errors import SafeshiftError
from safeshift.progress import say


def read_truth(
    origin: Path, classes: list[str], findings: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The images, and their `label` or findings. DICOM files that are there give their patients."""
    if origin.is_dir():
        if findings:
            raise SafeshiftError(
                f"The model predicts findings, so {origin} must be a table of them."
            )
        listing = list_folder(origin)
        names = folders.class_names(listing, folders.class_level(listing, classes))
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
        raise SafeshiftError(f"For this model, {origin} needs {wanted}.")
    images = files_of(listed)
    if "patient" not in images:
        ids = [why_not_an_image(path)[1] for path in listed.paths]
        images["patient"] = without_placeholder(origin, ids)
    return images, truth
