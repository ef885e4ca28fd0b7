"""The one place that reads a table, as CSV or as a spreadsheet, and names what is wrong in it."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pandas as pd

from safeshift.errors import SafeshiftError

Row = tuple[int, list[str]]  # the line number, and the cells
Synonyms = Mapping[str, Sequence[str]]

SEPARATORS = ",;\t|"
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
HEADER_WITHIN = 30  # lines, so that a title and notes can stand above it
MOST_BYTES = 2**30


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # text, indexed by line number, under the names that were asked for
    others: pd.DataFrame  # the file's other columns, with their rows if those were asked for

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def find(self, name: str) -> str | None:
        """Another column: by its exact name, else whatever the case, spacing and punctuation."""
        for key in (str.casefold, simplified):
            found = [column for column in self.others if key(column.strip()) == key(name) != ""]
            if len(found) > 1:
                raise rivalry(self.path, name, found)
            if found:
                return found[0]
        return None

    def taking(self, name: str, role: str) -> "Table":
        """With one of the other columns among the cells."""
        if (column := self.find(name)) is None:
            raise SafeshiftError(f"{self.path} has no column named {name!r}.")
        cells = self.cells.copy(deep=False)
        cells[role] = self.others[column]
        return replace(self.without([column]), cells=cells)

    def without(self, names: Iterable[str]) -> "Table":
        return replace(
            self, others=self.others.drop(columns=list(filter(None, map(self.find, names))))
        )

    def refuse(self, wrong: pd.Series, column: str, reason: str, called: str = "") -> None:
        """Stop at the first of the rows marked as wrong. `called` stands for a personal cell."""
        if wrong.any():
            line = wrong.idxmax()
            more = f" ({wrong.sum()} lines are affected.)" if wrong.sum() > 1 else ""
            raise SafeshiftError(
                f"{self.path}, line {line}, column {column!r}: "
                f"{called or repr(self.cells.at[line, column])} {reason}.{more}"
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
    keeps_others: bool = False,
) -> Table:
    """Read some columns. Their names match whatever their case, spacing and punctuation."""
    spellings = {name: [name, *(synonyms or {}).get(name, ())] for name in (*required, *optional)}
    needed = {name: spellings[name] for name in required}
    try:
        in_sheet = path.suffix.lower() in SPREADSHEETS
        rows = sheet_rows(path, needed) if in_sheet else text_rows(path, needed)
        return collect(path, rows, spellings, keeps_others)
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise SafeshiftError(f"{path} cannot be read as a table: {error}") from error


def read_text(path: Path) -> str:
    """UTF-16 if it has the mark, else UTF-8, else Windows-1252: what Excel saves."""
    from bs4.dammit import UnicodeDammit

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        if (
            path.stat().st_size > MOST_BYTES
            or len(content := file.read(MOST_BYTES + 1)) > MOST_BYTES
        ):
            raise SafeshiftError(f"{path} has more than {MOST_BYTES:,} bytes, which is the limit.")
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise SafeshiftError(f"{path} is not text. Save it as 'CSV UTF-8' or as an Excel workbook.")
    return text


def text_rows(path: Path, needed: Synonyms) -> Iterator[Row]:
    """The header and the rows below it, split at the separator that reveals the header."""
    with io.StringIO(read_text(path), newline="") as file:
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
    from python_calamine import CalamineError, CalamineWorkbook  # training runs without it

    sheets = {}
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                values = sheet.to_python(skip_empty_area=False)
                sheets[name] = [(line, list(map(str, row))) for line, row in enumerate(values, 1)]
    except CalamineError as error:
        raise OSError(error) from error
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
        # The line is not quoted: without a header it is a patient's.
        raise SafeshiftError(
            f"{path} has no column named {' or '.join(map(repr, absent))}. The likeliest header "
            f"is line {nearest[0]}, with {len(nearest[1])} cell(s)."
        )
    return [(name, row) for name, row in ranked if not lacking(row)]


def collect(path: Path, rows: Iterator[Row], spellings: Synonyms, keeps_others: bool) -> Table:
    _, header = next(rows)
    positions = locate(path, header, spellings)
    width = max(index for index, name in enumerate(header) if name.strip()) + 1
    others = {at: n.strip() for at, n in enumerate(header) if at not in positions.values()}
    others = {at: name for at, name in others.items() if name}
    wanted, kept = [*positions.values(), *(others if keeps_others else ())], {}
    for line, cells in rows:
        if cells == header or is_empty(cells):
            continue
        # A short row may be cut off, and its absent cells must not pass for blank labels.
        if len(cells) < width or not is_empty(cells[len(header) :]):
            raise SafeshiftError(
                f"{path}, line {line} has {len(cells)} cells where the header has {width}. "
                "Complete or remove the line, and put quotes round any value that holds the "
                "separator."
            )
        kept[line] = [cells[position].strip() for position in wanted]
    if not kept:
        raise SafeshiftError(f"{path} has no rows below its header.")
    table = pd.DataFrame(list(kept.values()), index=list(kept), columns=wanted)
    rest = table[list(others)] if keeps_others else pd.DataFrame(columns=list(others))
    # A space tells a repeated name apart, and `find` then reports the two.
    names = pd.Series(others, dtype=object)
    names += names.groupby(names).cumcount().map(" ".__mul__).astype(object)
    named = table[list(positions.values())].set_axis(list(positions), axis=1)
    return Table(path, named, rest.set_axis(names.tolist(), axis=1))


def locate(path: Path, header: list[str], spellings: Synonyms) -> dict[str, int]:
    """The position of each column that is there. Its own name wins over its synonyms."""
    names = list(map(simplified, header))
    positions = {}
    for column, accepted in spellings.items():
        wanted = {simplified(column)} & set(names) or set(map(simplified, accepted))
        matches = [position for position, name in enumerate(names) if name in wanted]
        if len(matches) > 1:
            raise rivalry(path, column, [header[position] for position in matches])
        if matches:
            positions[column] = matches[0]
    return positions


def rivalry(path: Path, column: str, names: list[str]) -> SafeshiftError:
    rivals = " and ".join(map(repr, names))
    return SafeshiftError(
        f"{path} has more than one column for {column!r}: {rivals}. Rename all but one."
    )


def is_empty(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def plain_number(cell: str) -> str:
    """Write 1.0, 1,0, +1 and 001 as 1, and leave anything but a whole number as it is."""
    number = re.fullmatch(r"(?:\+|([-\u2212]))?0*([0-9]+)(?:[.,]0{1,2})?", cell)
    return "-" * bool(number[1]) + number[2] if number else cell
