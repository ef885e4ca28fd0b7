"""Finding and removing the runs of one preset that the present settings, data and code outdate."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from filelock import FileLock, Timeout

from safeshift.run_folder import FORMAT, RunFolder
from safeshift.workflow.runs import Stored, differences, in_words, stored_runs
from safeshift.workflow.study import Study


@dataclass(frozen=True)
class Outdated:
    folder: RunFolder
    reason: str
    is_of_earlier_format: bool = False

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.path.rglob("*") if path.is_file())

    def remove(self) -> bool:
        """False if a job is still at work in it."""
        try:
            with FileLock(self.folder.path / ".lock", blocking=False):
                self.folder.record.unlink(missing_ok=True)  # a half-removed run is not finished
                shutil.rmtree(self.folder.path, ignore_errors=True)
        except Timeout:
            return False
        return True


def outdated_runs(study: Study, others: list[Study]) -> Iterator[Outdated]:
    """A seed, finding, method or hospital that is merely not listed now outdates nothing.

    Nor is a run outdated if one of the `others`, the experiments, would ask for it.
    """
    for stored in stored_runs(study.params.preset):
        folder, trials = stored.folder, study.trials_like(stored)
        study.require_prepared(study.domains_of(trials))
        current = list(map(study.run, trials))
        if not current or any(run.folder == folder for run in current):
            continue
        if any(asks_for(other, stored) for other in others):
            continue
        if not folder.record.exists():
            yield Outdated(folder, "unfinished, or only scores")
            continue
        record = folder.read_record()
        reasons = [in_words(differences(record, run.record)) for run in current]
        yield Outdated(folder, min(reasons, key=len), record["format"] < FORMAT)


def asks_for(study: Study, stored: Stored) -> bool:
    """Without its own caches an experiment's keys are unknown, and its settings decide."""
    trials, folder = study.trials_like(stored), stored.folder
    if all(domain.is_prepared for domain in study.domains_of(trials)):
        return any(study.run(trial).folder == folder for trial in trials)
    spec = folder.read_record()["spec"] if folder.record.exists() else {}
    return any(asdict(trial.config).items() <= spec.items() for trial in trials)
