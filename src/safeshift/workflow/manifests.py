"""A report's manifest: all that its builder may read."""

from dataclasses import asdict
from typing import Any

from safeshift.workflow.catalog import REPORTS, Report
from safeshift.workflow.cells import Cell, method_rows
from safeshift.workflow.code import report_code
from safeshift.workflow.study import Study


def describe(report: Report, study: Study, cells: list[Cell]) -> dict[str, Any]:
    params = study.params
    rows = {cell.row: cell.recipe for cell in cells} or method_rows(params, *params.methods)
    manifest = {
        "name": report.name,
        "builder": report.builder,
        "code": report_code(f"safeshift.reporting.{report.builder.partition('.')[0]}"),
        "arguments": report.arguments,
        "files": report.files,
        "includes": {name: REPORTS[name].files for name in report.includes},
        "preset": params.preset,
        "domains": params.domains,
        "seeds": params.seeds,
        "model": asdict(params.active.model),
        "policy": asdict(params.labels),
        "target_holdout": params.target_holdout,
        "evaluation": asdict(params.evaluation),
        "recipes": {row: asdict(recipe) for row, recipe in rows.items()},
        "pins": {name: domain.pin for name, domain in study.domains.items()} if cells else {},
        "cells": [describe_cell(report, study, cell) for cell in cells],
    }
    if report.needs_label_counts:
        manifest["label_counts"] = {
            name: str(
                d.label_table.with_suffix(".json") if d.data_set.has_labels() else d.pulled_pin
            )
            for name, d in study.domains.items()
        }
    return manifest


def describe_cell(report: Report, study: Study, cell: Cell) -> dict[str, Any]:
    trained = study.can_train(cell)
    return {
        "row": cell.row,
        "finding": cell.finding,
        "source": cell.source,
        "target": cell.target,
        "seed": cell.seed,
        "score": str(study.score_path(cell)) if trained else None,
        "spectra": str(study.spectra_path(cell)) if trained and report.needs_spectra else None,
    }
