"""How many runs are left, and the time and disk that they will take."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from safeshift.data.images import decode
from safeshift.data.labels import binarize
from safeshift.data.protocols import PROTOCOLS, TRAINED_AS
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, key_of
from safeshift.registry import traits
from safeshift.specs import Design, ModelSettings
from safeshift.workflow import catalog
from safeshift.workflow.cells import Cell
from safeshift.workflow.domains import Domain
from safeshift.workflow.study import Study, sees_target

if TYPE_CHECKING:
    from safeshift.training.timing import Costs, Stopwatch

BYTES_PER_LOGIT = 11  # as text
SCORE_BYTES = 25_000
DECODED_TO_TIME = 8


@dataclass(frozen=True)
class Estimate:
    runs: int
    left: int
    seconds: float
    disk_bytes: float
    machine: str
    jobs_at_once: int
    unread: list[str]  # domains whose runs cannot be recognised until the workflow has read them

    def __str__(self) -> str:
        hours = self.seconds / self.jobs_at_once / 3600
        lines = [
            f"Runs: {self.left:,} left of {self.runs:,}",
            f"Time: about {hours:,.2f} hours on {self.machine}, {self.jobs_at_once} at a time",
            f"Disk: about {self.disk_bytes / 1e9:,.2f} GB more",
        ]
        if self.unread:
            lines.append(
                f"New or changed, so all their runs count as left: {', '.join(self.unread)}"
            )
        return "\n".join(lines)


def estimate(study: Study, clock: "Stopwatch") -> Estimate:
    reports = catalog.listed(study.params)
    cells = list(dict.fromkeys(cell for report in reports for cell in report.cells(study.params)))
    domains = study.domains_of(cells)
    study.require_data(domains)
    runs = {run_key(cell): cell for cell in cells if is_wanted(study, cell)}
    left = [cell for cell in runs.values() if not is_finished(study, cell)]
    timed: dict[tuple[str, int, int, ModelSettings], Costs] = {}
    seconds = disk = 0.0
    for domain in study.domains_of(left):
        more_seconds, more_disk = cache_costs(domain, clock)
        seconds, disk = seconds + more_seconds, disk + more_disk
    for cell in left:
        source, target = study.domain(cell.source), study.domain(cell.target)
        recipe, classes = cell.recipe, len(source.data_set.classes) or 2
        kind = recipe.method, recipe.training.batch_size, classes, source.model
        if kind not in timed:
            design = Design(
                recipe.method, recipe.options, 0, classes, source.model, recipe.training
            )
            timed[kind] = clock.costs(design)
        costs, training = timed[kind], recipe.training
        targets = [target] if sees_target(cell) else [d for d in study.hospitals if d is not source]
        sources, predicted = images_of(source), sum(images_of(d, cell.problem) for d in targets)
        passes = predicted + training.source_holdout * sources
        passes += training.snapshots * (sources + 2 * predicted)
        passes += traits(recipe.method).has_unadapted * (sources + 2 * predicted)
        seconds += costs.fixed_seconds + training.steps * costs.step_seconds
        seconds += passes * costs.image_seconds
        logits = classes * predicted * (BYTES_PER_LOGIT + 4 * training.snapshots)
        disk += costs.weight_bytes + logits + SCORE_BYTES
    unread = [domain.name for domain in domains if not domain.is_prepared]
    return Estimate(len(runs), len(left), seconds, disk, clock.machine, clock.jobs_at_once, unread)


def run_key(cell: Cell) -> str:
    """Equal for the cells that one run serves. The run's own key needs the data to be read."""
    recipe = replace(cell.recipe, unadapted=False)
    task = (
        TRAINED_AS.get(cell.problem, cell.problem),
        cell.source,
        sees_target(cell) and cell.target,
    )
    return key_of(recipe.method, recipe.options, vars(recipe.training), task, cell.seed)


def is_wanted(study: Study, cell: Cell) -> bool:
    return not study.domain(cell.source).is_prepared or study.can_train(cell)


def is_finished(study: Study, cell: Cell) -> bool:
    if not all(study.domain(name).is_prepared for name in (cell.source, cell.target)):
        return False
    return study.run(cell).is_finished


@cache
def images_of(domain: Domain, problem: str = "") -> int:
    if domain.is_prepared:
        part = domain.pin["views"][PROTOCOLS[problem][-1]] if problem in PROTOCOLS else domain.pin
        return part["images"]
    if problem:
        return images_of(domain)
    table = domain.data_set.read()
    table = table if domain.data_set.classes else binarize(table, domain.params.labels)
    return int(table["image"].isin(domain.data_set.image_files).sum())


def cache_costs(domain: Domain, clock: "Stopwatch") -> tuple[float, float]:
    """The seconds and bytes of the pixels and features that are still to be made."""
    if not domain.is_here:
        return 0, 0
    seconds = disk = 0.0
    size, channels = domain.model.image_size, domain.data_set.channels
    if new := max(images_of(domain) - len(domain.pixels.locations()), 0) * (not domain.is_prepared):
        sample, started = (
            list(islice(domain.data_set.image_files.values(), DECODED_TO_TIME)),
            time.perf_counter(),
        )
        for path in sample:
            with suppress(SafeshiftError):
                file_digest(path)
                decode(path, size, channels)
        seconds += new * (time.perf_counter() - started) / len(sample)
        disk += new * size**2 * channels
    if domain.model.frozen and not (
        domain.is_prepared and domain.store.receipt(domain.cohort.key).exists()
    ):
        new = max(images_of(domain) - len(domain.store.locations()), 0)
        width, image_seconds = clock.embedding(domain.model)
        seconds, disk = seconds + new * image_seconds, disk + new * 4 * width
    return seconds, disk
