"""A cache on disk with one row, of pixels or features, for each distinct image.

Rows are found by the digest of the image's file and written in shards that never change. So an
interrupted job loses one shard at most, and new images cost only their own rows. Every row has a
checksum, and a damaged shard is removed so that it is computed again.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safeshift.errors import SafeshiftError
from safeshift.files import atomic, key_of, write_text

SHARD_ROWS = 2048

Indices = NDArray[np.int64]


class DamagedCacheError(SafeshiftError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"The cache {folder} was damaged. Run again, and it is computed anew.")


class Shard:
    """`path` holds the rows, and `listing` the digest and checksum of each."""

    def __init__(self, path: Path) -> None:
        self.path = path.with_suffix(".npy")
        self.listing, self.seal = path.with_suffix(".txt"), path.with_suffix(".seal")

    @cached_property
    def checksums(self) -> dict[str, str]:
        """Empty if the listing is damaged."""
        with suppress(OSError, ValueError):
            if self.path.stem == f"shard-{key_of(text := self.listing.read_text())}":
                return dict(line.split() for line in text.splitlines())
        return {}

    @cached_property
    def layout(self) -> tuple[tuple[int, ...], np.dtype[Any], int, list[str]]:
        """A row's shape and type, where the first begins, and the checksums in order."""
        mapped = np.load(self.path, mmap_mode="r")
        return mapped.shape[1:], mapped.dtype, mapped.offset, list(self.checksums.values())

    def read(self, wanted: Iterable[tuple[int, NDArray[Any]]]) -> None:
        """Fill each array with its row. No file stays open: a study may have hundreds."""
        *_, offset, checksums = self.layout
        with open(self.path, "rb", buffering=0) as file:
            for row, values in wanted:
                file.seek(offset + row * values.nbytes)
                is_whole = file.readinto(values.data) == values.nbytes
                if not is_whole or checksum(values) != checksums[row]:
                    raise ValueError("a row is damaged")

    def is_sound(self) -> bool:
        try:
            shape, dtype, *_ = self.layout
            self.read(enumerate([np.empty(shape, dtype)] * len(self.checksums)))
        except Exception:  # a damaged header fails in many ways
            return False
        return bool(self.checksums)

    def stamp(self) -> str:
        return str([(s.st_size, s.st_mtime_ns) for s in map(Path.stat, (self.path, self.listing))])

    def is_sealed(self) -> bool:
        """Whether nothing has written to it since it was last found sound."""
        with suppress(OSError, ValueError):
            return self.seal.read_text() == self.stamp()
        return False

    def discard(self) -> None:
        for path in (*self.path.parent.glob("complete-*"), self.listing, self.path, self.seal):
            path.unlink(missing_ok=True)


Locations = dict[str, tuple[Shard, int]]


def checksum(row: NDArray[Any]) -> str:
    return f"{zlib.crc32(row.data, zlib.crc32(f'{row.dtype.char}{row.shape}'.encode())):x}"


class RowStore:
    def __init__(self, folder: Path, *also_read: Path) -> None:
        self.folder, self.folders = folder, (folder, *also_read)

    def shards(self) -> list[Shard]:
        # Not the rows' file alone, which another process may be about to list.
        files = [
            path
            for at in self.folders
            for end in ("txt", "seal")
            for path in at.glob(f"shard-*.{end}")
        ]
        return [Shard(path) for path in sorted({path.with_suffix("") for path in files})]

    def locations(self) -> Locations:
        return {d: (shard, row) for shard in self.shards() for row, d in enumerate(shard.checksums)}

    def checksums(self) -> dict[str, str]:
        return {
            digest: found for shard in self.shards() for digest, found in shard.checksums.items()
        }

    def discard_damaged(self, wanted: Collection[str] = frozenset()) -> None:
        """Read through the shards that were written to, and those with a wanted row."""
        for shard in self.shards():
            if shard.is_sealed() and not (wanted and any(d in wanted for d in shard.checksums)):
                continue
            if not shard.is_sound():
                shard.discard()
            elif not shard.is_sealed():
                write_text(shard.seal, shard.stamp())

    def missing(self, digests: Iterable[str]) -> list[list[str]]:
        """The digests that have no row yet, in groups that each make a shard."""
        stored = self.locations()
        wanted = [digest for digest in dict.fromkeys(digests) if digest not in stored]
        return [wanted[start : start + SHARD_ROWS] for start in range(0, len(wanted), SHARD_ROWS)]

    def add(self, digests: Sequence[str], rows: NDArray[Any]) -> Shard:
        rows = np.ascontiguousarray(rows)
        text = "".join(f"{d} {checksum(row)}\n" for d, row in zip(digests, rows, strict=True))
        shard = Shard(self.folder / f"shard-{key_of(text)}")
        with atomic(shard.path) as temporary:
            np.save(temporary, rows, allow_pickle=False)
        write_text(shard.listing, text)
        write_text(shard.seal, shard.stamp())
        return shard

    def receipt(self, cohort: str) -> Path:
        """The file that says that every image of a cohort has its row."""
        return self.folder / f"complete-{cohort}"

    def is_complete(self, cohort: str) -> bool:
        self.discard_damaged()
        return self.receipt(cohort).exists()

    def open(self, digests: Sequence[str], locations: Locations | None = None) -> "StoredRows":
        """Pass `locations` to open many groups without reading every listing for each."""
        stored = locations or self.locations()
        if any(digest not in stored for digest in digests):
            for receipt in self.folder.glob("complete-*"):
                receipt.unlink(missing_ok=True)
            raise DamagedCacheError(self.folder)
        places = [stored[digest] for digest in digests]
        with noticing_damage(first := places[0][0]):
            return StoredRows(places, *first.layout[:2])


@dataclass(frozen=True)
class StoredRows:
    """Some images' rows, indexed as an array is. Only the rows asked for are read from disk."""

    places: list[tuple[Shard, int]]
    row_shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.row_shape

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, indices: Indices) -> NDArray[Any]:
        rows = np.empty((len(indices), *self.row_shape), self.dtype)
        by_shard = defaultdict(list)
        for index, values in zip(indices.tolist(), rows, strict=True):
            shard, row = self.places[index]
            by_shard[shard].append((row, values))
        for shard, wanted in by_shard.items():
            with noticing_damage(shard):
                shard.read(wanted)
        return rows


Rows = StoredRows | NDArray[Any]


def take(rows: Rows, indices: Indices) -> Rows:
    """Without reading any from disk."""
    if isinstance(rows, StoredRows):
        return replace(rows, places=[rows.places[index] for index in indices.tolist()])
    return rows[indices]


@contextmanager
def noticing_damage(shard: Shard) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, EOFError, ValueError) as error:
        shard.discard()
        raise DamagedCacheError(shard.path.parent) from error
