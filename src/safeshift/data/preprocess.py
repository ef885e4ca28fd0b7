"""Joining a data set's labels to its image files, and decoding each file once."""

import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.data.cohort import CACHE
from safeshift.data.images import BrokenImageError, decode
from safeshift.data.pins import pin_classes, pin_findings
from safeshift.data.sets.base import DataSet, file_stamp
from safeshift.data.store import RowStore
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, read_cached_json, write_json, write_text
from safeshift.progress import progress, say

NAMED_AT_MOST = 20


def preprocess(
    data_set: DataSet,
    labels: pd.DataFrame,
    store: RowStore,
    size: int,
    skip_broken: bool,
    threads: int,
    shared_classes: Sequence[int] = (),
    interpolation: str = "bilinear",
) -> dict[str, Any]:
    """Fill the store, and return the set's pin."""
    name = data_set.name
    found = labels.assign(path=labels["image"].map(data_set.image_files)).dropna(subset="path")
    if found.empty:
        raise SafeshiftError(
            f"None of the {len(labels)} images that {name}'s labels list is in {data_set.folder}.\n"
            + data_set.instructions
        )
    if missing := len(labels) - len(found):
        say(f"{name}: {missing} of {len(labels)} listed images have no file and are left out.")

    with ThreadPoolExecutor(threads) as pool:  # hashlib and Pillow release the GIL
        found["digest"] = digest_files(name, found["path"].tolist(), CACHE / name, pool)
        paths = dict(zip(found["digest"], found["path"], strict=True))
        store.discard_damaged()
        broken = decode_new(name, paths, store, size, data_set.channels, pool, interpolation)
    usable = found[~found["digest"].isin(broken)]
    if broken:
        listing = "\n".join(f"  {problem}" for problem in list(broken.values())[:NAMED_AT_MOST])
        message = f"{name}: {len(broken)} of its image files cannot be decoded:\n{listing}"
        if not skip_broken or usable.empty:
            raise SafeshiftError(
                f"{message}\nReplace them, or set skip_broken_images: true to leave them out."
            )
        say(message)

    if data_set.classes:
        pin = pin_classes(name, usable, len(data_set.classes), list(shared_classes))
    else:
        pin = pin_findings(name, usable)
    write_text(store.receipt(pin["cohort"]), "")
    counts = {"images": len(usable), "missing": missing, "broken": len(found) - len(usable)}
    return counts | {"note": data_set.note} | pin


def hash_files(name: str, paths: Collection[str], pool: ThreadPoolExecutor) -> Iterator[str]:
    with progress(f"Hashing {name}", len(paths), "images") as bar:
        for digest in pool.map(file_digest, paths):
            yield digest
            bar.update()


def digest_files(name: str, paths: list[str], cache: Path, pool: ThreadPoolExecutor) -> list[str]:
    """Hash the files, reading only those that are new or were written to since last time."""
    memo_path = cache / "digests.json"
    memo: dict[str, str] = read_cached_json(memo_path) or {}
    stamps = [f"{os.path.abspath(path)} {file_stamp(path)}" for path in paths]
    unread = {stamp: path for stamp, path in zip(stamps, paths, strict=True) if stamp not in memo}
    try:
        for stamp, digest in zip(unread, hash_files(name, unread.values(), pool), strict=True):
            memo[stamp] = digest
    finally:
        write_json(memo_path, memo)
    return [memo[stamp] for stamp in stamps]


def decode_new(
    name: str,
    paths: dict[str, str],
    store: RowStore,
    size: int,
    channels: int,
    pool: ThreadPoolExecutor,
    interpolation: str = "bilinear",
) -> dict[str, str]:
    """Add the images that the store lacks. Return what is wrong with each broken one."""
    broken: dict[str, str] = {}

    def attempt(digest: str) -> NDArray[np.uint8] | None:
        try:
            return decode(paths[digest], size, channels, interpolation)
        except BrokenImageError as error:
            broken[digest] = str(error)
            return None

    groups = store.missing(paths)
    with progress(f"Decoding {name}", sum(map(len, groups)), "images") as bar:
        for digests in groups:
            decoded = {}
            for digest, pixels in zip(digests, pool.map(attempt, digests), strict=True):
                if pixels is not None:
                    decoded[digest] = pixels
                bar.update()
            if decoded:
                store.add(list(decoded), np.stack(list(decoded.values())))
    return broken
