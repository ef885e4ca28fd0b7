"""From image files to a domain: each file is hashed, decoded and embedded once."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from safeshift.code import code_of
from safeshift.data.images import BrokenImageError, decode
from safeshift.data.sets.base import file_stamp
from safeshift.data.store import RowStore
from safeshift.files import file_digest, key_of, read_cached_json, write_json
from safeshift.lock import FEATURES, version_of
from safeshift.progress import counted, progress
from safeshift.specs import ModelSettings

if TYPE_CHECKING:
    from safeshift.models.backbones import Backbone

NAMED_AT_MOST = 20


@dataclass(frozen=True)
class ImageCache:
    """Its stores are named after all that decides their rows."""

    folder: Path
    model: ModelSettings
    channels: int
    interpolation: str
    backbone_sha256: str | None
    scratch: Path | None = None  # with it, neither pixels nor paths outlast the command
    fuller_sha256: str | None = None  # of backbones with these views and more, whose rows serve too

    @property
    def pixels(self) -> RowStore:
        view = self.model.image_size, self.channels, self.interpolation
        key = key_of(*view, code_of("safeshift.data.images"))
        return RowStore((self.scratch or self.folder) / f"pixels-{key}")

    @property
    def store(self) -> RowStore:
        """What a method reads: features or activations, or else the pixels."""
        if not self.model.is_embedded:
            return self.pixels
        fuller = [self.features_folder(self.fuller_sha256)] if self.fuller_sha256 else []
        return RowStore(self.features_folder(self.backbone_sha256), *fuller)

    def features_folder(self, sha256: str | None) -> Path:
        model = self.model
        network = model.backbone, sha256, model.crop, model.feature_precision
        version = version_of(FEATURES, code_of("safeshift.models.embed"))
        kind = [model.beside] * model.views + ["tail"] * model.tail
        return self.folder / f"features-{key_of(self.pixels.folder.name, network, version, *kind)}"

    def add(
        self, name: str, paths: Sequence[str], threads: int
    ) -> tuple[list[str], dict[str, str]]:
        """Decode what is new. Return each file's digest, and what is wrong with each broken one."""
        with ThreadPoolExecutor(threads) as pool:  # hashlib and Pillow release the GIL
            digests = self.hash_files(name, paths, pool)
        files = dict(zip(digests, paths, strict=True))
        lasting = self.store if self.scratch else self.pixels
        lasting.discard_damaged(files if self.scratch else ())
        return digests, self.decode(name, files, lasting, threads)

    def decode(
        self, name: str, files: dict[str, str], unless_in: RowStore, threads: int
    ) -> dict[str, str]:
        groups, faults = unless_in.missing(files), {}

        def attempt(digest: str) -> NDArray[np.uint8] | None:
            try:
                size = self.model.image_size
                return decode(files[digest], size, self.channels, self.interpolation)
            except BrokenImageError as error:
                faults[digest] = str(error).removeprefix(f"{files[digest]}: ")
                return None

        with (
            ThreadPoolExecutor(threads) as pool,
            progress(f"Decoding {name}", sum(map(len, groups)), "images") as bar,
        ):
            for group in groups:
                decoded: dict[str, NDArray[np.uint8]] = {}
                for digest, picture in zip(group, pool.map(attempt, group), strict=True):
                    if picture is not None:
                        decoded[digest] = picture
                    bar.update()
                if decoded:
                    self.pixels.add(list(decoded), np.stack(list(decoded.values())))
        return faults

    def hash_files(self, name: str, paths: Sequence[str], pool: ThreadPoolExecutor) -> list[str]:
        """Only files that are new, or were written to since last time, are read."""
        memo_path = (self.scratch or self.folder) / "digests.json"
        memo: dict[str, str] = read_cached_json(memo_path) or {}
        stamps = [f"{os.path.abspath(path)} {file_stamp(path)}" for path in paths]
        unread = {
            stamp: path for stamp, path in zip(stamps, paths, strict=True) if stamp not in memo
        }
        digests = counted(pool.map(file_digest, unread.values()), f"Hashing {name}", len(unread))
        try:
            memo.update(zip(unread, digests, strict=True))
        finally:
            write_json(memo_path, memo)
        return [memo[stamp] for stamp in stamps]

    def embed(self, name: str, digests: Iterable[str], backbone: "Backbone") -> None:
        from safeshift.models.embed import add_features

        add_features(name, digests, self.pixels, self.store, backbone, self.model)


def named(reasons: Mapping[str, str]) -> str:
    lines = [f"  {name}: {why}" for name, why in list(reasons.items())[:NAMED_AT_MOST]]
    more = len(reasons) - len(lines)
    return "\n".join(lines + [f"  and {more:,} more"] * bool(more))
