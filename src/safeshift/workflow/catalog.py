"""Every report: its files, the function that builds it, and the benchmarks that it draws on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from safeshift.data.findings import FINDINGS
from safeshift.data.object_sets import DIGITS
from safeshift.data.protocols import PROTOCOLS
from safeshift.registry import traits
from safeshift.settings import require
from safeshift.workflow.benchmarks import (
    Benchmark,
    Rows,
    hospitals,
    listed_sets,
    objects,
    own,
    plain,
)
from safeshift.workflow.params import Params
from safeshift.workflow.search import candidates
from safeshift.workflow.variants import (
    BIFINE_CHANNELS,
    DCA_TERMS,
    passes,
    schedules,
    spectral_weights,
    sweeps,
)

TABLE = (".csv", ".md", ".tex")
FIGURE = (".png", ".pdf", ".md")


@dataclass(frozen=True)
class Report:
    name: str
    suffixes: tuple[str, ...]
    builder: str  # module.function in safeshift.reporting
    benchmarks: Callable[[Params], list[Benchmark]] = lambda params: []
    arguments: dict[str, Any] = field(default_factory=dict)
    needs_label_counts: bool = False
    analysis: str = ""  # a function of training/analyses.py that looks into each finished run
    includes: tuple[str, ...] = ()  # other reports that it reads
    object_set: str = ""  # it is in the `bifine` target only if that set is listed

    @property
    def files(self) -> list[str]:
        return [f"reports/{self.name}{suffix}" for suffix in self.suffixes]


def against(params: Params, baseline: str = "source_only") -> list[Benchmark]:
    """Every row on every finding, with a baseline to measure gains from."""
    return [hospitals(params).with_baseline(baseline)]


def ablation(params: Params) -> list[Benchmark]:
    findings = hospitals(params).on("atelectasis", "pneumonia", "consolidation")
    return [findings.nearest("openi", "nih").of(DCA_TERMS)]


def calibration(params: Params, rows: tuple[str, ...] = ()) -> list[Benchmark]:
    return [hospitals(params).on("atelectasis").nearest("chexpert", "nih").of(plain(*rows))]


def spectra(params: Params) -> list[Benchmark]:
    return [hospitals(params).on("consolidation").nearest("nih", "mimic").of(plain(*DCA_ALONE))]


def sensitivity(params: Params) -> list[Benchmark]:
    baseline = plain("source_only")
    by_schedule = hospitals(params).on("atelectasis").nearest("openi", "nih")
    by_weight = spectra(params)[0].of(baseline | spectral_weights(params))
    panels = {"a": by_weight, "b": by_schedule.of(baseline | schedules(params))}
    return [replace(found, note=f"({letter}) {found.note}") for letter, found in panels.items()]


def auroc_table(name: str, finding: str) -> Report:
    return Report(
        name,
        TABLE,
        "paper_tables.auroc",
        lambda p: [hospitals(p).on(finding)],
        {"finding": finding},
    )


def gains(name: str, baseline: str) -> Report:
    benchmarks = partial(against, baseline=baseline)
    return Report(name, TABLE, "paper_tables.gains", benchmarks, {"baseline": baseline})


def accuracy_table(name: str, object_set: str, **changes: Any) -> Report:
    def benchmarks(params: Params) -> list[Benchmark]:
        return [replace(objects(params, object_set), **changes)]

    return Report(
        f"bifine/{name}", TABLE, "object_tables.accuracy", benchmarks, object_set=object_set
    )


def showcase(params: Params) -> Benchmark:
    """The set of the figures: the paper's, or else the first that is listed."""
    names = params.object_sets
    return objects(params, "office31" if "office31" in names or not names else names[0])


def feature_maps(params: Params) -> list[Benchmark]:
    first_seed = params.model_copy(update={"seeds": params.seeds[:1]})
    return [showcase(first_seed).first(1).of(plain("source_only", "bifine"))]


def class_weights(params: Params) -> list[Benchmark]:
    return [showcase(params).first(1).of(showcase(params).listed_rows | plain("bifine"))]


def published_tables(params: Params) -> list[Benchmark]:
    tables = [report for report in BIFINE if report.object_set in params.object_sets]
    return [
        *listed_sets(params),
        *(found for table in tables for found in table.benchmarks(params)),
    ]


def safety(params: Params) -> list[Benchmark]:
    """Every row beside its baseline: on the findings, and under every protocol of every set."""
    names = [found.name for found in listed_sets(params)]
    sets = {name: objects(params, name, every_pair=True) for name in (*names, DIGITS.name)}

    object_sets = [found.on(*PROTOCOLS) for found in sets.values()]

    def with_baseline(benchmark: Benchmark) -> Benchmark:
        rows = benchmark.listed_rows
        has_own = all(traits(benchmark.method_of(row)).has_unadapted for row in rows)
        return benchmark.of(rows) if has_own else benchmark.with_baseline()

    return list(map(with_baseline, [hospitals(params), *object_sets]))


def closed_sets(params: Params) -> list[Benchmark]:
    sets = [objects(params, found.name, every_pair=True) for found in listed_sets(params)]
    return [found.on("closed").of(plain("safe")) for found in sets]


def safe_ablation(params: Params) -> list[Benchmark]:
    def rows(*parts: str) -> Rows:
        return plain("safe") | {f"without_{part}": ("safe", {"without": part}) for part in parts}

    parts = rows("views", "names", "copies", "bias", "prototypes", "votes", "absence", "checks")
    return [
        hospitals(params).of(rows("views")),
        *(found.on("closed", "random_classes").of(parts) for found in closed_sets(params)),
    ]


def ranks(prefix: str, benchmarks: Callable[[Params], list[Benchmark]]) -> list[Report]:
    return [
        Report(f"{prefix}ranks", TABLE, "ranks.table", benchmarks),
        Report(f"{prefix}critical_difference", FIGURE, "ranks.diagram", benchmarks),
    ]


def searches(prefix: str, main: Callable[[Params], Benchmark]) -> list[Report]:
    """Of settings, on a study's main benchmark."""

    def tuned(params: Params) -> list[Benchmark]:
        return [(found := main(params)).of(candidates(found))]

    def swept(params: Params) -> list[Benchmark]:
        return [(found := main(params)).of(sweeps(found)).with_baseline()]

    def both_passes(params: Params) -> list[Benchmark]:
        return [(found := main(params)).of(passes(found))]

    return [
        Report(f"{prefix}tuning", TABLE, "selection.settings", tuned),
        Report(f"{prefix}tuned", TABLE, "selection.tuned", tuned),
        Report(f"{prefix}sensitivity", TABLE, "sensitivity.table", swept),
        Report(f"{prefix}sensitivity_curves", FIGURE, "sensitivity.curves", swept),
        Report(f"{prefix}passes", TABLE, "sensitivity.passes", both_passes),
    ]


def own_study(name: str) -> list[Report]:
    def listed(params: Params) -> list[Benchmark]:
        return [own(params, name)]

    def compared(params: Params) -> list[Benchmark]:
        return [own(params, name).with_baseline()]

    shown = [
        Report(f"{name}/table", TABLE, "own_tables.scores", listed),
        Report(f"{name}/negative_transfer", TABLE, "transfer_tables.negative_transfer", compared),
        Report(f"{name}/intervals", TABLE, "transfer_tables.intervals", compared),
        Report(f"{name}/selection", TABLE, "selection.checkpoints", listed),
        *ranks(f"{name}/", listed),
    ]
    page = replace(PAGE, name=f"{name}/index", includes=tuple(report.name for report in shown))
    return [*shown, page, *searches(f"{name}/", partial(own, name=name))]


DCA_ALONE = "source_only", "dca"
DCA = (
    Report("table1", TABLE, "paper_tables.incidence", needs_label_counts=True),
    gains("table2", "source_only"),
    gains("table2_unbalanced", "source_only_unbalanced"),
    Report("figure1", FIGURE, "paper_figures.gains", against),
    Report("negative_transfer", TABLE, "transfer_tables.negative_transfer", against),
    Report("gain_by_source", TABLE, "transfer_tables.gain_by_source", against),
    *(auroc_table(f"table{number}", finding) for number, finding in enumerate(FINDINGS[:3], 3)),
    *(auroc_table(f"auroc_{finding}", finding) for finding in FINDINGS[3:]),
    Report("table6", TABLE, "paper_tables.ablation", ablation),
    Report("table7", TABLE, "paper_tables.calibration", partial(calibration, rows=DCA_ALONE)),
    Report("reliability", FIGURE, "reliability.diagrams", calibration),
    Report("figure2", FIGURE, "paper_figures.curriculum"),
    Report("figure3", FIGURE, "paper_figures.spectra", spectra, analysis="spectra"),
    Report("figure5", FIGURE, "paper_figures.sensitivity", sensitivity),
    Report(
        "published", TABLE, "published.comparison", lambda p: against(p) + ablation(p), {}, True
    ),
    Report("intervals", TABLE, "transfer_tables.intervals", against),
    Report("operating_points", TABLE, "transfer_tables.operating_points", against),
    *ranks("", against),
)
BIFINE: tuple[Report, ...] = (
    accuracy_table("table1", "imageclef", problems=["closed", "partial"]),
    accuracy_table("table2", "office_caltech"),
    accuracy_table("table3", "office31"),
    accuracy_table("table4", "office_caltech", rows=BIFINE_CHANNELS),
    accuracy_table("office_home", "office_home"),
    Report("bifine/figure3", FIGURE, "object_figures.maps", feature_maps, analysis="tsne"),
    Report(
        "bifine/figure4", FIGURE, "object_figures.convergence", lambda p: [showcase(p).first(2)]
    ),
    Report("bifine/class_weights", FIGURE, "object_figures.weights", class_weights),
    Report("bifine/selection", TABLE, "selection.checkpoints", listed_sets),
    Report("bifine/published", TABLE, "object_tables.published", published_tables),
    *ranks("bifine/", listed_sets),
)
SEARCHES = (*searches("", hospitals), *searches("bifine/", showcase))
SAFETY = (
    Report("safety", TABLE, "safety.summary", safety),
    Report("safety_tasks", TABLE, "safety.by_task", safety),
    Report("safety_sets", TABLE, "safety.means", safety),
)
SAFE_ABLATION = Report(
    "safe_ablation",
    TABLE,
    "safety.means",
    safe_ablation,
    {"title": "safe, less one part at a time"},
)
FEW_LABELS = (
    Report("few_labels", TABLE, "few_labels.table", closed_sets, analysis="few_labels"),
    Report("few_labels_curves", FIGURE, "few_labels.curves", closed_sets, analysis="few_labels"),
)
LISTABLE = (*DCA, *BIFINE, *SEARCHES, *SAFETY, *FEW_LABELS, SAFE_ABLATION)
PAGE = Report("index", (".html",), "page.page")  # the planner fills in what it includes
STUDIES = {"dca": ["dca"], "bifine": ["bifine"], "everything": ["dca", "bifine"]}


def study_reports(params: Params) -> dict[str, list[Report]]:
    # On the demo the digits stand in for the paper's three sets.
    is_demo = params.preset == "demo"
    sets = ["imageclef", "office_caltech", "office31"] if is_demo else params.object_sets
    return {"dca": list(DCA), "bifine": [r for r in BIFINE if sets and r.object_set in ("", *sets)]}


def groups(params: Params) -> dict[str, list[Report]]:
    """The targets that are not files."""
    by_study, every = study_reports(params), reports(params)
    folder = "" if params.tuning.study == "dca" else f"{params.tuning.study}/"
    tune = [every[f"{folder}tuning"], every[f"{folder}tuned"]]
    return {"tune": tune, "safety": list(SAFETY), "few_labels": list(FEW_LABELS)} | {
        target: [*(report for study in studies for report in by_study[study]), PAGE]
        for target, studies in STUDIES.items()
    }


def listed(params: Params) -> list[Report]:
    """The reports that `reports` in params.yaml names."""
    every = reports(params)
    choices = {
        file.removeprefix("reports/"): [*map(every.__getitem__, report.includes), report]
        for report in every.values()
        for file in report.files
        if report not in (PAGE, *FOR_DVC)
    }
    choices |= groups(params)
    found: dict[str, Report] = {}
    for entry in params.reports:
        require(entry := entry.removeprefix("reports/"), choices, "reports", "there is no report")
        found |= {report.name: report for report in choices[entry]}
    return list(found.values())


def tracked(params: Params) -> list[Benchmark]:
    """What DVC's metrics cover: every method, on each finding or set that a listed report shows."""
    shown = [(report, found) for report in listed(params) for found in report.benchmarks(params)]
    problems = {problem for _, found in shown if found.paper for problem in found.problems}
    own_sets = dict.fromkeys(found.name for _, found in shown if not found.paper)
    findings = [hospitals(params).on(finding) for finding in FINDINGS if finding in problems]
    object_sets = [found for report, found in shown if report.object_set]
    return [*findings, *object_sets, *(own(params, name) for name in own_sets)]


FOR_DVC = (
    Report("metrics", (".json",), "tracked.metrics", tracked),
    Report("plots/learning_curves", (".csv",), "tracked.learning_curves", tracked),
    Report("plots/reliability", (".csv",), "tracked.reliability", tracked),
)
REPORTS = {report.name: report for report in (*LISTABLE, PAGE, *FOR_DVC)}


def reports(params: Params) -> dict[str, Report]:
    """The built-in ones, and those of each own set."""
    return REPORTS | {r.name: r for name in params.own_sets for r in own_study(name)}
