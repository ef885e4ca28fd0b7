"""Reading a table of predictions, and finding each labelled image in it."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from safeshift.data.sets.tables import Table, plain_number, read_table
from safeshift.errors import SafeshiftError

COLUMNS = ("path", "prediction", "unadapted_prediction")
FOR_FINDINGS = ("probability_", "unadapted_probability_", "decision_")
FITTED_ON = "fitted_on"  # 1 if the model learned from this image's label, or its patient's
MOST_PROBABILITIES = 10**7  # of classes, above which only the answers are read


@dataclass(frozen=True)
class Predictions:
    table: Table
    classes: list[str]  # one of these two is empty
    findings: list[str]

    def probabilities(self, column: str) -> pd.Series:
        values = pd.to_numeric(self.table.cells[column].str.replace(",", "."), errors="coerce")
        self.table.refuse(~values.between(0, 1), column, "is not a probability")
        return values

    def flags(self, column: str) -> pd.Series:
        return self.table.coded(column, {"0": "", "1": "1", "false": "", "true": "1"}) == "1"


def read_predictions(path: Path) -> Predictions:
    if not path.is_file():
        raise SafeshiftError(f"There is no table of predictions at {path}.")
    table = read_table(path, COLUMNS, [FITTED_ON])
    others = list(table.others)
    findings, classes = (
        [name[len(word) + 1 :] for name in others if name.lower().startswith(word)]
        for word in ("decision", "probability")
    )
    wanted = [f"{prefix}{f}" for f in findings for prefix in FOR_FINDINGS]
    if not findings and len(classes) * len(table.cells) <= MOST_PROBABILITIES:
        wanted = [f"probability_{name}" for name in classes]
    if wanted:
        table = read_table(path, COLUMNS, [FITTED_ON], keeps_others=True)
    for column in wanted:
        table = table.taking(column, column)
    table.require_unique(table.text("path").map(parts_of), "path")
    return Predictions(table, [] if findings else classes, findings)


def parts_of(path: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", path).rstrip().replace("\\", "/")).parts


def loosely(parts: tuple[str, ...]) -> tuple[str, ...]:
    """As a spreadsheet or another system may have left it: 007 as 7, or in another case."""
    return tuple(plain_number(part.casefold()) for part in parts)


def match(images: pd.DataFrame, origin: Path, known: pd.Series, where: Path) -> pd.Series:
    """The index in `known` of each labelled image. Either path may have more folders in front."""
    names, paths = images["name"], images["path"]
    whole = {parts_of(path): line for line, path in known.items()}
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
                f"{origin}: {name} could be {known[found[0]]} or {known[found[1]]} of {where}. "
                "Give its path in full."
            )
        if found:
            lines[index] = found[0]
    matched = pd.Series(lines, dtype=int)
    if matched.empty:
        raise SafeshiftError(
            f"No image of {origin} is in {where}. Their paths begin with "
            f"{names.iloc[0]!r} and {known.iloc[0]!r}."
        )
    if (twice := matched[matched.duplicated(keep=False)]).size:
        rivals = " and ".join(names[twice.index[twice == twice.iloc[0]][:2]])
        raise SafeshiftError(
            f"{origin}: {rivals} both match {known[twice.iloc[0]]} of {where}. "
            "Give their paths in full."
        )
    return matched
