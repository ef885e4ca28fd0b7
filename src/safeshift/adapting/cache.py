"""The user's cache folder, and the room in it for one command's decoded pixels."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

PRIVATE = 0o700  # pixels and features derive from patients' images


def cache_folder() -> Path:
    folder = Path(os.environ.get("SAFESHIFT_CACHE") or platformdirs.user_cache_dir("safeshift"))
    folder.mkdir(parents=True, exist_ok=True, mode=PRIVATE)
    return folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Removed on leaving. A killed command cannot do that, so the next one does it instead."""
    for lock in cache_folder().glob("decoded-*.lock"):
        with suppress(Timeout), FileLock(lock, blocking=False):
            remove(lock)
    lock = cache_folder() / f"decoded-{uuid.uuid4().hex}.lock"
    with FileLock(lock):
        try:
            lock.with_suffix("").mkdir(mode=PRIVATE)
            yield lock.with_suffix("")
        finally:
            remove(lock)


def remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)
