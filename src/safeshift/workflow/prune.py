"""Finding and removing the runs of one preset that the present settings, data and code outdate."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from filelock import FileLock, Timeout

from safeshift.run_folder import RunFolder
from safeshift.specs import RunSpec
from safeshift.workflow.cells import Cell
from safeshift.workflow.params import Recipe
from safeshift.workflow.runs import Stored, differences, in_words, stored_runs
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


def outdated_runs(study: Study, others: list[Study]) -> Iterator[Outdated]:
    """A seed, finding, method or hospital that is merely not listed now outdates nothing.

    Nor is a run outdated if one of the `others`, the experiments, would ask for it.
    """
    known = study.domains_with_runs()
    study.require_prepared(known)
    names = {domain.name for domain in known}
    for stored in stored_runs(study.params.preset):
        if not stored.domains <= names:
            continue
        folder, current = stored.folder, list(map(study.run, cells_like(stored, study)))
        if not current or any(run.folder == folder for run in current):
            continue
        if any(asks_for(other, stored) for other in others):
            continue
        reason = "unfinished, or only scores"
        if folder.record.exists():
            changes = [in_words(differences(folder.read_record(), run.identity)) for run in current]
            reason = min(changes, key=len)
        yield Outdated(folder, reason)


def cells_like(stored: Stored, study: Study) -> list[Cell]:
    task = stored.problem, stored.source, stored.target or stored.source
    recipes = [recipe for recipe in study.recipes(*task) if recipe.method == stored.method]
    return [Cell(stored.method, recipe, *task, stored.seed) for recipe in recipes]


def asks_for(study: Study, stored: Stored) -> bool:
    """Without its own caches an experiment's keys are unknown, and its settings decide."""
    cells, folder = cells_like(stored, study), stored.folder
    if all(study.domain(name).is_prepared for name in stored.domains):
        return any(study.run(cell).folder == folder for cell in cells)
    if not folder.record.exists():
        return False
    spec = RunSpec.from_json(folder.read_record()["spec"])
    recipe = Recipe(spec.method, spec.options, spec.training)
    return spec.model == study.domain(stored.source).model and any(
        c.recipe == recipe for c in cells
    )
