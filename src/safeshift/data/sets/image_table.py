"""A user's table of images: where each file is, whose it is, and what it shows."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from safeshift.data.findings import Mention
from safeshift.data.sets import patients
from safeshift.data.sets.base import IMAGE_SUFFIXES
from safeshift.data.sets.tables import Synonyms, Table, read_table, simplified
from safeshift.errors import SafeshiftError

PATH_SYNONYMS = ("file", "file name", "file path", "image", "image path")
MENTIONS = {
    **dict.fromkeys(("1", "yes", "y", "true", "t", "positive", "pos", "present"), Mention.POSITIVE),
    **dict.fromkeys(("0", "no", "n", "false", "f", "negative", "neg", "absent"), Mention.NEGATIVE),
    **dict.fromkeys(("-1", "uncertain"), Mention.UNCERTAIN),
    **dict.fromkeys(("unknown", "na", "n/a", "#n/a", "nan", "null", "?"), Mention.UNKNOWN),
}
NO_PATIENTS = "none"  # as the name of the patient column
MISSPELT_ABOVE = 0.85  # similarity at which a column's name is taken for a slip


@dataclass(frozen=True)
class ImageTable:
    """Each series is indexed by line number, as the table's cells are."""

    table: Table
    images: pd.Series  # unique keys: paths from the table's folder, or absolute ones outside it
    paths: pd.Series  # absolute; the files may not exist
    patients: pd.Series  # empty where it is not known


def read_image_table(
    path: Path,
    columns: Sequence[str] = (),
    synonyms: Synonyms | None = None,
    any_suffix: bool = False,
    patient_column: str | None = None,
) -> ImageTable:
    """Read `path`, and whichever of `patient` and the other `columns` the table has."""
    optional = [*columns] if patient_column else ["patient", *columns]
    synonyms = {"path": PATH_SYNONYMS, "patient": patients.SYNONYMS, **(synonyms or {})}
    table = read_table(path, ["path"], optional, synonyms, keeps_others=True)
    if patient_column is None and "patient" not in table:
        patient_column = patients.patient_column(table)
    if patient_column and patient_column.lower() != NO_PATIENTS:
        table = table.taking(patient_column, "patient")
    refuse_misspelt(table, [column for column in optional if column not in table])

    written = table.text("path")
    table.refuse(
        ~written.str.lower().str.endswith("" if any_suffix else IMAGE_SUFFIXES),
        "path",
        f"does not end in one of {', '.join(IMAGE_SUFFIXES)}",
    )
    folder = os.path.join(os.path.abspath(path.parent), "")
    paths = written.map(FileFinder(folder).find)
    images = paths.str.removeprefix(folder).str.replace(os.sep, "/")
    table.require_unique(images, "path")
    ids = patients.patient_ids(table) if "patient" in table else pd.Series("", images.index)
    return ImageTable(table, images, paths, ids)


def mentions_in(table: Table, column: str, remedy: str, empty: str | None = None) -> pd.Series:
    """What a column says of a finding. By default an empty cell is unknown, if that is plain."""
    mentions = table.coded(column, {**MENTIONS, "": Mention(empty or "unknown")})
    said = set(mentions)
    if empty is None and Mention.POSITIVE in said and Mention.NEGATIVE not in said:
        reason = "could mean negative or not labelled, as the column has positives and no negative"
        table.refuse(table.cells[column] == "", column, f"{reason}. {remedy}")
    return mentions


class FileFinder:
    """Systems differ in their separator, in letter case, and in how they store an accent."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.listings: dict[str, dict[str, list[str]]] = {}

    def find(self, cell: str) -> str:
        usual, literal = (
            os.path.normpath(os.path.join(self.folder, form))
            for form in (os.path.expanduser(cell.replace("\\", "/")), cell)
        )
        if usual != literal and os.path.exists(literal):
            return literal
        return self.respelt(usual)

    def respelt(self, path: str) -> str:
        folder, name = os.path.split(path)
        if not name or os.path.exists(path):
            return path
        folder = self.respelt(folder)
        if folder not in self.listings:
            self.listings[folder] = defaultdict(list)
            with suppress(OSError):
                for entry in os.listdir(folder):
                    self.listings[folder][name_key(entry)].append(entry)
        alike = self.listings[folder].get(name_key(name), [])
        return os.path.join(folder, alike[0] if len(alike) == 1 else name)


def name_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def refuse_misspelt(table: Table, absent: list[str]) -> None:
    """A slip in a column's name would otherwise lose its labels, or its patients, in silence."""
    for name in table.others:
        if meant := get_close_matches(simplified(name), absent, 1, MISSPELT_ABOVE):
            raise SafeshiftError(
                f"{table.path} has a column {name!r}. Name it {meant[0]!r} to use it, or give it "
                "a clearly different name to have it ignored."
            )
