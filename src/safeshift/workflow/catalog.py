"""Every report: its files, the function that builds it, and the runs that it draws on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from safeshift.data.findings import FINDINGS
from safeshift.workflow import cells, object_cells
from safeshift.workflow.cells import Cell
from safeshift.workflow.params import Params, require

FOLDER = Path("reports")
TABLE = (".csv", ".md", ".tex")
FIGURE = (".png", ".md")
AUROC_TABLES = {"atelectasis": "table3", "pneumonia": "table4", "cardiomegaly": "table5"}


@dataclass(frozen=True)
class Report:
    name: str
    suffixes: tuple[str, ...]
    builder: str  # module.function in safeshift.reporting
    cells: Callable[[Params], list[Cell]] = cells.no_runs
    arguments: dict[str, Any] = field(default_factory=dict)
    needs_label_counts: bool = False
    analysis: str = ""  # a module of safeshift.training that looks into each finished run
    includes: tuple[str, ...] = ()  # other reports that it reads
    object_set: str = ""  # it is in the `bifine` target only if that set is listed

    @property
    def files(self) -> list[str]:
        return [(FOLDER / f"{self.name}{suffix}").as_posix() for suffix in self.suffixes]


def auroc_table(finding: str) -> Report:
    name = AUROC_TABLES.get(finding, f"auroc_{finding}")
    runs = partial(cells.one_finding, finding=finding)
    return Report(name, TABLE, "paper_tables.auroc", runs, {"finding": finding})


def gains(name: str, baseline: str) -> Report:
    runs = partial(cells.against, baseline=baseline)
    return Report(name, TABLE, "paper_tables.gains", runs, {"baseline": baseline})


def accuracy_table(
    name: str, object_set: str, runs: Callable[[Params], list[Cell]] | None = None
) -> Report:
    runs = runs or partial(object_cells.table, name=object_set)
    return Report(f"bifine/{name}", TABLE, "object_tables.accuracy", runs, object_set=object_set)


DCA = (
    Report("table1", TABLE, "paper_tables.incidence", needs_label_counts=True),
    gains("table2", "source_only"),
    gains("table2_unbalanced", "source_only_unbalanced"),
    Report("figure1", FIGURE, "paper_figures.gains", cells.all_findings),
    Report("negative_transfer", TABLE, "transfer_tables.negative_transfer", cells.all_findings),
    Report("gain_by_source", TABLE, "transfer_tables.gain_by_source", cells.all_findings),
    *(auroc_table(finding) for finding in FINDINGS),
    Report("table6", TABLE, "paper_tables.ablation", cells.ablation),
    Report("table7", TABLE, "paper_tables.calibration", cells.calibration),
    Report("reliability", FIGURE, "reliability.diagrams", cells.reliability),
    Report("figure2", FIGURE, "paper_figures.curriculum"),
    Report("figure3", FIGURE, "paper_figures.spectra", cells.spectra, analysis="spectra"),
    Report("figure5", FIGURE, "paper_figures.sensitivity", cells.sensitivity),
    Report("published", TABLE, "published.comparison", cells.published, needs_label_counts=True),
    Report("intervals", TABLE, "transfer_tables.intervals", cells.all_findings),
    Report("operating_points", TABLE, "transfer_tables.operating_points", cells.all_findings),
)
BIFINE = (
    accuracy_table("table1", "imageclef", object_cells.imageclef),
    accuracy_table("table2", "office_caltech"),
    accuracy_table("table3", "office31"),
    accuracy_table("table4", "office_caltech", object_cells.ablation),
    accuracy_table("office_home", "office_home"),
    Report(
        "bifine/figure3", FIGURE, "object_figures.maps", object_cells.feature_maps, analysis="tsne"
    ),
    Report("bifine/figure4", FIGURE, "object_figures.convergence", object_cells.convergence),
    Report("bifine/class_weights", FIGURE, "object_figures.weights", object_cells.class_weights),
    Report("bifine/selection", TABLE, "selection.checkpoints", object_cells.every_table),
    Report("bifine/published", TABLE, "object_tables.published", object_cells.published),
)
TUNING = Report("bifine/tuning", TABLE, "selection.settings", object_cells.tuning)
SAFETY = (
    Report("safety", TABLE, "safety.summary", object_cells.safety),
    Report("safety_tasks", TABLE, "safety.by_task", object_cells.safety),
)
PAGE = Report("index", (".html",), "page.page")  # the planner fills in what it includes
STUDIES = {"dca": ["dca"], "bifine": ["bifine"], "everything": ["dca", "bifine"]}


def study_reports(params: Params, study: str) -> list[Report]:
    if study == "dca":
        return list(DCA)
    if params.preset == "demo":  # the digits stand in for the paper's three sets
        return [report for report in BIFINE if report.object_set != "office_home"]
    return [r for r in BIFINE if params.object_sets and r.object_set in ("", *params.object_sets)]


def groups(params: Params) -> dict[str, list[Report]]:
    """The targets that are not files."""
    return {
        **{
            target: [*(r for study in studies for r in study_reports(params, study)), PAGE]
            for target, studies in STUDIES.items()
        },
        "tune": [TUNING],
        "safety": list(SAFETY),
    }


def listed(params: Params) -> list[Report]:
    """The reports that `reports` in params.yaml names."""
    reports = (*DCA, *BIFINE, TUNING, *SAFETY)
    choices = {file.removeprefix("reports/"): [r] for r in reports for file in r.files}
    choices |= groups(params)
    found: dict[str, Report] = {}
    for entry in params.reports:
        entry = entry.removeprefix("reports/")
        require(entry, choices, "reports", "there is no report")
        found |= {report.name: report for report in choices[entry]}
    return list(found.values())


def tracked_cells(params: Params) -> list[Cell]:
    """What DVC's metrics cover: every method, on each finding or set that a listed report shows."""
    reports = listed(params)
    touched = {cell.problem for report in reports for cell in report.cells(params)}
    found = [cell for f in FINDINGS if f in touched for cell in cells.one_finding(params, f)]
    found += [cell for report in reports if report.object_set for cell in report.cells(params)]
    return list(dict.fromkeys(found))


FOR_DVC = (
    Report("metrics", (".json",), "tracked.metrics", tracked_cells),
    Report("plots/learning_curves", (".csv",), "tracked.learning_curves", tracked_cells),
    Report("plots/reliability", (".csv",), "tracked.reliability", tracked_cells),
)
REPORTS = {report.name: report for report in (*DCA, *BIFINE, TUNING, *SAFETY, PAGE, *FOR_DVC)}
