"""The one place that reads a table, as CSV or as a spreadsheet, and names what is wrong in it."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from safeshift.errors import SafeshiftError

Row = tuple[int, list[str]]  # the line number, and the cells
Synonyms = Mapping[str, Sequence[str]]

SEPARATORS = ",;\t|"
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
HEADER_WITHIN = 30  # lines, so that a title and notes can stand above it


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # text, indexed by line number, under the names that were asked for
    ignored: list[str]  # the file's other columns

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def refuse(self, wrong: pd.Series, column: str, reason: str) -> None:
        """Stop at the first of the rows marked as wrong, if there is one."""
        if wrong.any():
            line = wrong.idxmax()
            more = f" ({wrong.sum()} lines are affected.)" if wrong.sum() > 1 else ""
            raise SafeshiftError(
                f"{self.path}, line {line}, column {column!r}: "
                f"{self.cells.at[line, column]!r} {reason}.{more}"
            )

    def text(self, column: str) -> pd.Series:
        self.refuse(self.cells[column] == "", column, "is empty, and every row needs a value")
        return self.cells[column]

    def integers(self, column: str) -> pd.Series:
        digits = self.cells[column].map(plain_number)
        self.refuse(~digits.str.fullmatch(r"[0-9]{1,18}"), column, "is not a whole number")
        return digits.astype("int64")

    def coded(self, column: str, meanings: Mapping[str, str]) -> pd.Series:
        """Each cell's meaning. The keys are in lower case, with whole numbers written plainly."""
        cells = self.cells[column]
        found = cells.map({cell: meanings.get(plain_number(cell.lower())) for cell in set(cells)})
        allowed = ", ".join(code or "an empty cell" for code in meanings)
        self.refuse(found.isna(), column, f"is not understood. Use one of: {allowed}")
        return found.astype(str)

    def require_unique(self, keys: pd.Series, column: str) -> None:
        repeated = keys.duplicated()
        if repeated.any():
            first = (keys == keys[repeated].iloc[0]).idxmax()
            self.refuse(repeated, column, f"repeats line {first}. Keep one row for each")


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    synonyms: Synonyms | None = None,
) -> Table:
    """Read some columns. Their names match whatever their case, spacing and punctuation."""
    spellings = {name: [name, *(synonyms or {}).get(name, ())] for name in (*required, *optional)}
    needed = {name: spellings[name] for name in required}
    try:
        in_sheet = path.suffix.lower() in SPREADSHEETS
        rows = sheet_rows(path, needed) if in_sheet else text_rows(path, needed)
        return collect(path, rows, spellings)
    except UnicodeDecodeError as error:
        raise SafeshiftError(
            f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8' or as an Excel workbook."
        ) from error
    except (OSError, EOFError, zlib.error, csv.Error, CalamineError) as error:
        raise SafeshiftError(f"{path} cannot be read as a table: {error}") from error


def text_rows(path: Path, needed: Synonyms) -> Iterator[Row]:
    """The header and the rows below it, split at the separator that reveals the header."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        top = list(islice(file, HEADER_WITHIN))
        readings = {
            separator: [
                (line, next(csv.reader([text], delimiter=separator, skipinitialspace=True)))
                for line, text in enumerate(top, start=1)
            ]
            for separator in SEPARATORS
        }
        separator, (header_line, _) = find_headers(path, readings, needed)[0]
        file.seek(0)
        lines = islice(file, header_line - 1, None)
        # Strict, or a quote that is never closed would swallow the rest of the file.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = header_line
        try:
            for cells in reader:
                yield line, cells
                line = header_line + reader.line_num
        except csv.Error as error:
            raise SafeshiftError(f"{path}, line {line}: {error}. Check its quotes.") from error


def sheet_rows(path: Path, needed: Synonyms) -> Iterator[Row]:
    """The header and the rows below it, from the one sheet that has the header."""
    sheets = {}
    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            values = sheet.to_python(skip_empty_area=False)
            sheets[name] = [(line, list(map(str, row))) for line, row in enumerate(values, start=1)]
    found = find_headers(path, sheets, needed)
    if len(found) > 1:
        names = " and ".join(repr(name) for name, _ in found)
        raise SafeshiftError(f"{path} has such a table on the sheets {names}. Keep one of them.")
    name, (header_line, _) = found[0]
    return iter(sheets[name][header_line - 1 :])


def find_headers(
    path: Path, readings: Mapping[str, list[Row]], needed: Synonyms
) -> list[tuple[str, Row]]:
    """The readings in which a row names every needed column, with that row; the widest first."""

    def lacking(row: Row) -> list[str]:
        cells = set(map(simplified, row[1]))
        return [name for name in needed if cells.isdisjoint(map(simplified, needed[name]))]

    def rank(row: Row) -> tuple[int, int]:
        return len(lacking(row)), -sum(map(bool, row[1]))

    best = {name: min(rows[:HEADER_WITHIN], key=rank) for name, rows in readings.items() if rows}
    ranked = sorted(best.items(), key=lambda item: rank(item[1]))
    if not ranked:
        raise SafeshiftError(f"{path} is empty.")
    _, nearest = ranked[0]
    if absent := lacking(nearest):
        raise SafeshiftError(
            f"{path} has no column named {' or '.join(map(repr, absent))}. "
            f"Line {nearest[0]} reads: {', '.join(nearest[1])[:300]!r}"
        )
    return [(name, row) for name, row in ranked if not lacking(row)]


def collect(path: Path, rows: Iterator[Row], spellings: Synonyms) -> Table:
    _, header = next(rows)
    positions = locate(path, header, spellings)
    width = max(index for index, name in enumerate(header) if name.strip()) + 1
    kept = {}
    for line, cells in rows:
        if cells == header or is_empty(cells):
            continue
        # A short row may be cut off, and its absent cells must not pass for blank labels.
        if len(cells) < width or not is_empty(cells[len(header) :]):
            raise SafeshiftError(
                f"{path}, line {line} has {len(cells)} cells where the header has {width}: "
                f"{', '.join(cells)[:200]!r}. Complete or remove the line, and put quotes round "
                "any value that holds the separator."
            )
        kept[line] = [cells[position].strip() for position in positions.values()]
    if not kept:
        raise SafeshiftError(f"{path} has no rows below its header.")
    ignored = [name.strip() for at, name in enumerate(header) if at not in positions.values()]
    table = pd.DataFrame(list(kept.values()), index=list(kept), columns=list(positions))
    return Table(path, table, [name for name in ignored if name])


def locate(path: Path, header: list[str], spellings: Synonyms) -> dict[str, int]:
    """The position of each column that is there. Its own name wins over its synonyms."""
    names = list(map(simplified, header))
    positions = {}
    for column, accepted in spellings.items():
        wanted = {simplified(column)} & set(names) or set(map(simplified, accepted))
        matches = [position for position, name in enumerate(names) if name in wanted]
        if len(matches) > 1:
            rivals = " and ".join(repr(header[position]) for position in matches)
            raise SafeshiftError(
                f"{path} has more than one column for {column!r}: {rivals}. Rename all but one."
            )
        if matches:
            positions[column] = matches[0]
    return positions


def is_empty(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def plain_number(cell: str) -> str:
    """Write 1.0, 1,0, +1 and 001 as 1, and leave anything but a whole number as it is."""
    number = re.fullmatch(r"(?:\+|([-\u2212]))?0*([0-9]+)(?:[.,]0{1,2})?", cell)
    return "-" * bool(number[1]) + number[2] if number else cell
