"""Training finished runs again to see whether they repeat, and keeping runs whose code changed."""

import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from safeshift.data.object_sets import OBJECT_DOMAINS
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, key_of, write_json
from safeshift.run_folder import RunFolder
from safeshift.specs import Inputs
from safeshift.workflow.artifacts import adopt, link
from safeshift.workflow.cells import Cell
from safeshift.workflow.jobs import JOBS
from safeshift.workflow.runs import Run, differences, in_words
from safeshift.workflow.study import Study, unprepared


@dataclass
class Candidate:
    """A run that the study wants, and the finished run with its settings."""

    run: Run
    stored: RunFolder
    targets: list[Inputs]

    @property
    def changes(self) -> dict[str, list[str]]:
        return differences(self.stored.read_record(), self.run.identity)

    @property
    def is_keepable(self) -> bool:
        return set(self.changes) == {"code"}

    @property
    def kind(self) -> str:
        """Runs of one kind took the same path through the same old code."""
        spec, record = self.run.identity["spec"], self.stored.read_record()
        old = record["code"], Path(record["spec"]["source"]["store"]).name
        return key_of(spec["method"], spec["options"], spec["training"], spec["classes"] > 2, old)

    def stored_predictions(self, target: Inputs, unadapted: bool = False) -> Path:
        """A change to the decoding code renames the cache, and with it the predictions."""
        cache = Path(self.stored.read_record()["spec"]["source"]["store"]).name
        if cache == Path(self.run.spec.source.store).name:
            return self.stored.predictions(target, unadapted)
        store = Path(target.store).with_name(cache).as_posix()
        return self.stored.predictions(Inputs(target.cohort, store, target.holdout), unadapted)

    def files(self, other: RunFolder) -> list[tuple[Path, Path]]:
        """All that is compared, and so all that may be kept: each stored file, and its twin."""
        old = self.stored
        pairs = [
            (getattr(old, n), getattr(other, n)) for n in ("weights", "curve", "source_predictions")
        ]
        steps = sorted({int(path.stem) for path in (*old.snapshots, *other.snapshots)})
        pairs += [(old.snapshot(step), other.snapshot(step)) for step in steps]
        for target in filter(lambda target: self.stored_predictions(target).exists(), self.targets):
            pairs += [
                (self.stored_predictions(target, unadapted), other.predictions(target, unadapted))
                for unadapted in (True, False)
            ]
        return [pair for pair in pairs if any(path.exists() for path in pair)]


@dataclass(frozen=True)
class Outcome:
    same: bool
    words: str


def cells_with_runs(study: Study) -> Iterator[Cell]:
    """Every recipe, for each task and method that has a folder here or among the pulled results."""
    names = [domain.name for domain in study.domains_with_runs()]
    stored = (run for run in study.runs_here_or_pulled() if run.domains <= set(names))
    for problem, source, trained_for, method in dict.fromkeys(
        (run.problem, run.source, run.target, run.method) for run in stored
    ):
        others = [name for name in names if name != source and name not in OBJECT_DOMAINS]
        for target in [trained_for] if trained_for else others:
            for recipe in study.recipes(problem, source, target):
                for seed in study.params.seeds if recipe.method == method else []:
                    yield Cell("", recipe, problem, source, target, seed)


def candidates(study: Study, match: str) -> list[Candidate]:
    domains = study.domains_with_runs()
    study.require_prepared(domains)
    found: dict[str, Candidate] = {}
    for cell in cells_with_runs(study):
        run = study.run(cell)
        source, target = study.domain(cell.source), study.domain(cell.target)
        if match not in run.name or not (source.is_readable and target.is_readable):
            continue
        if run.name not in found:
            if not run.is_finished:
                adopt(run.folder.path)
            if not (stored := run.folder if run.is_finished else study.predecessor(cell)):
                continue
            found[run.name] = Candidate(run, stored, [])
        if (inputs := study.target(cell).inputs) not in found[run.name].targets:
            found[run.name].targets.append(inputs)
    if stale := [domain.name for domain in domains if domain.is_readable and domain.input_jobs]:
        raise unprepared(stale)
    return [candidate for candidate in found.values() if "settings" not in candidate.changes]


def choose(pool: list[Candidate], count: int, seed: int, keeping: bool) -> list[Candidate]:
    """A random sample, spread over the kinds of run. To keep runs, it has one of each kind."""
    kinds = defaultdict(list)
    for candidate in random.Random(seed).sample(pool, len(pool)):
        kinds[candidate.kind].append(candidate)
    in_turn = [c for c in chain.from_iterable(zip_longest(*kinds.values())) if c]
    return in_turn[: max(count, len(kinds)) if keeping else count]


def retrain(candidate: Candidate, gpu_slots: int) -> Outcome:
    record = candidate.stored.read_record()
    JOBS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JOBS, prefix="verify-") as scratch:
        again, request = RunFolder(Path(scratch) / candidate.run.name), Path(scratch) / "job.json"
        write_json(request, candidate.run.request(candidate.targets, into=again.path))
        command = [sys.executable, "-m", "safeshift", "step", "train", str(request)]
        command += [f"--threads={record['hardware']['threads']}", f"--gpu-slots={gpu_slots}"]
        if subprocess.run(command).returncode:
            raise SafeshiftError(f"Training {candidate.run.name} again failed.")
        pairs = candidate.files(again)
        differing = [new for old, new in pairs if not has_same_bytes(old, new)]
        causes = in_words(differences(record, again.read_record()))
        if not differing:
            return Outcome(True, "the same bytes" + (f", despite {causes}" if causes else ""))
        logits = [
            p for p in pairs if p[0].parent.name == "predictions" and all(map(Path.exists, p))
        ]
        gaps = f"{weight_gap(candidate.stored.weights, again.weights)}; {logit_gap(logits)}"
        names = ", ".join(path.relative_to(again.path).as_posix() for path in differing)
        causes = causes or "nothing that is recorded"
        return Outcome(False, f"DIFFERENT: {gaps}. Files: {names}. Changed {causes}")


def has_same_bytes(old: Path, new: Path) -> bool:
    return old.exists() and new.exists() and file_digest(old) == file_digest(new)


def weight_gap(old: Path, new: Path) -> str:
    before, after = load_file(old), load_file(new)
    if {k: v.shape for k, v in before.items()} != {k: v.shape for k, v in after.items()}:
        return "the network has other layers"
    gap = max(np.abs(np.subtract(before[n], after[n], dtype=float)).max(initial=0) for n in before)
    return f"weights by up to {gap:.3g}"


def logit_gap(pairs: list[tuple[Path, Path]]) -> str:
    gaps = [
        pd.read_csv(old, index_col="row") - pd.read_csv(new, index_col="row") for old, new in pairs
    ]
    return f"logits by up to {pd.concat(gaps).abs().max().max():.3g}"


def keep(candidate: Candidate) -> None:
    """Enter a finished run under the present code's key. Its record says where it came from."""
    old, new = candidate.stored, candidate.run.folder
    for source, destination in candidate.files(new):
        if source.exists():
            link(source, destination)
    record = old.read_record()
    origin = record.get("kept_from", {"run": old.path.name, "code": record["code"]})
    write_json(new.record, record | candidate.run.identity | {"kept_from": origin})
