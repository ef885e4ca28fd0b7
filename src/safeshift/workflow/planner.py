"""Turning the reports that are asked for into the jobs that are still to be done."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, cached_property
from math import ceil
from pathlib import Path

from safeshift.code import code_of
from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.progress import say
from safeshift.run_folder import Inputs
from safeshift.workflow.artifacts import ARTIFACTS, adopt
from safeshift.workflow.benchmarks import Trial
from safeshift.workflow.catalog import PAGE, REPORTS, STUDIES, Report, study_reports
from safeshift.workflow.domains import DomainFiles
from safeshift.workflow.jobs import request_path, write_request
from safeshift.workflow.manifests import report_request
from safeshift.workflow.migrations import Earlier
from safeshift.workflow.params import Params
from safeshift.workflow.requests import Analyse, Evaluate, OneScore, Request, Train
from safeshift.workflow.runs import Run, differences, in_words
from safeshift.workflow.study import ANALYSES, SCORING, Study


class Planner:
    def __init__(
        self,
        params: Params,
        targets: Callable[[], Collection[str]] = tuple,
        cores: Callable[[], int] = lambda: 1,
    ) -> None:
        self.params, self.targets, self.cores = params, targets, cores
        self.study = Study(params)
        self.jobs = self.study.jobs
        self.planned: dict[str, list[str]] = {}  # each report's inputs
        self.outdated: set[str] = set()  # names of the reports that must be built again
        self.makers: dict[Path, list[str]] = {}  # the job that will write each file
        self.domains = cache(lambda name: self.study.domains_of(self.study.trials(name)))
        self.say_once = cache(say)

    @cached_property
    def page(self) -> Report:
        """It shows the studies that are asked for, and keeps the other if that is up to date."""
        asked = {study for target in self.targets() for study in STUDIES.get(target, [])}
        names: list[str] = []
        for study, reports in study_reports(self.params).items():
            if study in (asked or self.at_hand) or all(map(self.is_up_to_date, reports)):
                names += [report.name for report in reports]
        return replace(PAGE, includes=tuple(names))

    def is_up_to_date(self, report: Report) -> bool:
        if not all(Path(file).exists() for file in report.files):
            return False
        is_prepared = all(domain.is_prepared for domain in self.domains(report.name))
        return is_prepared and report_request(report, self.study).is_done

    def preparation(self, report: Report) -> str | None:
        names = self.page.includes if report is PAGE else [report.name]
        return self.prepare(list(dict.fromkeys(d for name in names for d in self.domains(name))))

    def prepare(self, domains: list[DomainFiles]) -> str | None:
        """The job that must end before any run's key is known, if the data are new or changed."""
        self.study.require_data(domains)
        for name in (domain.name for domain in domains if not domain.is_here):
            self.say_once(f"{name} is not under data_root: its pulled hashes stand in for it.")
        if not (needs := sorted({job for domain in domains for job in domain.preparation})):
            return None
        self.jobs.ask("prepared", key_of(needs), Request({}), needs)
        return key_of(needs)

    @cached_property
    def at_hand(self) -> dict[str, list[DomainFiles]]:
        """Each study's domains, of the benchmarks that are whole. With none, those of the first."""
        found: dict[str, list[DomainFiles]] = defaultdict(list)
        for study, benchmarks in (studies := self.study.benchmarks).items():
            for domains in map(self.study.all_domains, benchmarks):
                if absent := [d.name for d in domains if not (d.is_here or d.is_pulled)]:
                    say(f"Not under data_root, and so left out with its set: {', '.join(absent)}.")
                else:
                    found[study] += domains
        return found or {"dca": self.study.all_domains(studies["dca"][0])}

    @property
    def domains_at_hand(self) -> list[DomainFiles]:
        return [domain for domains in self.at_hand.values() for domain in domains]

    def input_jobs(self) -> list[str]:
        return [job for d in self.domains_at_hand if d.is_readable for job in d.input_jobs]

    def report_inputs(self, report: Report) -> list[str]:
        """The report's request, then what it waits for."""
        if report.name not in self.planned:
            self.planned[report.name] = self.plan(self.page if report is PAGE else report)
        return self.planned[report.name]

    def plan(self, report: Report) -> list[str]:
        study, needs = self.study, []
        included = [self.report_inputs(REPORTS[name])[0] for name in report.includes]
        if report.needs_label_counts:
            study.require_data(
                listed := study.all_domains(study.benchmarks["dca"][0]), images=False
            )
            needs += [job for d in listed if d.data_set.has_labels() for job in d.label_jobs()]
        for domain in self.domains(report.name):
            domain.adopt_cache()
        trials = list(filter(study.is_defined, study.trials(report.name)))
        unscored = [trial for trial in trials if not self.exists(trial)]
        unanalysed = [t for t in trials if report.analysis and not self.exists(t, report.analysis)]
        self.plan_runs([*unscored, *unanalysed])
        self.plan_scores(unscored)
        needs += {job for trial in unscored for job in self.makers[study.result_path(trial)]}
        needs += [job for trial in unanalysed for job in self.plan_analysis(trial, report.analysis)]

        request = report_request(report, study, included)
        path = request.receipt.with_suffix(".json")
        if needs or not (path.exists() and request.is_done):
            write_request(path, request)  # being newer than the report, it makes the report due
            self.outdated.add(report.name)
        files = [file for name in report.includes for file in REPORTS[name].files]
        return [path.as_posix(), *sorted(needs), *files]

    def exists(self, trial: Trial, analysis: str = "") -> bool:
        path, run = self.study.result_path(trial, analysis), self.study.run(trial)
        if path in self.makers or path.exists():
            return path not in self.makers
        # Files of a colleague's run are not mixed into a run that was trained here.
        pulled, record = ARTIFACTS / run.folder.record, run.folder.record
        if not run.is_finished or (pulled.exists() and pulled.read_bytes() == record.read_bytes()):
            adopt(run.folder.path)
        return path.exists()

    def predictions(self, trial: Trial) -> Path:
        return self.study.run(trial).folder.predictions(self.study.scored(trial)[0])

    def plan_runs(self, trials: list[Trial]) -> None:
        """Runs that read the same domains share a job, and so start torch once."""
        wanted: dict[Run, dict[Inputs, Trial]] = defaultdict(dict)
        for trial in trials:
            if self.predictions(trial) not in self.makers:
                wanted[self.study.run(trial)].setdefault(self.study.scored(trial)[0], trial)
        groups: dict[tuple[str, tuple[DomainFiles, ...]], dict[Run, list[Inputs]]] = defaultdict(
            dict
        )
        reasons: Counter[tuple[str, str]] = Counter()
        for run, asked in wanted.items():
            domains = self.study.domains_of(asked.values())
            require_readable(domains)
            is_new = not (run.is_finished or run.folder.record in self.makers)
            for sibling in run.siblings() if is_new else []:
                Earlier(sibling, run, list(asked)).migrate()
            if not run.request(list(asked)).is_done:
                step = "train" if is_new and not run.is_finished else "predict"
                groups[step, tuple(domains)][run] = list(asked)
                if step == "train" and (old := self.study.predecessor(next(iter(asked.values())))):
                    reasons[
                        run.spec.method, in_words(differences(old.read_record(), run.record))
                    ] += 1
        for (method, reason), count in sorted(reasons.items()):
            say(f"{count} finished {method} run(s) are due again. Changed {reason}")
        for_each_core = ceil(sum(map(len, groups.values())) / self.cores())
        for (step, sides), runs in groups.items():
            size = min(sides[0].params.active.resources.runs_per_job, for_each_core)
            for start in range(count := ceil(len(runs) / size)):
                self.plan_job(step, sides, dict(list(runs.items())[start::count]))

    def plan_job(
        self, step: str, sides: tuple[DomainFiles, ...], runs: dict[Run, list[Inputs]]
    ) -> None:
        requests = {
            run.name: Train(run.provenance["code"], [run.request(t)]) for run, t in runs.items()
        }
        (name, request), *others = requests.items()
        if others:
            for name, one in requests.items():  # so that each can also be started by hand
                write_request(request_path(step, name), one)
            code = {module: key for one in requests.values() for module, key in one.code.items()}
            request = Train(code, [one.runs[0] for one in requests.values()])
            task = "-".join(side.name for side in sides)
            name = f"{sides[0].params.preset}/{task}/{len(runs)}_runs-{key_of(list(requests))}"
        if step == "predict":  # another report may ask the same runs for other targets
            name += f"-{key_of(list(runs.values()))}"
        needs = [job for side in sides for job in side.input_jobs]
        needs += [job for run in runs for job in self.makers.get(run.folder.record, [])]
        job = self.jobs.ask(step, name, request, needs)
        for run, targets in runs.items():
            self.makers.setdefault(run.folder.record, job)
            self.makers |= dict.fromkeys(map(run.folder.predictions, targets), job)

    def plan_scores(self, trials: list[Trial]) -> None:
        """One job for each source and target."""
        by_pair: dict[tuple[str, str], dict[Path, Trial]] = defaultdict(dict)
        for trial in trials:
            if (path := self.study.result_path(trial)) not in self.makers:
                by_pair[trial.source, trial.target][path] = trial
        for (source, target), unscored in by_pair.items():
            scores = [
                OneScore(
                    t.benchmark.metric,
                    *self.study.scored(t),
                    self.study.run(t).folder,
                    t.unadapted,
                    path,
                )
                for path, t in unscored.items()
            ]
            needs = [
                job for t in unscored.values() for job in self.makers.get(self.predictions(t), [])
            ]
            request = Evaluate(code_of(SCORING), self.params.evaluation, scores)
            name = f"{self.params.preset}/{source}-{target}-{key_of(list(unscored))}"
            self.makers |= dict.fromkeys(unscored, self.jobs.ask("evaluate", name, request, needs))

    def plan_analysis(self, trial: Trial, analysis: str) -> list[str]:
        run, path = self.study.run(trial), self.study.result_path(trial, analysis)
        needs = [job for side in self.study.sides(trial) for job in side.input_jobs]
        needs += self.makers.get(run.folder.record, [])
        code = run.provenance["code"] | code_of(ANALYSES)
        request = Analyse(code, analysis, run.spec, run.folder, *self.study.scored(trial), path)
        return self.jobs.ask("analyse", f"{run.name}-{path.stem}", request, needs)

    def remove_outdated_reports(self) -> None:
        """So that a failed or killed workflow leaves no old table that looks like its result."""
        for name in self.outdated:
            for file in REPORTS[name].files:
                Path(file).unlink(missing_ok=True)


def require_readable(domains: list[DomainFiles]) -> None:
    for domain in domains:
        if not domain.is_readable:
            raise SafeshiftError(
                "The pulled results lack runs or scores that these settings and this code need, "
                f"and making them takes the data.\n{domain.absence}"
            )
