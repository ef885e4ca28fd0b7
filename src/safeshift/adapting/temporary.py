"""Temporary folders that do not pile up, however their commands end."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

PRIVATE = 0o700  # what they hold derives from patients' images


@contextmanager
def temporary_folder(parent: Path, prefix: str, name: str) -> Iterator[Path]:
    """Removed on leaving. A killed command cannot do that, so the next one does it instead.

    Raises Timeout if a running command has the folder of this name.
    """
    folder = parent / f"{prefix}{name}"
    with claimed(folder):
        for other in {path.with_suffix("") for path in parent.glob(f"{prefix}*")} - {folder}:
            with suppress(Timeout, OSError), claimed(other):
                pass
        folder.mkdir(mode=PRIVATE)
        yield folder


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Remove the folder before and after. The kernel frees the lock however its holder ends."""
    lock = folder.with_name(f"{folder.name}.lock")
    with FileLock(lock, blocking=False):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                lock.unlink()
