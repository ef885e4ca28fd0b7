"""Writing a command's results so that nothing is lost, whatever else is running."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from filelock import Timeout

from safeshift.adapting.temporary import temporary_folder
from safeshift.errors import SafeshiftError
from safeshift.files import absent_folders, can_write_in, file_digest, key_of, read_json
from safeshift.progress import say

PREDICTIONS, AUDIT, NOTES, REPORT = "predictions.csv", "audit.csv", "notes.csv", "report.html"
WEIGHTS, RECORD = "model.safetensors", "model.json"
FILES = (PREDICTIONS, AUDIT, NOTES, REPORT, WEIGHTS, RECORD)  # the record vouches for the others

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


def refuse_an_earlier_result(folder: Path, overwrite: bool) -> None:
    if taken := [name for name in FILES if (folder / name).exists() and not overwrite]:
        raise SafeshiftError(
            f"{folder} already has {', '.join(taken)}. Choose another folder, or add --overwrite."
        )


def publish(staging: Path, folder: Path) -> None:
    """Labels that someone typed into audit.csv cannot be made again, so they are never replaced."""
    audit = folder / AUDIT
    if audit.exists() and (digest := file_digest(audit)) != blank_audit_digest(folder):
        kept = audit.replace(audit.with_stem(f"audit-{digest[:8]}"))
        say(f"{audit} had been edited, and is kept as {kept.name}.")
    for name in FILES:
        (staging / name).replace(folder / name)


def blank_audit_digest(folder: Path) -> str | None:
    try:
        return str(read_json(folder / RECORD)["audit_sha256"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
