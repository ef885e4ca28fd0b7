"""Reading a table of predictions, and finding each labelled image in it."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from safeshift.data.sets.tables import Table, plain_number, read_table
from safeshift.errors import SafeshiftError

COLUMNS = ("path", "prediction", "unadapted_prediction")


@dataclass(frozen=True)
class Predictions:
    table: Table
    classes: list[str]  # one of these two is empty
    findings: list[str]

    def probabilities(self, column: str) -> pd.Series:
        values = pd.to_numeric(self.table.cells[column].str.replace(",", "."), errors="coerce")
        self.table.refuse(~values.between(0, 1), column, "is not a probability")
        return values


def read_predictions(path: Path) -> Predictions:
    if not path.is_file():
        raise SafeshiftError(f"There is no table of predictions at {path}.")
    table = read_table(path, COLUMNS)
    others = list(table.others)
    findings, classes = (
        [name[len(word) + 1 :] for name in others if name.lower().startswith(word)]
        for word in ("decision", "probability")
    )
    if findings:
        table = read_table(path, COLUMNS, keeps_others=True)
    for score in (f"{prefix}probability_{f}" for f in findings for prefix in ("", "unadapted_")):
        table = table.taking(score, score)
    table.require_unique(table.text("path").map(parts_of), "path")
    return Predictions(table, [] if findings else classes, findings)


def parts_of(path: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", path).rstrip().replace("\\", "/")).parts


def loosely(parts: tuple[str, ...]) -> tuple[str, ...]:
    """As a spreadsheet or another system may have left it: 007 as 7, or in another case."""
    return tuple(plain_number(part.casefold()) for part in parts)


def match(names: pd.Series, paths: pd.Series, predictions: Table, origin: Path) -> pd.Series:
    """The line that predicts each labelled image. Either path may have more folders in front."""
    whole = {parts_of(path): line for line, path in predictions.cells["path"].items()}
    by_ending, alike = defaultdict(list), defaultdict(list)
    for parts, line in whole.items():
        alike[loosely(parts)].append(line)
        for start in range(1, len(parts)):
            by_ending[parts[start:]].append(line)
    lines = {}
    for index, name, path in zip(names.index, names, paths, strict=True):
        written, absolute = parts_of(name), parts_of(path)
        endings = (written, *(absolute[start:] for start in range(len(absolute))))
        found = [whole[ending] for ending in endings if ending in whole][:1]
        found = found or by_ending.get(written) or alike.get(loosely(written), [])
        if len(found) > 1:
            raise SafeshiftError(
                f"{origin}: {name} could be line {found[0]} or {found[1]} of {predictions.path}. "
                "Give its path as that table does."
            )
        if found:
            lines[index] = found[0]
    matched = pd.Series(lines, dtype=int)
    if matched.empty:
        raise SafeshiftError(
            f"No image of {origin} is in {predictions.path}. Their paths begin with "
            f"{names.iloc[0]!r} and {predictions.cells['path'].iloc[0]!r}."
        )
    if (twice := matched[matched.duplicated(keep=False)]).size:
        rivals = " and ".join(names[twice.index[twice == twice.iloc[0]][:2]])
        raise SafeshiftError(
            f"{origin}: {rivals} both match line {twice.iloc[0]} of {predictions.path}. "
            "Give their paths as that table does."
        )
    return matched
