"""Turning the reports that are asked for into the jobs that are still to be done."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from safeshift.files import key_of
from safeshift.progress import say
from safeshift.workflow.catalog import PAGE, STUDIES, Report, study_reports
from safeshift.workflow.domains import DomainFiles
from safeshift.workflow.jobs import write_request
from safeshift.workflow.manifests import report_request
from safeshift.workflow.params import Params
from safeshift.workflow.requests import Request
from safeshift.workflow.scheduler import Scheduler
from safeshift.workflow.study import Study


class Planner:
    def __init__(
        self,
        params: Params,
        targets: Callable[[], Collection[str]] = tuple,
        cores: Callable[[], int] = lambda: 1,
    ) -> None:
        self.params, self.targets, self.study = params, targets, Study(params)
        self.jobs, self.scheduler = self.study.jobs, Scheduler(self.study, cores)
        self.planned: dict[str, list[str]] = {}  # each report's inputs
        self.outdated: set[str] = set()  # names of the reports that must be built again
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
        names = (self.page if report is PAGE else report).includes or [report.name]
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
        for study, benchmarks in self.study.benchmarks.items():
            for domains in map(self.study.all_domains, benchmarks):
                if absent := [d.name for d in domains if not (d.is_here or d.is_pulled)]:
                    say(f"Not under data_root, and so left out with its set: {', '.join(absent)}.")
                else:
                    found[study] += domains
        for reason in self.study.unreadable:
            say(f"Left out: {reason}")
        return found or {"dca": self.study.hospitals}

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
        included = [self.report_inputs(study.reports[name])[0] for name in report.includes]
        if report.needs_label_counts:
            study.require_data(study.hospitals, images=False)
            needs += [
                job for d in study.hospitals if d.data_set.has_labels() for job in d.label_jobs()
            ]
        for domain in self.domains(report.name):
            domain.adopt_cache()
        trials = list(filter(study.is_defined, study.trials(report.name)))
        needs += self.scheduler.jobs_for(trials, report.analysis)

        request = report_request(report, study, included)
        path = request.receipt.with_suffix(".json")
        if needs or not (path.exists() and request.is_done):
            write_request(path, request)  # being newer than the report, it makes the report due
            self.outdated.add(report.name)
        files = [file for name in report.includes for file in study.reports[name].files]
        return [path.as_posix(), *needs, *files]

    def remove_outdated_reports(self) -> None:
        """So that a failed or killed workflow leaves no old table that looks like its result."""
        for name in self.outdated:
            for file in self.study.reports[name].files:
                Path(file).unlink(missing_ok=True)
