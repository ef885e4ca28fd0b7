"""Which runs each table and figure of the BiFine study draws on, and the safety table."""

from itertools import product
from typing import Any

from safeshift.data.object_sets import DIGITS, OBJECT_SETS, ObjectSet
from safeshift.data.protocols import PROTOCOLS
from safeshift.errors import SafeshiftError
from safeshift.registry import traits
from safeshift.workflow import cells
from safeshift.workflow.cells import Cell, Task, with_unadapted
from safeshift.workflow.params import Case, Params, Recipe

# Each row's name, with the entry of `partial_methods` and the changes that make it.
Variants = dict[str, tuple[str, dict[str, Any]]]

ABLATIONS: Variants = {
    "bifine_neither": ("bifine", {"spw": False, "csd": False}),
    "bifine_spw": ("bifine", {"spw": True, "csd": False}),
    "bifine_csd": ("bifine", {"spw": False, "csd": True}),
    "bifine": ("bifine", {"spw": True, "csd": True}),
}


def set_for(params: Params, name: str) -> ObjectSet:
    return DIGITS if params.preset == "demo" else OBJECT_SETS[name]


def listed_sets(params: Params) -> list[ObjectSet]:
    return [DIGITS] if params.preset == "demo" else [OBJECT_SETS[n] for n in params.object_sets]


def showcase(params: Params) -> ObjectSet:
    """The set of the figures: the paper's, or else the first that is listed."""
    sets = listed_sets(params)
    return sets[0] if sets and "office31" not in params.object_sets else set_for(params, "office31")


def tasks(params: Params, object_set: ObjectSet) -> list[Task]:
    """`demo_domains` narrows the digits, and `object_tasks` any set."""
    found = object_set.tasks
    if object_set is DIGITS:
        found = [task for task in found if set(task) <= set(params.demo_domains)]
    if params.object_tasks != ["all"]:
        found = [task for task in found if "->".join(task) in params.object_tasks]
    if not found:
        raise SafeshiftError(
            f"demo_domains and object_tasks leave no task of {object_set.title}. "
            f"It has: {', '.join(map('->'.join, object_set.tasks))}."
        )
    return found


def plain(*rows: str) -> Variants:
    return {row: (row, {}) for row in rows}


def grid(
    params: Params, variants: Variants, object_set: ObjectSet, protocol: str, over: list[Task]
) -> list[Cell]:
    params = params.under("demo") if object_set is DIGITS else params
    found = []
    for source, target in over:
        domains = object_set.domain_name(source), object_set.domain_name(target)
        case = Case.of(protocol, *domains)
        rows = {row: params.recipe(entry, case, **to) for row, (entry, to) in variants.items()}
        found += [
            Cell(row, recipe, protocol, *domains, seed)
            for row, recipe in with_unadapted(rows).items()
            for seed in params.seeds
        ]
    return found


def usual_protocol(params: Params) -> str:
    return "closed" if params.closed_set else "partial"


def table(
    params: Params, name: str, protocol: str = "", rows: Variants | None = None
) -> list[Cell]:
    object_set = set_for(params, name)
    rows = rows or plain(*params.listed_partial_rows)
    protocol = protocol or usual_protocol(params)
    return grid(params, rows, object_set, protocol, tasks(params, object_set))


def imageclef(params: Params) -> list[Cell]:
    return [*table(params, "imageclef", "closed"), *table(params, "imageclef", "partial")]


def ablation(params: Params) -> list[Cell]:
    return table(params, "office_caltech", rows=ABLATIONS)


def every_table(params: Params) -> list[Cell]:
    return [cell for found in listed_sets(params) for cell in table(params, found.name)]


def published(params: Params) -> list[Cell]:
    found = every_table(params)
    if "imageclef" in params.object_sets:
        found += imageclef(params)
    if "office_caltech" in params.object_sets:
        found += ablation(params)
    return list(dict.fromkeys(found))


def on_first_tasks(params: Params, rows: list[str], count: int) -> list[Cell]:
    """On Office-31 these are the paper's: amazon->webcam, then dslr->webcam."""
    object_set = showcase(params)
    over = tasks(params, object_set)[:count]
    return grid(params, plain(*rows), object_set, usual_protocol(params), over)


def feature_maps(params: Params) -> list[Cell]:
    found = on_first_tasks(params, ["source_only", "bifine"], 1)
    return [cell for cell in found if cell.seed == params.seeds[0]]


def convergence(params: Params) -> list[Cell]:
    return on_first_tasks(params, params.listed_partial_rows, 2)


def class_weights(params: Params) -> list[Cell]:
    return on_first_tasks(params, list(dict.fromkeys([*params.listed_partial_rows, "bifine"])), 1)


def tuning_variants(params: Params) -> Variants:
    row, axes = params.tuning.row, params.tuning.grid
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    return {" ".join(f"{k}={v}" for k, v in point.items()): (row, point) for point in points}


def tuning(params: Params) -> list[Cell]:
    return table(params, showcase(params).name, rows=tuning_variants(params))


def under_protocol(params: Params, object_set: ObjectSet, protocol: str) -> list[Task]:
    over = tasks(params, object_set)
    kept = params.partial_classes.get(object_set.name, object_set.shared)
    if protocol == "later_images" and set(kept) == set(object_set.classes):
        return []
    if protocol == "no_shift":
        return [(source, source) for source in dict.fromkeys(source for source, _ in over)]
    return over


def safety(params: Params) -> list[Cell]:
    """Every row beside its baseline: on the findings, and under every protocol of every set."""

    def with_baseline(rows: list[str], case: Case | None) -> list[str]:
        has_own = all(traits(params.recipe(row, case).method).has_unadapted for row in rows)
        return rows if has_own else ["source_only", *rows]

    x_ray_rows = cells.method_rows(params, *with_baseline(params.listed_rows, None))
    found = cells.grid(params, x_ray_rows, params.findings, cells.tasks(params))
    rows = plain(*with_baseline(params.listed_partial_rows, Case()))
    for object_set in {s.name: s for s in (*listed_sets(params), DIGITS)}.values():
        for protocol in PROTOCOLS:
            over = under_protocol(params, object_set, protocol)
            found += grid(params, rows, object_set, protocol, over)
    return found


def every_recipe(params: Params, case: Case) -> list[Recipe]:
    variants = plain(*params.partial_methods)
    variants |= ABLATIONS if "bifine" in params.partial_methods else {}
    variants |= tuning_variants(params) if params.tuning.row in params.partial_methods else {}
    return [params.recipe(entry, case, **changes) for entry, changes in variants.values()]
