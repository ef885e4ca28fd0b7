"""The settings behind a report that differ from those that safeshift ships, for its caption."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from safeshift.workflow.cells import Cell
from safeshift.workflow.params import Case, Params, Recipe
from safeshift.workflow.study import Study

# A copy, because in a checkout params.yaml is the file that the user edits.
SHIPPED = Path(__file__).with_name("shipped_params.yaml")


@cache
def shipped(preset: str) -> Params:
    params = Params.model_validate(yaml.safe_load(SHIPPED.read_bytes()))
    return params.under(preset if preset in params.presets else "paper")


def differing(used: dict[str, Any], usual: dict[str, Any]) -> dict[str, str]:
    return {
        key: f"{key} is {value}" + f", not {usual.get(key)}" * (key in usual)
        for key, value in used.items()
        if key not in usual or usual[key] != value
    }


def settings_of(recipe: Recipe) -> dict[str, Any]:
    return recipe.options | vars(recipe.training)


def changes_of_row(params: Params, cell: Cell) -> list[str]:
    """Without those that the report itself makes, as an ablation does."""
    usual, method = shipped(params.preset), cell.recipe.method
    case = Case.of(cell.problem, cell.source, cell.target) if cell.is_object_task else None
    section = "partial_methods" if case else "methods"
    entries = [cell.row, cell.row.removesuffix("_unadapted"), params.tuning.row, method]
    listed = getattr(params, section)
    ours = [e for e in entries if e in listed and listed[e].get("method", e) == method]
    theirs = [entry for entry in (*ours[:1], method) if entry in getattr(usual, section)]
    asked, used = settings_of(params.recipe(ours[0], case)), settings_of(cell.recipe)
    base = usual.recipe(theirs[0] if theirs else "source_only", case)
    found = differing(asked, settings_of(base))
    return [words for key, words in found.items() if used[key] == asked[key]]


def changed_settings(study: Study, cells: list[Cell]) -> list[str]:
    params, usual = study.params, shipped(study.params.preset)
    found = list(differing(vars(params.active.model), vars(usual.active.model)).values())
    if not all(cell.is_object_task for cell in cells):
        for section in ("labels", "evaluation"):
            found += differing(
                vars(getattr(params, section)), vars(getattr(usual, section))
            ).values()
    rows: dict[str, dict[str, None]] = defaultdict(dict)
    distinct = {(c.row, c.is_object_task and (c.problem, c.source, c.target)): c for c in cells}
    for cell in distinct.values():
        for words in changes_of_row(study.domain(cell.source).params, cell):
            rows[words][cell.row] = None
    every = len({cell.row for cell in cells})
    return found + [
        words if len(named) == every > 1 else f"{words} ({', '.join(named)})"
        for words, named in rows.items()
    ]
