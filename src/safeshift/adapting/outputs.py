"""Writing a command's results so that nothing is lost, whatever else is running."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from filelock import Timeout

from safeshift.adapting.temporary import temporary_folder
from safeshift.errors import SafeshiftError
from safeshift.files import absent_folders, can_write_in, file_digest, key_of, read_cached_json
from safeshift.progress import say

PREDICTIONS, AUDIT, NOTES, REPORT = "predictions.csv", "audit.csv", "notes.csv", "report.html"
WEIGHTS, RECORD = "model.safetensors", "model.json"
TO_LABEL, LABEL_PAGE = "to_label.csv", "label.html"
FILLED_IN = (AUDIT, TO_LABEL)  # by hand
# The record comes last, as it vouches for the others.
FILES = (PREDICTIONS, *FILLED_IN, NOTES, REPORT, LABEL_PAGE, WEIGHTS, RECORD)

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


@contextmanager
def one_file(path: Path, suffix: str, overwrite: bool, inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` if the block succeeds."""
    if path.suffix.lower() != suffix:
        raise SafeshiftError(f"{path} must end in {suffix}.")
    with staging_in(path.parent, path.name) as staging:
        if path.exists() and not overwrite:
            raise SafeshiftError(f"{path} exists. Choose another name, or add --overwrite.")
        refuse_to_replace([path], inputs)
        yield (temporary := staging / f"result{suffix}")
        temporary.replace(path)


def digests_as_written(staging: Path) -> dict[str, str]:
    return {digest_key(name): file_digest(staging / name) for name in FILLED_IN}


def digest_key(name: str) -> str:
    return f"{Path(name).stem}_sha256"


def publish(staging: Path, folder: Path) -> None:
    """Labels that someone typed cannot be made again, so a file with any is never replaced."""
    record = read_cached_json(folder / RECORD)
    record = record if isinstance(record, dict) else {}
    for path in filter(Path.exists, (folder / name for name in FILLED_IN)):
        has_labels = path.name == TO_LABEL and record.get("labelled_images")
        if has_labels or file_digest(path) != record.get(digest_key(path.name)):
            kept = path.replace(path.with_stem(f"{path.stem}-{file_digest(path)[:8]}"))
            say(f"{path} may hold labels, and is kept as {kept.name}.")
    for name in FILES:
        if (staging / name).exists():
            (staging / name).replace(folder / name)
        else:  # it would tell of the earlier model
            (folder / name).unlink(missing_ok=True)
