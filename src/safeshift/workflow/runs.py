"""A run's key and folder, and how it differs from the runs that were made before it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safeshift.files import as_json, key_of
from safeshift.progress import first_few
from safeshift.registry import run_code, run_version
from safeshift.run_folder import Inputs, RunFolder, RunSpec
from safeshift.workflow.jobs import RESULTS
from safeshift.workflow.requests import OneRun

NAMED_AT_MOST = 3


@dataclass(frozen=True, eq=False)
class Run:
    preset: str
    problem: str
    spec: RunSpec

    @cached_property
    def provenance(self) -> dict[str, Any]:
        code, version = run_code(self.spec.method), run_version(self.spec.method)
        return {"preset": self.preset, "finding": self.problem, "version": version, "code": code}

    @cached_property
    def name(self) -> str:
        """It ends in a hash of all that decides the result."""
        spec, key = self.spec, key_of(self.spec.wherever_stored(), self.provenance["version"])
        task = "-".join(side.cohort.domain for side in (spec.source, spec.target) if side)
        return f"{self.preset}/{self.problem}/{task}/{spec.method}/seed{spec.seed}-{key}"

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(RESULTS / self.name)

    @property
    def is_finished(self) -> bool:
        return self.folder.record.exists()

    @cached_property
    def record(self) -> dict[str, Any]:
        """As far as it is known before training."""
        return {"spec": json.loads(json.dumps(self.spec, default=as_json)), **self.provenance}

    def request(self, targets: list[Inputs], into: RunFolder | None = None) -> OneRun:
        return OneRun(self.spec, into or self.folder, targets, self.provenance)

    def siblings(self) -> list[RunFolder]:
        """Other finished runs of this method, task and seed."""
        records = sorted(self.folder.path.parent.glob(f"seed{self.spec.seed}-*/run.json"))
        return [RunFolder(path.parent) for path in records if path != self.folder.record]


@dataclass(frozen=True)
class Stored:
    """A run's folder, with what its path says. The inverse of `Run.name`."""

    folder: RunFolder
    problem: str
    source: str
    target: str | None  # None if it serves every target
    method: str
    seed: int


def stored_runs(preset: str, root: Path = Path()) -> Iterator[Stored]:
    for path in sorted((root / RESULTS / preset).glob("*/*/*/seed*-*")):
        problem, task, method, name = path.parts[-4:]
        source, _, target = task.partition("-")
        seed = name.removeprefix("seed").partition("-")[0]
        if seed.isdecimal():
            yield Stored(RunFolder(path), problem, source, target or None, method, int(seed))


def differences(old: dict[str, Any], new: dict[str, Any]) -> dict[str, list[str]]:
    """What differs between two records, in words, under `settings`, `data`, `code` and so on."""
    found: dict[str, dict[str, None]] = {}
    before, after = flattened(old), flattened(new)
    for key in sorted(before.keys() | after.keys()):
        if key[0] not in new or before.get(key) == after.get(key):
            continue
        change = f"{key[-1]} {before.get(key)} -> {after.get(key)}"
        match key:
            case ("code", module) if version_in(old) != version_in(new):
                kind, words = "code", module.replace(".", "/") + ".py"
            case ("spec", "source" | "target", "pixels") if key not in before:  # of format 1
                kind, words = "code", "the code that decodes and embeds images"
            case ("spec", _, "store") | ("spec", "model" | "backbone_sha256", *_) if (
                key[-1] == "store" or key not in before
            ):
                continue
            case ("spec", "class_names" | "disturbed"):  # they follow from the model and the data
                continue
            case ("spec", "source_labels" | "related_labels", *_):
                kind, words = "data", "the source's labels"
            case ("spec", side, "cohort" | "pixels", *_):
                kind, words = "data", f"the {side}'s images"
            case ("spec", "backbone_sha256"):
                kind, words = "data", "the backbone's pretrained weights"
            case ("spec", *_):
                kind, words = "settings", change
            case (("versions" | "hardware") as kind, _):
                words = change
            case _:
                continue
        found.setdefault(kind, {})[words] = None
    return {kind: list(items) for kind, items in found.items()}


def version_in(record: dict[str, Any]) -> str:
    """The lock began with the hashes of format 1's code as its versions."""
    return record.get("version") or key_of(record["code"])


def in_words(found: dict[str, list[str]]) -> str:
    return "; ".join(f"{kind}: {first_few(items, NAMED_AT_MOST)}" for kind, items in found.items())


def flattened(value: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    if not isinstance(value, dict):
        return {path: value}
    return {k: v for key, item in value.items() for k, v in flattened(item, (*path, key)).items()}
