"""Filling `artifacts/` with what may leave this machine, for DVC to version and push."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from safeshift.data.row_keys import NAME, origin_of
from safeshift.data.store import RowStore
from safeshift.errors import SafeshiftError
from safeshift.files import write_json
from safeshift.workflow import catalog
from safeshift.workflow.artifacts import ARTIFACTS, link, shared_description, shared_fingerprint
from safeshift.workflow.benchmarks import Trial
from safeshift.workflow.domains import DomainFiles
from safeshift.workflow.study import Study


def share(study: Study) -> list[str]:
    """Mirror the listed reports' results. Return the domains that gave only hashes and counts."""
    reports = [*catalog.listed(study.params), *catalog.FOR_DVC]
    wanted = [(report, trial) for report in reports for trial in study.trials(report.name)]
    # Table 1 alone needs no images, and fingerprints none.
    study.require_prepared(domains := study.domains_of(trial for _, trial in wanted))
    everything = study.params.share == "everything"
    allowed = {domain.name for domain in domains if everything or domain.data_set.shareable}
    files: set[Path] = set()
    for report, trial in wanted:
        if study.is_defined(trial):
            aggregates = {study.result_path(trial, analysis) for analysis in ("", report.analysis)}
            if not all(path.exists() for path in aggregates):
                raise SafeshiftError(f"{report.files[0]} is not built. Run `dvc repro`.")
            files |= aggregates | run_files(study, trial, allowed)

    # Afresh, so that nothing lingers from a time when more was allowed.
    shutil.rmtree(ARTIFACTS, ignore_errors=True)
    ARTIFACTS.mkdir()
    for path in files:
        link(path, ARTIFACTS / path)
    for domain in domains:
        backbones = {"+".join(domain.model.backbones): domain.backbone_sha256}
        write_json(
            shared_fingerprint(domain.name), replace(domain.fingerprint, backbones=backbones)
        )
        if own := domain.whereabouts.own_set:
            write_json(shared_description(own.name), replace(own, root="", how_to_get=""))
        if domain.name in allowed and domain.is_readable:
            share_data(domain)
    return [domain.name for domain in domains if domain.name not in allowed]


def run_files(study: Study, trial: Trial, allowed: set[str]) -> set[Path]:
    """Weights carry every domain that they were trained on; predictions, their target too."""
    run, (target, _) = study.run(trial), study.scored(trial)
    trained_on = {side.cohort.domain for side in (run.spec.source, run.spec.target) if side}
    if not (run.is_finished and trained_on <= allowed):
        return set()
    folder = run.folder
    files = {folder.weights, folder.curve, folder.source_predictions, folder.record}
    if trial.target in allowed:
        files |= {folder.predictions(target), folder.predictions(target, True), *folder.snapshots}
    return {path for path in files if path.exists()}


def share_data(domain: DomainFiles) -> None:
    for path in domain.tables:
        link(path, ARTIFACTS / path)
    cohort, cache = domain.fingerprint.cohort, domain.cache
    for store in [cache.pixels, *[cache.store] * domain.model.is_embedded]:
        if (receipt := store.receipt(cohort.key)).exists():
            share_rows(store, {*cohort.read()["digest"], NAME})
            link(receipt, ARTIFACTS / receipt)


def share_rows(store: RowStore, wanted: set[str]) -> None:
    """The cache also keeps images that have since left the data set. Those stay here."""
    locations = store.locations()
    for shard in store.shards():
        kept = [digest for digest in shard.checksums if origin_of(digest) in wanted]
        if len(kept) == len(shard.checksums):
            for path in (shard.path, shard.listing):
                link(path, ARTIFACTS / path)
        elif kept:
            rows = store.open(kept, locations)[np.arange(len(kept))]
            RowStore(ARTIFACTS / store.folder).add(kept, rows).seal.unlink()  # it holds file times
