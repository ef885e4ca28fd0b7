"""How many runs are left, and the time and disk that they will take."""

import time
from contextlib import suppress
from functools import cache
from itertools import islice

from safeshift.data.images import decode
from safeshift.data.labels import binarize
from safeshift.data.protocols import protocol_of
from safeshift.data.row_keys import copies_per_image
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, key_of
from safeshift.workflow import catalog
from safeshift.workflow.benchmarks import Trial
from safeshift.workflow.domains import DomainFiles
from safeshift.workflow.study import Study, sees_target
from safeshift.workflow.timing import Stopwatch

BYTES_PER_LOGIT = 11  # as text
SCORE_BYTES = 25_000
DECODED_TO_TIME = 8


def estimate(study: Study) -> str:
    trials = [
        trial for report in catalog.listed(study.params) for trial in study.trials(report.name)
    ]
    study.require_data(domains := study.domains_of(trials))
    unread = [domain.name for domain in domains if not domain.is_prepared]
    runs: dict[str, dict[tuple[str, str], Trial]] = {}  # with what each one predicts
    finished = set()
    for trial in trials:
        is_read = not {trial.source, trial.target} & set(unread)
        if not is_read or study.is_defined(trial):
            runs.setdefault(key := run_key(trial), {})[trial.problem, trial.target] = trial
            finished |= {key} if is_read and study.run(trial).is_finished else set()
    left = [list(served.values()) for key, served in runs.items() if key not in finished]
    clock = Stopwatch(study.params.active.resources.threads)
    costs = [cache_costs(d, clock) for d in study.domains_of(t for served in left for t in served)]
    costs += [run_costs(served, study, clock) for served in left]
    hours = sum(seconds for seconds, _ in costs) / clock.jobs_at_once / 3600
    return (
        f"Runs: {len(left):,} left of {len(runs):,}\n"
        f"Time: about {hours:,.2f} hours on {clock.machine}, {clock.jobs_at_once} at a time\n"
        f"Disk: about {sum(disk for _, disk in costs) / 1e9:,.2f} GB more"
        + f"\nNew or changed, so all their runs count as left: {', '.join(unread)}"
        * bool(unread)
    )


def run_key(trial: Trial) -> str:
    """Equal for the trials that one run serves. The run's own key needs the data to be read."""
    problem = protocol_of(trial.problem).trained_as
    return key_of(trial.config, problem, trial.source, sees_target(trial) and trial.target)


def run_costs(trials: list[Trial], study: Study, clock: Stopwatch) -> tuple[float, float]:
    """The seconds and bytes of the run that serves these trials."""
    source, training = study.sides(trials[0])[0], trials[0].config.training
    classes, sources = len(source.data_set.classes) or 2, images_of(source)
    costs = clock.costs(trials[0].config, classes)
    predicted = sum(images_of(study.sides(t)[1], protocol_of(t.problem).scored) for t in trials)
    passes = predicted + training.source_holdout * sources
    passes += (training.snapshots or costs.whole_passes) * (sources + 2 * predicted)
    seconds = clock.start_seconds / source.params.active.resources.runs_per_job
    seconds += (
        costs.fixed_seconds + training.steps * costs.step_seconds + passes * costs.image_seconds
    )
    logits = classes * predicted * (BYTES_PER_LOGIT + 4 * training.snapshots)
    return seconds, costs.weight_bytes + logits + SCORE_BYTES


@cache
def images_of(domain: DomainFiles, split: str = "") -> int:
    if domain.is_prepared:
        return domain.fingerprint.splits.get(split, domain.fingerprint).images
    if split:
        return images_of(domain)
    table = domain.data_set.read()
    table = table if domain.data_set.classes else binarize(table, domain.params.labels)
    return int(table["image"].isin(domain.data_set.image_files).sum())


def cache_costs(domain: DomainFiles, clock: Stopwatch) -> tuple[float, float]:
    """The seconds and bytes of the pixels and features that are still to be made."""
    seconds = disk = 0.0
    images, size = images_of(domain) * domain.is_here, domain.model.image_size
    if (new := images - len(domain.cache.pixels.locations())) > 0 and not domain.is_prepared:
        sample = list(islice(domain.data_set.image_files.values(), DECODED_TO_TIME))
        started = time.perf_counter()
        for path in sample:
            with suppress(SafeshiftError):
                file_digest(path)
                decode(path, size, domain.data_set.channels)
        seconds += new * (time.perf_counter() - started) / len(sample)
        disk += new * size**2 * domain.data_set.channels
    if images and domain.model.views and domain.data_set.classes:
        images += round(images * copies_per_image(images))
    if domain.model.is_embedded and (new := images - len(domain.cache.store.locations())) > 0:
        row, image_seconds = clock.embedding(domain.model)
        seconds, disk = seconds + new * image_seconds, disk + new * row.nbytes
    return seconds, disk
