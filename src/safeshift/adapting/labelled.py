"""A user's labelled images: class folders, or a table of classes or of findings."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from safeshift.adapting.cells import as_typed
from safeshift.adapting.listing import Listing, list_folder, read_users_table
from safeshift.data.cohort import UNKNOWN
from safeshift.data.findings import Mention
from safeshift.data.sets.image_table import ImageTable
from safeshift.data.sets.own import MENTIONS
from safeshift.data.sets.tables import Table, plain_number, simplified
from safeshift.errors import SafeshiftError

NOT_A_LABEL = ("", "n/a", "#n/a", "na", "nan", "null")
MOST_COLUMNS = 200


@dataclass(frozen=True)
class Labels:
    """Either `classes`, a name or "" for each image, or `findings`: columns of 1, 0 and UNKNOWN."""

    classes: pd.Series | None = None
    findings: pd.DataFrame | None = None


def class_key(name: str) -> str:
    """Classes match by name, whatever a keyboard or a spreadsheet did to it."""
    words = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain_number("".join(filter(str.isprintable, words)))


def in_one_spelling(names: pd.Series) -> pd.Series:
    counts = names.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    commonest = {class_key(name): name for name in reversed(counts.index)}
    return names.map({name: commonest[class_key(name)] for name in counts.index})


def read_class_folders(folder: Path) -> tuple[Listing, Labels]:
    listing = list_folder(folder)
    parts = listing.images["name"].str.split("/")
    depth = 0  # past folders that hold everything, as in amazon/images/<class>
    while (parts.str.len() > depth + 2).all() and parts.str[depth].nunique() == 1:
        depth += 1
    if (loose := parts.str.len() <= depth + 1).any():
        raise SafeshiftError(
            f"{folder / listing.images['name'][loose].iloc[0]} is in no class folder. Labelled "
            "images go in one folder for each class, or in a table with a `path` column."
        )
    return listing, Labels(classes=in_one_spelling(parts.str[depth]))


def read_label_table(path: Path, findings: Sequence[str] = ()) -> tuple[ImageTable, Labels]:
    """With `findings`, those columns. Otherwise `label`, or else every column of 0 and 1."""
    if findings:
        listed = read_users_table(path, tuple(findings))
        if absent := [name for name in findings if name not in listed.table]:
            raise SafeshiftError(f"{path} has no column named {absent[0]!r}.")
        return listed, finding_labels(listed.table, findings)
    listed = read_users_table(path, ("label",))
    if "label" in listed.table:
        names = listed.table.cells["label"].map(as_typed)
        return listed, Labels(in_one_spelling(names.mask(names.str.lower().isin(NOT_A_LABEL), "")))
    others = list({simplified(name): name for name in listed.table.ignored}.values())
    if len(others) > MOST_COLUMNS:
        raise SafeshiftError(f"{path} has more than {MOST_COLUMNS} columns, which is the limit.")
    listed = read_users_table(path, tuple(name for name in others if simplified(name)))
    names = [name for name in others if name in listed.table and is_finding(listed.table, name)]
    if not names:
        raise SafeshiftError(
            f"{path} has no labels. It needs a column named `label`, or a column of 0 and 1 for "
            f"each finding. Its other columns are: {', '.join(others) or 'none'}."
        )
    return listed, finding_labels(listed.table, names)


def is_finding(table: Table, column: str) -> bool:
    """Mostly 0 and 1. A slip in such a column is then named, and does not lose the column."""
    cells = table.cells[column][table.cells[column] != ""]
    return bool(cells.str.lower().map(plain_number).isin(MENTIONS).mean() > 0.5)


def finding_labels(table: Table, names: Sequence[str]) -> Labels:
    columns = {}
    for name in names:
        mentions = table.coded(name, {**MENTIONS, "": Mention.UNKNOWN})
        if Mention.NEGATIVE not in set(mentions) and Mention.POSITIVE in set(mentions):
            table.refuse(
                table.cells[name] == "",
                name,
                "could mean negative or not labelled, as the column has positives and no negative. "
                "Write 0 for a negative",
            )
        values = mentions.map({Mention.POSITIVE: 1, Mention.NEGATIVE: 0})
        columns[as_typed(name)] = values.fillna(UNKNOWN).astype(int)
    return Labels(findings=pd.DataFrame(columns))
