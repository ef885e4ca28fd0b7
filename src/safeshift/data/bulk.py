"""Hashing and decoding many files, on every core."""

import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from importlib.util import find_spec
from typing import TypeVar

import numpy as np

from safeshift.data.images import BrokenImageError, decode
from safeshift.data.store import RowStore
from safeshift.files import file_digest
from safeshift.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

SMALLEST_PART, LARGEST_PART, PARTS = 16, 256, 64
PROCESSES_FROM = 2000  # files; fewer would not win back the time that processes take to start


def in_parts(
    task: str, work: Callable[[Sequence[Item]], Result], items: Sequence[Item], pool: Executor
) -> Iterator[Result]:
    """The work's result for each part, in order. The pool ends with them."""
    size = min(max(len(items) // PARTS, SMALLEST_PART), LARGEST_PART)
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    with progress(task, len(items), "images") as bar, pool:
        for part, result in zip(parts, pool.map(work, parts), strict=True):
            bar.update(len(part))
            yield result


def decoders(files: int, cores: int) -> Executor:
    """On small files, threads would queue for Python."""
    # A borrowed GPU machine may have little more than torch.
    if files < PROCESSES_FROM or cores == 1 or not find_spec("joblib"):
        return ThreadPoolExecutor(cores)
    from joblib.externals.loky import ProcessPoolExecutor  # it does not run a user's script again

    # Its processes leave Ctrl-C to this one, and end when they are idle, as after a kill.
    deaf = signal.SIGINT, signal.SIG_IGN
    return ProcessPoolExecutor(cores, timeout=10, initializer=signal.signal, initargs=deaf)


def digests_of(paths: Sequence[str]) -> list[str]:
    return list(map(file_digest, paths))


def add_pixels(
    store: RowStore, size: int, channels: int, interpolation: str, files: Sequence[tuple[str, str]]
) -> dict[str, str]:
    """Write one shard from digests and paths. Return what is wrong with each broken file."""
    decoded, faults = {}, {}
    for digest, path in files:
        try:
            decoded[digest] = decode(path, size, channels, interpolation)
        except BrokenImageError as error:
            faults[digest] = str(error).removeprefix(f"{path}: ")
    if decoded:
        store.add(list(decoded), np.stack(list(decoded.values())))
    return faults
