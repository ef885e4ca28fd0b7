"""Which runs each table and figure of the DCA study draws on."""

from dataclasses import dataclass, replace
from itertools import permutations

from safeshift.data.protocols import PROTOCOLS
from safeshift.errors import SafeshiftError
from safeshift.registry import traits
from safeshift.workflow.params import Params, Recipe

Task = tuple[str, str]
Rows = dict[str, Recipe]

# The terms that are on in each row of Table 6, by its name among the published figures.
TERMS = ("curriculum", "class_debiasing", "domain_debiasing")
ABLATIONS = {
    "dca_csd": (False, True, False),
    "dca_dsd": (False, False, True),
    "dca_st": (True, False, False),
    "dca_st_csd": (True, True, False),
    "dca_st_dsd": (True, False, True),
    "dca": (True, True, True),
}

# The one task on which the paper does each of these.
PAPER_TASKS = {
    "ablation": ("openi", "nih"),
    "calibration": ("chexpert", "nih"),
    "spectra": ("nih", "mimic"),
    "lambda": ("nih", "mimic"),
    "schedule": ("openi", "nih"),
}


@dataclass(frozen=True)
class Cell:
    """One run, scored on one target."""

    row: str
    recipe: Recipe
    problem: str  # a finding, or the protocol of a task between object domains
    source: str
    target: str
    seed: int

    @property
    def is_object_task(self) -> bool:
        return self.problem in PROTOCOLS


def with_unadapted(rows: Rows) -> Rows:
    """A method that has an unadapted model of its own never appears without it."""
    both = {}
    for row, recipe in rows.items():
        if traits(recipe.method).has_unadapted:
            both[f"{row}_unadapted"] = replace(recipe, unadapted=True)
        both[row] = recipe
    return both


def tasks(params: Params) -> list[Task]:
    if len(params.domains) < 2:
        raise SafeshiftError(f"A transfer task needs two domains; only {params.domains} is listed.")
    return [(source, target) for source, target in permutations(params.domains, 2)]


def nearest_task(params: Params, analysis: str) -> Task:
    """The paper's task if it is present; else one with its source; else one with its target."""
    source, target = PAPER_TASKS[analysis]
    return max(tasks(params), key=lambda task: (task[0] == source, task[1] == target))


def grid(params: Params, rows: Rows, findings: list[str], over: list[Task]) -> list[Cell]:
    return [
        Cell(row, recipe, finding, source, target, seed)
        for finding in findings
        for source, target in over
        for row, recipe in rows.items()
        for seed in params.seeds
    ]


def method_rows(params: Params, *names: str) -> Rows:
    return with_unadapted({row: params.recipe(row) for row in names or params.listed_rows})


def ablation_rows(params: Params) -> Rows:
    rows = {"terms=source_only": params.recipe("source_only")}  # DCA with all three off
    for name, switches in ABLATIONS.items():
        rows[f"terms={name}"] = params.recipe("dca", **dict(zip(TERMS, switches, strict=True)))
    return rows


def weight_rows(params: Params) -> Rows:
    weights = params.sensitivity_analysis.spectral_weight
    return {f"lambda={w:g}": params.recipe("dca", spectral_weight=w) for w in weights}


def schedule_rows(params: Params) -> Rows:
    rows = {f"schedule={s}": params.recipe("dca", schedule=s) for s in ("ramp", "printed")}
    for eta in params.sensitivity_analysis.eta:
        rows[f"schedule=eta {eta:g}"] = params.recipe("dca", schedule="charbonnier", eta=eta)
    return rows


def every_recipe(params: Params) -> list[Recipe]:
    rows = method_rows(params, *params.methods)
    if {"source_only", "dca"} <= rows.keys():
        rows |= ablation_rows(params) | weight_rows(params) | schedule_rows(params)
    return [recipe for recipe in rows.values() if not recipe.unadapted]


def no_runs(params: Params) -> list[Cell]:
    return []


def one_finding(params: Params, finding: str) -> list[Cell]:
    return grid(params, method_rows(params), [finding], tasks(params))


def all_findings(params: Params) -> list[Cell]:
    return against(params, "source_only")


def against(params: Params, baseline: str) -> list[Cell]:
    """Every row on every task, with a baseline to measure gains from."""
    rows = method_rows(params, baseline) | method_rows(params)
    return grid(params, rows, params.findings, tasks(params))


def ablation(params: Params) -> list[Cell]:
    findings = ["atelectasis", "pneumonia", "consolidation"]
    return grid(params, ablation_rows(params), findings, [nearest_task(params, "ablation")])


def calibration(params: Params) -> list[Cell]:
    rows = method_rows(params, "source_only", "dca")
    return grid(params, rows, ["atelectasis"], [nearest_task(params, "calibration")])


def reliability(params: Params) -> list[Cell]:
    task = nearest_task(params, "calibration")
    return grid(params, method_rows(params), ["atelectasis"], [task])


def spectra(params: Params) -> list[Cell]:
    rows = method_rows(params, "source_only", "dca")
    return grid(params, rows, ["consolidation"], [nearest_task(params, "spectra")])


def sensitivity(params: Params) -> list[Cell]:
    baseline = method_rows(params, "source_only")
    by_weight = [nearest_task(params, "lambda")]
    by_schedule = [nearest_task(params, "schedule")]
    return [
        *grid(params, baseline | weight_rows(params), ["consolidation"], by_weight),
        *grid(params, baseline | schedule_rows(params), ["atelectasis"], by_schedule),
    ]


def published(params: Params) -> list[Cell]:
    return [*all_findings(params), *ablation(params)]
