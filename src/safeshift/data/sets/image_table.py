"""A user's table of images: where each file is, and whose it is."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from safeshift.data.sets.base import IMAGE_SUFFIXES
from safeshift.data.sets.tables import Synonyms, Table, plain_number, read_table, simplified
from safeshift.errors import SafeshiftError

SYNONYMS = {
    "path": ("file", "file name", "file path", "image", "image path"),
    "patient": ("patient id", "subject", "subject id"),
}
NOT_AN_ID = r"(?:n/?a|nan|null|none|unknown|[-?]|#n/a|#[a-z/0]+[!?])"  # #REF! and its kin too
MISSPELT_ABOVE = 0.85  # similarity at which a column's name is taken for a slip


@dataclass(frozen=True)
class ImageTable:
    """Each series is indexed by line number, as the table's cells are."""

    table: Table
    images: pd.Series  # unique keys: paths from the table's folder, or absolute ones outside it
    paths: pd.Series  # absolute; the files may not exist
    patients: pd.Series  # without a patient column, each image is its own patient


def read_image_table(
    path: Path,
    columns: Sequence[str] = (),
    synonyms: Synonyms | None = None,
    any_suffix: bool = False,
) -> ImageTable:
    """Read `path`, and whichever of `patient` and the other `columns` the table has."""
    optional = ["patient", *columns]
    table = read_table(path, ["path"], optional, {**SYNONYMS, **(synonyms or {})})
    refuse_misspelt(table, [column for column in optional if column not in table])

    written = table.text("path").str.replace("\\", "/")
    table.refuse(
        ~written.str.lower().str.endswith("" if any_suffix else IMAGE_SUFFIXES),
        "path",
        f"does not end in one of {', '.join(IMAGE_SUFFIXES)}",
    )
    folder = os.path.join(os.path.abspath(path.parent), "")
    paths = written.map(
        lambda cell: os.path.normpath(os.path.join(folder, os.path.expanduser(cell)))
    )
    images = paths.str.removeprefix(folder).str.replace(os.sep, "/")
    table.require_unique(images, "path")
    return ImageTable(table, images, paths, patient_ids(table) if "patient" in table else images)


def refuse_misspelt(table: Table, absent: list[str]) -> None:
    """A slip in a column's name would otherwise lose its labels, or its patients, in silence."""
    for name in table.ignored:
        if meant := get_close_matches(simplified(name), absent, 1, MISSPELT_ABOVE):
            raise SafeshiftError(
                f"{table.path} has a column {name!r}. Name it {meant[0]!r} to use it, or give it "
                "a clearly different name to have it ignored."
            )


def patient_ids(table: Table) -> pd.Series:
    """The same ids whether or not a spreadsheet has turned 007 into 7."""
    written = table.text("patient")
    table.refuse(
        written.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+"),
        "patient",
        "was rounded by a spreadsheet. Format the column as text and enter the ids again",
    )
    table.refuse(
        written.str.fullmatch(NOT_AN_ID, case=False),
        "patient",
        "is not an id. Give each unidentified patient an id of their own",
    )
    ids = written.map(plain_id)
    first_spelling = written.groupby(ids).transform("first")
    differs = written != first_spelling
    if differs.any():
        other = first_spelling[differs].iloc[0]
        table.refuse(
            differs, "patient", f"may or may not be patient {other!r}. Spell each id in one way"
        )
    return ids


def plain_id(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).casefold()
    has_thousands = re.fullmatch(r"[1-9]\d{0,2}([,. ]\d{3})+", text)
    return re.sub(r"\D", "", text) if has_thousands else plain_number(text)
