"""Writing a command's results so that nothing is lost, whatever else is running."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from filelock import Timeout

from safeshift.adapting.temporary import temporary_folder
from safeshift.errors import SafeshiftError
from safeshift.files import absent_folders, can_write_in, key_of

PREDICTIONS, AUDIT, NOTES, REPORT = "predictions.csv", "audit.csv", "notes.csv", "report.html"
UNFINISHED = ".unfinished-"


def refuse_to_replace(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    for output, given in product(outputs, inputs):
        if os.path.exists(output) and os.path.exists(given) and output.samefile(given):
            raise SafeshiftError(
                f"{given} is an input of this command, and the result {output} would replace it. "
                "Write the results elsewhere."
            )


@contextmanager
def staging_in(folder: Path, name: str = "") -> Iterator[Path]:
    """An empty folder in `folder`. One command at a time may write the file `name`, or all."""
    if not can_write_in(folder):
        raise SafeshiftError(f"Cannot write the results: {folder} is not a writable folder.")
    made = absent_folders(folder)
    try:
        with temporary_folder(folder, UNFINISHED, key_of(name)) as staging:
            yield staging
    except Timeout:
        raise SafeshiftError(
            f"Another command is writing to {folder / name}. Wait for it, or choose another --out."
        ) from None
    finally:
        with suppress(OSError):  # at the first folder that holds something
            for path in made:
                path.rmdir()
