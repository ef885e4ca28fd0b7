"""The user's cache folder, and the room in it for one command's decoded pixels."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from safeshift.adapting.temporary import PRIVATE, temporary_folder
from safeshift.progress import say


@dataclass(frozen=True)
class Cache:
    lasting: Path
    scratch: Path  # removed when the command ends


def cache_folder() -> Path:
    return Path(os.environ.get("SAFESHIFT_CACHE") or platformdirs.user_cache_dir("safeshift"))


@contextmanager
def open_cache() -> Iterator[Cache]:
    """Where the cache cannot be written, as in a read-only home, nothing outlasts the command."""
    folder = cache_folder()
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=PRIVATE)
            scratch = stack.enter_context(temporary_folder(folder, "decoded-", uuid.uuid4().hex))
        except OSError as error:
            say(
                f"Nothing is cached, as {folder} cannot be written ({error.strerror}). "
                "SAFESHIFT_CACHE can name another folder."
            )
            temporary = tempfile.TemporaryDirectory(prefix="safeshift-")
            folder = scratch = Path(stack.enter_context(temporary))
        yield Cache(folder, scratch)
