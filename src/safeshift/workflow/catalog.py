"""Every report: its files, the function that builds it, and the runs that it draws on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from safeshift.data.findings import FINDINGS
from safeshift.workflow import cells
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
    needs_spectra: bool = False
    includes: tuple[str, ...] = ()  # other reports that it reads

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
    Report("figure3", FIGURE, "paper_figures.spectra", cells.spectra, needs_spectra=True),
    Report("figure5", FIGURE, "paper_figures.sensitivity", cells.sensitivity),
    Report("published", TABLE, "published.comparison", cells.published, needs_label_counts=True),
    Report("intervals", TABLE, "transfer_tables.intervals", cells.all_findings),
    Report("operating_points", TABLE, "transfer_tables.operating_points", cells.all_findings),
)
PAGE = Report(
    "index", (".html",), "page.page", cells.all_findings, includes=tuple(r.name for r in DCA)
)
GROUPS = {"dca": (*DCA, PAGE), "everything": (*DCA, PAGE)}


def listed(params: Params) -> list[Report]:
    """The reports that `reports` in params.yaml names, with those that they include."""
    by_file = {Path(file).name: (report,) for report in (*DCA, PAGE) for file in report.files}
    choices: dict[str, tuple[Report, ...]] = {**by_file, **GROUPS}
    names: list[str] = []
    for entry in params.reports:
        entry = entry.removeprefix("reports/")
        require(entry, choices, "reports", "there is no report")
        names.extend(name for report in choices[entry] for name in (*report.includes, report.name))
    return [REPORTS[name] for name in dict.fromkeys(names)]


def tracked_cells(params: Params) -> list[Cell]:
    """What DVC's metrics cover: every method, on each finding that a listed report touches."""
    touched = {cell.finding for r in listed(params) for cell in r.cells(params)}
    return [cell for f in FINDINGS if f in touched for cell in cells.one_finding(params, f)]


FOR_DVC = (
    Report("metrics", (".json",), "tracked.metrics", tracked_cells),
    Report("plots/learning_curves", (".csv",), "tracked.learning_curves", tracked_cells),
    Report("plots/reliability", (".csv",), "tracked.reliability", tracked_cells),
)
REPORTS = {report.name: report for report in (*DCA, PAGE, *FOR_DVC)}
