"""A benchmark is tasks, the rows to compare on them, and a metric. Every study is made of some."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations, product
from typing import Any, Literal, Self

from safeshift.data.findings import FINDINGS
from safeshift.data.object_sets import DIGITS, OBJECT_SETS, ObjectSet
from safeshift.data.protocols import protocol_of
from safeshift.errors import SafeshiftError
from safeshift.registry import traits
from safeshift.settings import Case, SettingsError
from safeshift.specs import Config
from safeshift.workflow.params import Params

Pair = tuple[str, str]  # a source and a target
Rows = dict[str, tuple[str, dict[str, Any]]]  # each one's entry in params.yaml, and changes to it
OWN_SNAPSHOTS = 5  # of a run on an own set's findings, for its selection table


@dataclass(frozen=True)
class Paper:
    """The published setting, for captions to say how a result departs from it."""

    steps: int
    when_frozen: str
    our_choices: str
    images: dict[str, int] = field(default_factory=dict)  # roughly, of each domain


DCA = Paper(
    10_000,
    "MCD gets a bottleneck, CST's cycle loss reads the bottleneck, its strong view is dropout, "
    "and DCA mixes features",
    "run length, batches and DCA's threshold are our choices",
    {"chexpert": 191_027, "mimic": 243_000, "nih": 112_120, "openi": 3_818},
)
BIFINE = Paper(
    1_000,
    "SAN's discriminators are narrower, AR's critic trains for less long, and baselines have "
    "shorter runs",
    "BiFine's coefficients and its weight w2 are our reading",
)


@dataclass(frozen=True)
class Trial:
    """One run, scored on one target."""

    row: str
    config: Config
    problem: str
    source: str
    target: str
    unadapted: bool  # the same run, scored by its own unadapted model
    benchmark: "Benchmark" = field(compare=False)


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    params: Params  # under the preset that it runs with
    section: Literal["methods", "partial_methods"]  # of params.yaml, which has its rows
    metric: Literal["auroc", "accuracy"]
    paper: Paper | None  # None for an own set
    domains: dict[str, str]  # from the name that tables give to that of the data set
    pairs: list[Pair]
    problems: Sequence[str]  # findings, or protocols
    other_findings: Sequence[str] = ()  # which a method may read at the source
    rows: Rows | None = None  # None: those that `rows` in params.yaml lists
    note: str = ""

    @property
    def entries(self) -> dict[str, Any]:
        return getattr(self.params, self.section)

    @property
    def listed_rows(self) -> Rows:
        named = self.entries if self.params.rows == ["all"] else self.params.rows
        return plain(*(row for row in named if row in self.entries))

    @cached_property
    def short_names(self) -> dict[str, str]:
        return {name: short for short, name in self.domains.items()}

    def method_of(self, entry: str) -> str:
        return self.entries[entry].get("method", entry)

    def with_baseline(self, baseline: str = "source_only") -> Self:
        return self.of(plain(baseline) | (self.rows or self.listed_rows))

    def on(self, *problems: str) -> Self:
        return replace(self, problems=problems)

    def of(self, rows: Rows) -> Self:
        return replace(self, rows=rows)

    def first(self, count: int) -> Self:
        return replace(self, pairs=self.pairs[:count])

    def nearest(self, source: str, target: str) -> Self:
        """That task if it is here; else one with its source; else one with its target."""
        found = sorted(self.pairs, key=lambda pair: (pair[0] != source, pair[1] != target))[:1]
        why = f"because the paper's {source}->{target} is not in this study"
        note = "".join(
            f"Task: {'->'.join(pair)}, {'as in the paper' if pair == (source, target) else why}."
            for pair in found
        )
        return replace(self, pairs=found, note=note)

    def tasks(self) -> Iterator[tuple[str, Pair, Case]]:
        if not self.pairs:
            raise SafeshiftError(
                f"`hospitals`, `demo_domains` and `object_tasks` leave no task of {self.name}. "
                f"A task needs two domains, and it has: {', '.join(self.domains)}."
            )
        for problem in self.problems:
            protocol = protocol_of(problem)
            pairs = (
                [(source, source) for source, _ in self.pairs] if protocol.within else self.pairs
            )
            for pair in dict.fromkeys(pairs):
                yield problem, pair, Case(self.name, protocol.trained_as, *pair)

    def trials(self) -> Iterator[Trial]:
        """A method that has an unadapted model of its own never appears without it."""
        if not (rows := self.rows or self.listed_rows):
            raise SettingsError(f"rows: this report needs an entry of `{self.section}`; list one")
        resolved: dict[Any, dict[str, Config]] = {}  # most tasks share their settings
        for problem, (source, target), case in self.tasks():
            if (special := self.params.special_cases_of(self.section, case)) not in resolved:
                resolved[special] = {
                    row: self.params.config(self.section, entry, case, **changes)
                    for row, (entry, changes) in rows.items()
                }
            for row, config in resolved[special].items():
                roles = [True, False] if traits(config.method).has_unadapted else [False]
                for unadapted, seed in product(roles, self.params.seeds):
                    task = problem, self.domains[source], self.domains[target]
                    name = row + "_unadapted" * unadapted
                    yield Trial(name, replace(config, seed=seed), *task, unadapted, self)


def plain(*entries: str) -> Rows:
    return {entry: (entry, {}) for entry in entries}


def hospitals(params: Params) -> Benchmark:
    """Chest X-rays, or the digits that stand in for them."""
    names = params.demo_domains if params.preset == "demo" else params.hospitals
    domains, pairs = {name: name for name in names}, list(permutations(names, 2))
    return Benchmark(
        "findings", params, "methods", "auroc", DCA, domains, pairs, params.findings, FINDINGS
    )


def objects(params: Params, name: str, every_pair: bool = False) -> Benchmark:
    """An object set, or the digits that stand in for it. Those always meet the demo's network."""
    params = params.under("demo") if name == DIGITS.name else params
    found = DIGITS if params.preset == "demo" else OBJECT_SETS[name]
    allowed = params.demo_domains if params.preset == "demo" else found.domains
    return between(params, found, allowed, every_pair)


def between(
    params: Params, found: ObjectSet, allowed: Collection[str], every_pair: bool = False
) -> Benchmark:
    domains = {domain: found.domain_name(domain) for domain in found.domains if domain in allowed}
    tasks = dict.fromkeys([*found.tasks, *(permutations(domains, 2) if every_pair else ())])
    pairs = [pair for pair in tasks if set(pair) <= set(domains)]
    pairs = [pair for pair in pairs if {"all", "->".join(pair)} & set(params.object_tasks)]
    protocol = "closed" if params.closed_set else "partial"
    return Benchmark(
        found.name, params, "partial_methods", "accuracy", BIFINE, domains, pairs, [protocol]
    )


def own(params: Params, name: str) -> Benchmark:
    """An entry of `own_sets`. Class folders are closed-set, unless `partial_classes` lists them."""
    entry = params.own_sets[name]
    if entry.root:
        found = params.object_set(name)
        benchmark = replace(between(params, found, found.domains), paper=None, note=found.note)
        return benchmark if name in params.partial_classes else benchmark.on("closed")
    training = replace(params.training, snapshots=params.training.snapshots or OWN_SNAPSHOTS)
    params = params.model_copy(update={"training": training})
    findings = list(dict.fromkeys(entry.findings or params.findings))
    domains, pairs = {name: name for name in entry.hospitals}, [*permutations(entry.hospitals, 2)]
    return Benchmark(name, params, "methods", "auroc", None, domains, pairs, findings, findings)


def listed_sets(params: Params) -> list[Benchmark]:
    names = [DIGITS.name] if params.preset == "demo" else params.object_sets
    return [objects(params, name) for name in names]
