"""A run's key and folder, and how it differs from the runs that were made before it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from safeshift.data.findings import FINDINGS
from safeshift.data.protocols import PROTOCOLS
from safeshift.files import key_of
from safeshift.registry import run_code
from safeshift.run_folder import RunFolder
from safeshift.specs import Inputs, RunSpec
from safeshift.workflow.jobs import RESULTS

NETWORK = [("model",), ("backbone_sha256",)]


@dataclass(frozen=True)
class Run:
    preset: str
    problem: str
    spec: RunSpec
    identity: dict[str, Any]  # all that decides the result: the spec and the code
    name: str

    @classmethod
    def of(cls, preset: str, problem: str, spec: RunSpec) -> "Run":
        as_stored = asdict(spec) | {"related_labels": list(map(asdict, spec.related_labels))}
        identity = {"spec": as_stored, "code": run_code(spec.method)}
        task = "-".join(side.cohort.domain for side in (spec.source, spec.target) if side)
        name = f"{preset}/{problem}/{task}/{spec.method}/seed{spec.seed}-{key_of(identity)}"
        return cls(preset, problem, spec, identity, name)

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(RESULTS / self.name)

    @property
    def is_finished(self) -> bool:
        return self.folder.record.exists()

    def request(self, targets: list[Inputs], into: Path | None = None) -> dict[str, Any]:
        """What `safeshift step train` needs."""
        return {
            **self.identity,
            "preset": self.preset,
            "finding": self.problem,
            "run": str(into or self.folder.path),
            "predict_on": [asdict(target) for target in targets],
        }

    def siblings(self) -> list[RunFolder]:
        """Other finished runs of this method, task and seed."""
        folders = sorted(self.folder.path.parent.glob(f"seed{self.spec.seed}-*"))
        others = [RunFolder(path) for path in folders if path != self.folder.path]
        return [other for other in others if other.record.exists()]


@dataclass(frozen=True)
class Stored:
    """A run's folder, with what its path says. The inverse of `Run.of`."""

    folder: RunFolder
    problem: str
    source: str
    target: str | None  # None if it serves every target
    method: str
    seed: int

    @property
    def domains(self) -> set[str]:
        return {self.source, self.target or self.source}


def stored_runs(preset: str, root: Path = Path()) -> Iterator[Stored]:
    for path in sorted((root / RESULTS / preset).glob("*/*/*/seed*-*")):
        problem, task, method, name = path.parts[-4:]
        source, _, target = task.partition("-")
        seed = name.removeprefix("seed").partition("-")[0]
        if problem in (*FINDINGS, *PROTOCOLS) and seed.isdecimal():
            yield Stored(RunFolder(path), problem, source, target or None, method, int(seed))


def differences(old: dict[str, Any], new: dict[str, Any]) -> dict[str, list[str]]:
    """What differs between two records, in words, under `settings`, `data`, `code` and so on."""
    found: dict[str, list[str]] = {}
    before, after = flattened(old), flattened(new)
    for key in sorted(before.keys() | after.keys()):
        if key[0] not in new or before.get(key) == after.get(key):
            continue
        change = f"{before.get(key)} -> {after.get(key)}"
        match key:
            case ("code", module):
                kind, words = "code", module.replace(".", "/") + ".py"
            case ("spec", "source_labels" | "related_labels", *_):
                kind, words = "data", "the source's labels"
            case ("spec", side, "cohort", *_):
                kind, words = "data", f"the {side}'s images"
            case ("spec", "backbone_sha256" | "model", *_) if key not in before:
                continue  # format 1 began without these fields
            case ("spec", "backbone_sha256"):
                kind, words = "data", "the backbone's pretrained weights"
            case ("spec", _, "store"):
                if any(before[k] != after.get(k) for k in before if k[1:2] in NETWORK):
                    continue  # that already explains the new cache
                kind, words = "code", "the code that decodes or embeds images"
            case ("spec", *_, setting):
                kind, words = "settings", f"{setting} {change}"
            case (("versions" | "hardware") as kind, name):
                words = f"{name} {change}"
            case _:
                continue
        if words not in found.setdefault(kind, []):
            found[kind].append(words)
    return found


def in_words(found: dict[str, list[str]]) -> str:
    return "; ".join(f"{kind}: {', '.join(items)}" for kind, items in found.items())


def flattened(value: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    if not isinstance(value, dict):
        return {path: value}
    return {k: v for key, item in value.items() for k, v in flattened(item, (*path, key)).items()}
