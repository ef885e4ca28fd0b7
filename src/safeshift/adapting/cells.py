"""Writing a user's text into a CSV file so that a spreadsheet keeps it as text."""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from safeshift.files import write_text

FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"-\d+(\.\d+)?")


def as_text(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell


def as_typed(cell: str) -> str:
    """Undoes `as_text`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def as_cells(table: pd.DataFrame) -> pd.DataFrame:
    text = table.select_dtypes(exclude="number").columns
    safe = table.assign(**{name: table[name].map(as_text) for name in text})
    # Still a path to the same file, so that programs need not undo anything.
    safe["path"] = [
        f"./{name}" if re.match(r"[\s=+\-@~]", name) else name for name in table["path"]
    ]
    return safe.rename(columns=as_text)


def write_table(path: Path, table: pd.DataFrame) -> None:
    to_csv = partial(as_cells(table).to_csv, index=False, float_format="%.6g")
    if "\r" in (written := to_csv(lineterminator="\n")):
        written = to_csv(lineterminator="\r\n")  # only then is that character quoted
    # Without the mark Excel on Windows garbles every letter beyond ASCII, and saves it so.
    write_text(path, written if written.isascii() else f"\ufeff{written}")
