"""Filling `artifacts/` with what may leave this machine, for DVC to version and push."""

import shutil
from pathlib import Path

import numpy as np

from safeshift.data.store import RowStore
from safeshift.errors import SafeshiftError
from safeshift.files import write_json
from safeshift.workflow import catalog
from safeshift.workflow.artifacts import ARTIFACTS, link, shared_pin
from safeshift.workflow.cells import Cell
from safeshift.workflow.domains import Domain
from safeshift.workflow.study import Study


def share(study: Study) -> list[str]:
    """Mirror the listed reports' results. Return the domains that gave only hashes and counts."""
    params = study.params
    reports = [*catalog.listed(params), *catalog.FOR_DVC]
    wanted = [(report, cell) for report in reports for cell in report.cells(params)]
    # Table 1 alone needs no images, and pins none.
    domains = {domain.name: domain for domain in study.domains_of(cell for _, cell in wanted)}
    study.require_prepared(list(domains.values()))
    everything = params.share == "everything"
    allowed = {name for name, d in domains.items() if everything or d.data_set.shareable}
    files: set[Path] = set()
    for report, cell in wanted:
        if study.can_train(cell):
            aggregates = {study.score_path(cell)}
            if report.analysis:
                aggregates.add(study.analysis_path(cell, report.analysis))
            if not all(path.exists() for path in aggregates):
                raise SafeshiftError(f"{report.files[0]} is not built. Run `dvc repro`.")
            files |= aggregates | run_files(study, cell, allowed)

    # Afresh, so that nothing lingers from a time when more was allowed.
    shutil.rmtree(ARTIFACTS, ignore_errors=True)
    ARTIFACTS.mkdir()
    for path in files:
        link(path, ARTIFACTS / path)
    for name, domain in domains.items():
        backbones = {domain.model.backbone: domain.backbone_sha256}
        write_json(shared_pin(name), domain.pin | {"backbones": backbones})
        if name in allowed and domain.is_readable:
            share_data(domain)
    return [name for name in domains if name not in allowed]


def run_files(study: Study, cell: Cell, allowed: set[str]) -> set[Path]:
    """Weights carry every domain that they were trained on; predictions, their target too."""
    run = study.run(cell)
    trained_on = {side.cohort.domain for side in (run.spec.source, run.spec.target) if side}
    if not (run.is_finished and trained_on <= allowed):
        return set()
    folder = run.folder
    files = {folder.weights, folder.curve, folder.source_predictions, folder.record}
    if cell.target in allowed:
        target = study.target(cell).inputs
        files |= {folder.predictions(target), folder.predictions(target, True), *folder.snapshots}
    return {path for path in files if path.exists()}


def share_data(domain: Domain) -> None:
    for path in domain.pinned_tables():
        link(path, ARTIFACTS / path)
    digests = set(domain.cohort.read()["digest"])
    for store in [domain.pixels, *[domain.store] * domain.model.frozen]:
        receipt = store.receipt(domain.cohort.key)
        if receipt.exists():
            share_rows(store, digests)
            link(receipt, ARTIFACTS / receipt)


def share_rows(store: RowStore, wanted: set[str]) -> None:
    """The cache also keeps images that have since left the data set. Those stay here."""
    locations = store.locations()
    for shard in store.shards():
        kept = [digest for digest in shard.checksums if digest in wanted]
        if len(kept) == len(shard.checksums):
            for path in (shard.path, shard.listing):
                link(path, ARTIFACTS / path)
        elif kept:
            rows = store.open(kept, locations)[np.arange(len(kept))]
            RowStore(ARTIFACTS / store.folder).add(kept, rows).seal.unlink()  # it holds file times
