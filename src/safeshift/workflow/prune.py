"""Finding and removing the runs of one preset that the present settings, data and code outdate."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from filelock import FileLock, Timeout

from safeshift.run_folder import RunFolder
from safeshift.workflow.cells import Cell
from safeshift.workflow.runs import differences, in_words, stored_runs
from safeshift.workflow.study import Study


@dataclass(frozen=True)
class Outdated:
    folder: RunFolder
    reason: str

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


def outdated_runs(study: Study) -> Iterator[Outdated]:
    """A seed, finding, method or hospital that is merely not listed now outdates nothing."""
    known = study.domains_with_runs()
    study.require_prepared(known)
    names = {domain.name for domain in known}
    for stored in stored_runs(study.params.preset):
        if not stored.domains <= names:
            continue
        folder = stored.folder
        task = stored.problem, stored.source, stored.target or stored.source
        recipes = [recipe for recipe in study.recipes(*task) if recipe.method == stored.method]
        current = [study.run(Cell(stored.method, r, *task, stored.seed)) for r in recipes]
        if not current or any(run.folder == folder for run in current):
            continue
        reason = "unfinished, or only scores"
        if folder.record.exists():
            changes = [in_words(differences(folder.read_record(), run.identity)) for run in current]
            reason = min(changes, key=len)
        yield Outdated(folder, reason)
