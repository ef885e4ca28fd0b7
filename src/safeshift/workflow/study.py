"""The study that the settings, the data and the code describe now: where each result belongs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from safeshift.code import code_of
from safeshift.data.cohort import Labels
from safeshift.data.protocols import PROTOCOLS, protocol_of
from safeshift.data.row_keys import copies_per_image
from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.registry import traits
from safeshift.run_folder import Inputs, RunFolder, RunSpec
from safeshift.workflow import catalog, variants
from safeshift.workflow.benchmarks import Benchmark, Trial, hospitals, listed_sets, own
from safeshift.workflow.domains import DomainFiles
from safeshift.workflow.jobs import Jobs
from safeshift.workflow.params import Params
from safeshift.workflow.runs import Run, Stored, differences

SCORING, ANALYSES = "safeshift.evaluation.scores", "safeshift.training.analyses"


class Study:
    def __init__(self, params: Params) -> None:
        self.params, self.jobs, self.reports = params, Jobs(), catalog.reports(params)
        self.domains: dict[str, DomainFiles] = {}
        self.runs: dict[str, Run] = {}  # one object for each
        self.unreadable: list[str] = []  # why own sets are not among the benchmarks
        # Most reports ask for the same thousands of trials.
        self.run, self.result_path = cache(self.find_run), cache(self.find_result)
        self.trials = cache(self.find_trials)

    def find_trials(self, report: str) -> list[Trial]:
        benchmarks = self.reports[report].benchmarks(self.params)
        return list(dict.fromkeys(trial for found in benchmarks for trial in found.trials()))

    def domain(self, benchmark: Benchmark, name: str) -> DomainFiles:
        if name not in self.domains:
            self.domains[name] = DomainFiles(name, benchmark.params, self.jobs)
        return self.domains[name]

    def all_domains(self, benchmark: Benchmark) -> list[DomainFiles]:
        return [self.domain(benchmark, name) for name in benchmark.domains.values()]

    def sides(self, trial: Trial) -> list[DomainFiles]:
        return [self.domain(trial.benchmark, name) for name in (trial.source, trial.target)]

    def domains_of(self, trials: Iterable[Trial]) -> list[DomainFiles]:
        return list(dict.fromkeys(domain for trial in trials for domain in self.sides(trial)))

    @cached_property
    def benchmarks(self) -> dict[str, list[Benchmark]]:
        """Of each study that params.yaml lists. An unreadable own set holds up no other."""
        studies = {"dca": [hospitals(self.params)], "bifine": listed_sets(self.params)}
        for name in self.params.own_sets:
            try:
                studies[name] = [own(self.params, name)]
            except SafeshiftError as error:
                self.unreadable.append(str(error))
        return studies

    @cached_property
    def hospitals(self) -> list[DomainFiles]:
        return self.all_domains(hospitals(self.params))

    def require_data(self, domains: Sequence[DomainFiles], images: bool = True) -> None:
        def is_present(domain: DomainFiles) -> bool:
            return domain.is_pulled or (domain.is_here if images else domain.data_set.has_labels())

        if absent := [domain for domain in domains if not is_present(domain)]:
            present = [domain.name for domain in self.hospitals if is_present(domain)]
            some = ",".join(present if len(present) > images else ["nih", "openi"])
            raise SafeshiftError(
                "Some data sets are missing:\n"
                + "".join(f"- {domain.absence}\n" for domain in absent)
                + f"`data_root` is {self.params.data_root}; `safeshift check` says what it holds.\n"
                "`hospitals`, `object_sets` and `reports` in params.yaml say what is needed. The "
                "target `dca` needs only X-rays. To run with only some hospitals, add:\n"
                f"  --config preset={self.params.preset} data_root=DIR 'hospitals=[{some}]'"
            )

    def require_prepared(self, domains: Sequence[DomainFiles], to_train: bool = False) -> None:
        """For commands that run outside the workflow, and so cannot wait for its jobs."""
        self.require_data(domains)
        if stale := [
            domain.name
            for domain in domains
            if domain.preparation or (to_train and domain.is_readable and domain.input_jobs)
        ]:
            raise SafeshiftError(
                f"The caches of {', '.join(stale)} are not up to date. "
                "Run `snakemake --cores all inputs` with the same settings first."
            )

    def is_defined(self, trial: Trial) -> bool:
        """Whether its source has two classes to learn, and its target this problem's labels.

        A target without any labels is adapted to all the same, for its predictions.
        """
        (source, target), protocol = self.sides(trial), protocol_of(trial.problem)
        scored = target.fingerprint.splits[protocol.scored]
        classes = sum(map(bool, source.fingerprint.splits[protocol.source].counts))
        has_labels = any(any(split.counts) for split in target.fingerprint.splits.values())
        return classes > 1 and (any(scored.counts) or not has_labels)

    def adapted_on(self, trial: Trial) -> Inputs:
        inputs = self.sides(trial)[1].inputs[protocol_of(trial.problem).target]
        return replace(inputs, holdout=float(self.params.target_holdout))

    def scored(self, trial: Trial) -> tuple[Inputs, Labels]:
        target, protocol = self.sides(trial)[1], protocol_of(trial.problem)
        is_adapted_on = protocol.scored == protocol.target
        inputs = self.adapted_on(trial) if is_adapted_on else target.inputs[protocol.scored]
        return inputs, target.fingerprint.splits[protocol.scored].labels

    def find_run(self, trial: Trial) -> Run:
        source, protocol = self.sides(trial)[0], protocol_of(trial.problem)
        splits, others = source.fingerprint.splits, trial.benchmark.other_findings
        others = others if traits(trial.config.method).reads_other_findings else ()
        related = tuple(splits[other].labels for other in others if other != trial.problem)
        classes, model = len(splits[protocol.source].counts), trial.config.model
        names = tuple(source.data_set.classes[:classes]) if model.views else ()
        spec = RunSpec(
            **vars(trial.config),
            classes=classes,
            source=source.inputs[protocol.source],
            source_labels=splits[protocol.source].labels,
            target=self.adapted_on(trial) if sees_target(trial) else None,
            related_labels=related,
            backbone_sha256=source.backbone_sha256,
            class_names=names if model.text_backbone else (),
            disturbed=copies_per_image(source.fingerprint.images) if names else 0.0,
        )
        run = Run(source.params.preset, protocol.trained_as, spec)
        return self.runs.setdefault(run.name, run)

    def find_result(self, trial: Trial, analysis: str = "") -> Path:
        """Its score, or else what the analysis finds."""
        target, labels = self.scored(trial)
        causes = code_key(ANALYSES) if analysis else (self.params.evaluation, code_key(SCORING))
        key = key_of(target.key, trial.unadapted, labels.key, causes)
        return self.run(trial).folder.path / (analysis or "scores") / f"{trial.target}-{key}.json"

    def trials_like(self, stored: Stored) -> list[Trial]:
        """All that some report could ask of this run's method, task and seed, if it is listed."""
        trials: list[Trial] = []
        for benchmark in (found for study in self.benchmarks.values() for found in study):
            short, problems = benchmark.short_names, benchmark.other_findings or PROTOCOLS
            sides = {stored.source, stored.target or stored.source}
            if sides <= set(short) and stored.problem in problems:
                targets = [stored.target] if stored.target else sorted(set(short) - {stored.source})
                pairs = [(short[stored.source], short[target]) for target in targets]
                rows = variants.every_row(benchmark, stored.method)
                params = benchmark.params.model_copy(update={"seeds": [stored.seed]})
                like = replace(benchmark.on(stored.problem), pairs=pairs, rows=rows, params=params)
                trials += like.trials() if rows and pairs else []
        return trials

    def predecessor(self, trial: Trial) -> RunFolder | None:
        """The outdated run that is most like the one that this trial needs."""
        run, benchmark = self.run(trial), trial.benchmark
        if not (siblings := run.siblings()):
            return None
        stored = Stored(
            run.folder, trial.problem, trial.source, trial.target, run.spec.method, run.spec.seed
        )
        # An entry's old settings may happen to be those of a variant, such as one of Figure 5's.
        is_entry = trial.row.removesuffix("_unadapted") in benchmark.entries
        current = {
            self.run(other).folder
            for other in self.trials_like(stored)
            if other.row in benchmark.entries or not is_entry
        }

        def distance(folder: RunFolder) -> tuple[int, int]:
            found = differences(folder.read_record(), run.record)
            return len(found.get("settings", [])), sum(map(len, found.values()))

        return min((f for f in siblings if f not in current), key=distance, default=None)


def sees_target(trial: Trial) -> bool:
    """If not, one run serves every target."""
    return traits(trial.config.method).adapts or trial.config.training.snapshots > 0


@cache
def code_key(module: str) -> str:
    return key_of(code_of(module))
