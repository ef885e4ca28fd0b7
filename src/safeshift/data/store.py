"""A memory-mapped cache with one row, of pixels or features, for each distinct image.

Rows are found by the digest of the image's file and written in shards that never change. So an
interrupted job loses one shard at most, and new images cost only their own rows.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safeshift.errors import SafeshiftError
from safeshift.files import atomic, key_of, write_text

SHARD_ROWS = 2048

Locations = dict[str, tuple[Path, int]]


class RowStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def locations(self) -> Locations:
        locations = {}
        for listing in sorted(self.folder.glob("shard-*.txt")):
            shard = listing.with_suffix(".npy")
            if shard.exists():
                for row, digest in enumerate(listing.read_text().split()):
                    locations[digest] = (shard, row)
        return locations

    def missing(self, digests: Iterable[str]) -> list[list[str]]:
        """The digests that have no row yet, in groups that each make a shard."""
        stored = self.locations()
        wanted = [digest for digest in dict.fromkeys(digests) if digest not in stored]
        return [wanted[start : start + SHARD_ROWS] for start in range(0, len(wanted), SHARD_ROWS)]

    def add(self, digests: Sequence[str], rows: NDArray[Any]) -> None:
        shard = self.folder / f"shard-{key_of(list(digests))}.npy"
        with atomic(shard) as temporary:
            np.save(temporary, rows, allow_pickle=False)
        write_text(shard.with_suffix(".txt"), "\n".join(digests))

    def receipt(self, cohort: str) -> Path:
        """The file that says that every image of a cohort has its row."""
        return self.folder / f"complete-{cohort}"

    def open(self, digests: Sequence[str], locations: Locations | None = None) -> "Rows":
        """Pass `locations` to open many groups without reading every listing for each."""
        stored = locations or self.locations()
        if absent := sum(digest not in stored for digest in digests):
            raise SafeshiftError(
                f"The cache {self.folder} lacks {absent} images. Delete that folder and run again."
            )
        wanted = [stored[digest] for digest in digests]
        paths = dict.fromkeys(path for path, _ in wanted)
        shards = {path: np.asarray(np.load(path, mmap_mode="r")) for path in paths}
        return Rows([shards[path][row] for path, row in wanted])


class Rows:
    """Some images' rows, in a given order. Only the rows asked for are read from disk."""

    def __init__(self, rows: list[NDArray[Any]]) -> None:
        self.rows = rows

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.rows[0].shape

    @property
    def nbytes(self) -> int:
        return len(self) * self.rows[0].nbytes

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        return np.stack([self.rows[index] for index in indices.tolist()])
