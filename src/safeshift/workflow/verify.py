"""Training finished runs again to see whether they repeat."""

import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, key_of
from safeshift.run_folder import RunFolder
from safeshift.workflow.artifacts import ARTIFACTS, adopt
from safeshift.workflow.jobs import JOBS, write_request
from safeshift.workflow.migrations import Earlier
from safeshift.workflow.requests import Train
from safeshift.workflow.runs import Run, differences, in_words, stored_runs, version_in
from safeshift.workflow.study import Study


def candidates(study: Study, match: str) -> list[Earlier]:
    """Each run that the study wants, with the finished one that has its settings."""
    found: dict[Run, Earlier] = {}
    preset = study.params.preset
    for stored in (*stored_runs(preset), *stored_runs(preset, ARTIFACTS)):
        trials = study.trials_like(stored)
        study.require_prepared(study.domains_of(trials), to_train=True)
        for trial in trials:
            run, (target, _) = study.run(trial), study.scored(trial)
            if match not in run.name or not all(side.is_readable for side in study.sides(trial)):
                continue
            if not run.is_finished:
                adopt(run.folder.path)
            if run not in found and (
                old := run.folder if run.is_finished else study.predecessor(trial)
            ):
                found[run] = Earlier(old, run, [])
            if run in found and target not in found[run].targets:
                found[run].targets.append(target)
    return [earlier for earlier in found.values() if "settings" not in earlier.changes]


def kind_of(earlier: Earlier) -> str:
    """Runs of one kind took the same path through the same old code.

    Format 1 has no hash of the pixels, so there each task speaks only for itself.
    """
    spec, record = earlier.run.spec, earlier.record
    task = record["format"] == 1 and earlier.stored.path.parts[-3]
    return key_of(
        spec.method, spec.options, spec.training, spec.classes > 2, version_in(record), task
    )


def choose(pool: list[Earlier], count: int, seed: int, keeping: bool) -> list[Earlier]:
    """A random sample, spread over the kinds of run. To keep runs, it has one of each kind."""
    kinds = defaultdict(list)
    for earlier in random.Random(seed).sample(pool, len(pool)):
        kinds[kind_of(earlier)].append(earlier)
    in_turn = [earlier for earlier in chain.from_iterable(zip_longest(*kinds.values())) if earlier]
    return in_turn[: max(count, len(kinds)) if keeping else count]


def retrain(earlier: Earlier, gpu_slots: int) -> tuple[bool, str]:
    """Whether it came out the same, and how it came out."""
    run, record = earlier.run, earlier.record
    JOBS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JOBS, prefix="verify-") as scratch:
        again, request = RunFolder(Path(scratch) / run.name), Path(scratch) / "job.json"
        write_request(request, Train(run.provenance["code"], [run.request(earlier.targets, again)]))
        command = [sys.executable, "-m", "safeshift", "step", "train", str(request)]
        command += [f"--threads={record['hardware']['threads']}", f"--gpu-slots={gpu_slots}"]
        if subprocess.run(command).returncode:
            raise SafeshiftError(f"Training {run.name} again failed.")
        pairs, causes = earlier.files(again), in_words(differences(record, again.read_record()))
        if not (differing := [new for old, new in pairs if not has_same_bytes(old, new)]):
            return True, "the same bytes" + f", despite {causes}" * bool(causes)
        gaps = f"{weight_gap(earlier.stored.weights, again.weights)}; {logit_gap(pairs)}"
        names = ", ".join(path.relative_to(again.path).as_posix() for path in differing)
        causes = causes or "nothing that is recorded"
        return False, f"DIFFERENT: {gaps}. Files: {names}. Changed {causes}"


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
        pd.read_csv(old, index_col="row") - pd.read_csv(new, index_col="row")
        for old, new in pairs
        if old.parent.name == "predictions" and old.exists() and new.exists()
    ]
    return f"logits by up to {pd.concat(gaps).abs().max().max():.3g}"
