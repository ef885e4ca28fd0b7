"""Entering a finished run under today's key, and knowing when one of format 1 may be."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from safeshift.data.store import RowStore, checksum
from safeshift.files import key_of, write_json
from safeshift.image_cache import ImageCache
from safeshift.run_folder import FORMAT, Inputs, RunFolder
from safeshift.workflow.artifacts import link
from safeshift.workflow.runs import Run, differences, version_in


@dataclass(frozen=True)
class Earlier:
    """A finished run, beside the one that the study now wants for these targets."""

    stored: RunFolder
    run: Run
    targets: list[Inputs]

    @cached_property
    def record(self) -> dict[str, Any]:
        return self.stored.read_record()

    @cached_property
    def changes(self) -> dict[str, list[str]]:
        return differences(self.record, self.run.record)

    def old_store(self, inputs: Inputs) -> Path:
        return inputs.store.with_name(Path(self.record["spec"]["source"]["store"]).name)

    def predictions(self, target: Inputs, unadapted: bool = False) -> Path:
        path = self.stored.predictions(target, unadapted)
        if self.record["format"] > 1:
            return path
        named = {
            "cohort": target.cohort,
            "store": self.old_store(target),
            "holdout": target.holdout,
        }
        return path.with_name(path.name.replace(target.key, key_of(named)))

    def files(self, other: RunFolder) -> list[tuple[Path, Path]]:
        """All that is compared, and so all that may be kept: each stored file, and its twin."""
        old, kinds = self.stored, ("weights", "curve", "source_predictions")
        pairs = [(getattr(old, kind), getattr(other, kind)) for kind in kinds]
        steps = sorted({int(path.stem) for path in (*old.snapshots, *other.snapshots)})
        pairs += [(old.snapshot(step), other.snapshot(step)) for step in steps]
        for target in filter(lambda target: self.predictions(target).exists(), self.targets):
            pairs += [
                (self.predictions(target, u), other.predictions(target, u)) for u in (True, False)
            ]
        return [pair for pair in pairs if any(path.exists() for path in pair)]

    def keep(self) -> None:
        """The old folder stays, and the new one's record says where it came from."""
        for source, destination in self.files(self.run.folder):
            if source.exists():
                link(source, destination)
        origin = {"run": self.stored.path.name, "code": self.record["code"]}
        record = {"kept_from": origin} | self.record | self.run.record | {"format": FORMAT}
        write_json(self.run.folder.record, record)

    def migrate(self) -> None:
        """Keep a run of format 1 if its code gave today's numbers from today's rows."""
        record, spec = self.record, self.run.spec
        if record["format"] > 1 or set(self.changes) != {"code"}:
            return

        def is_unchanged(inputs: Inputs | None) -> bool:
            return not inputs or has_same_rows(self.old_store(inputs), inputs)

        is_current = version_in(record) == version_in(self.run.record)
        if is_current and is_unchanged(spec.source) and is_unchanged(spec.target):
            replace(self, targets=list(filter(is_unchanged, self.targets))).keep()


@cache
def has_same_rows(old: Path, inputs: Inputs) -> bool:
    """Format 1's shards listed digests without checksums."""
    today = RowStore(inputs.store).checksums()
    wanted = {digest: today.get(digest) for digest in inputs.cohort.read()["digest"]}
    try:
        for listing in old.glob("shard-*.txt"):
            rows = np.load(listing.with_suffix(".npy"), mmap_mode="r")
            for digest, row in zip(listing.read_text().split(), rows, strict=True):
                if digest in wanted and wanted.pop(digest) != checksum(np.ascontiguousarray(row)):
                    return False
    except (OSError, ValueError, EOFError):
        return False
    return not wanted


def has_format_1_features(cache: ImageCache) -> bool:
    listings = cache.folder.glob("features-*/shard-*.txt")
    return not cache.store.folder.exists() and any(b" " not in p.read_bytes() for p in listings)
