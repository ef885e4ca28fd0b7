"""A report's manifest: all that its builder may read."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from safeshift.code import code_of
from safeshift.files import file_digest, key_of
from safeshift.workflow.catalog import REPORTS, Report
from safeshift.workflow.cells import PAPER_TASKS, Cell, method_rows
from safeshift.workflow.changes import changed_settings
from safeshift.workflow.study import Study


def report_code(module: str) -> str:
    resources = sorted((Path(__file__).parents[1] / "reporting" / "resources").glob("*.*"))
    return key_of(code_of(module, "safeshift.reporting.build"), list(map(file_digest, resources)))


def describe(report: Report, study: Study, cells: list[Cell]) -> dict[str, Any]:
    params = study.params
    rows = {cell.row: cell.recipe for cell in cells if not cell.is_object_task}
    if not cells and not report.includes:
        rows = method_rows(params, *params.methods)
    partial_rows = {cell.row: cell.recipe for cell in cells if cell.is_object_task}
    manifest = {
        "name": report.name,
        "builder": report.builder,
        "code": report_code(f"safeshift.reporting.{report.builder.partition('.')[0]}"),
        "arguments": report.arguments,
        "files": report.files,
        "includes": {name: REPORTS[name].files for name in report.includes},
        "preset": params.preset,
        "domains": params.domains,
        "paper_tasks": {name: "->".join(task) for name, task in PAPER_TASKS.items()},
        "seeds": params.seeds,
        "model": asdict(params.active.model),
        "policy": asdict(params.labels),
        "changed_partial_classes": list(params.partial_classes),
        "changed_settings": changed_settings(study, cells) if cells else [],
        "target_holdout": params.target_holdout,
        "evaluation": asdict(params.evaluation),
        "recipes": {row: asdict(recipe) for row, recipe in rows.items()},
        "partial_recipes": {row: asdict(recipe) for row, recipe in partial_rows.items()},
        "pins": {domain.name: domain.pin for domain in study.domains_of(cells)},
        "cells": [describe_cell(report, study, cell) for cell in cells],
    }
    if report.needs_label_counts:
        manifest["label_counts"] = {
            d.name: str(
                d.label_table.with_suffix(".json") if d.data_set.has_labels() else d.pulled_pin
            )
            for d in study.hospitals
        }
    return manifest


def describe_cell(report: Report, study: Study, cell: Cell) -> dict[str, Any]:
    trained = study.can_train(cell)
    analysed = trained and report.analysis
    return {
        "row": cell.row,
        "problem": cell.problem,
        "source": cell.source,
        "target": cell.target,
        "seed": cell.seed,
        "score": str(study.score_path(cell)) if trained else None,
        "analysis": str(study.analysis_path(cell, report.analysis)) if analysed else None,
    }
