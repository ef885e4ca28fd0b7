"""Hashing and decoding many files, on every core."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    task: str, work: Callable[[Sequence[Item]], Result], items: Sequence[Item], cores: int
) -> Iterator[Result]:
    """The work's result for each part, in order. Threads would queue for Python on small files."""
    size = min(max(len(items) // PARTS, SMALLEST_PART), LARGEST_PART)
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    with progress(task, len(items), "images") as bar, ThreadPoolExecutor(cores) as threads:
        # A borrowed GPU machine may have little more than torch.
        if len(items) >= PROCESSES_FROM and cores > 1 and find_spec("joblib"):
            from joblib import Parallel, delayed

            jobs = (delayed(within)(os.getcwd(), work, part) for part in parts)
            results = Parallel(cores, "loky", return_as="generator")(jobs)
        else:
            results = threads.map(work, parts)
        for part, result in zip(parts, results, strict=True):
            bar.update(len(part))
            yield result


def within(folder: str, work: Callable[[Item], Result], part: Item) -> Result:
    """A process serves later calls too, whose paths may start from another folder."""
    os.chdir(folder)
    return work(part)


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
