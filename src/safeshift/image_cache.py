"""From image files to a domain: each file is hashed, decoded and embedded once."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from safeshift.code import code_of
from safeshift.data.bulk import add_pixels, decoders, digests_of, in_parts
from safeshift.data.sets.base import file_stamp
from safeshift.data.store import RowStore
from safeshift.files import key_of, read_cached_json, write_json
from safeshift.lock import FEATURES, version_of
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
        self, name: str, paths: Sequence[str], cores: int, known: RowStore | None = None
    ) -> tuple[list[str], dict[str, str]]:
        """Decode what is new. Return each file's digest, and what is wrong with each broken one.

        An image with a row in `known` counts as decoded.
        """
        digests = self.hash_files(name, paths, cores)
        files = dict(zip(digests, paths, strict=True))
        (known or self.pixels).discard_damaged(files if known else ())
        return digests, self.decode(name, files, known or self.pixels, cores)

    def decode(
        self, name: str, files: dict[str, str], unless_in: RowStore, cores: int
    ) -> dict[str, str]:
        wanted = [(digest, files[digest]) for group in unless_in.missing(files) for digest in group]
        view = self.model.image_size, self.channels, self.interpolation
        work, pool = partial(add_pixels, self.pixels, *view), decoders(len(wanted), cores)
        parts = in_parts(f"Decoding {name}", work, wanted, pool)
        return {digest: why for faults in parts for digest, why in faults.items()}

    def hash_files(self, name: str, paths: Sequence[str], cores: int) -> list[str]:
        """Only files that are new, or were written to since last time, are read."""
        memo_path = (self.scratch or self.folder) / "digests.json"
        memo: dict[str, str] = read_cached_json(memo_path) or {}
        stamps = [f"{os.path.abspath(path)} {file_stamp(path)}" for path in paths]
        unread = {
            stamp: path for stamp, path in zip(stamps, paths, strict=True) if stamp not in memo
        }
        pool = ThreadPoolExecutor(cores)  # hashlib releases the GIL
        parts = in_parts(f"Hashing {name}", digests_of, list(unread.values()), pool)
        try:
            memo.update(zip(unread, chain.from_iterable(parts), strict=True))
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
