"""Turning the reports that are asked for into the jobs that are due."""

from collections import Counter, defaultdict
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path

from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.progress import say
from safeshift.workflow.artifacts import ARTIFACTS, adopt
from safeshift.workflow.catalog import REPORTS, Report
from safeshift.workflow.cells import Cell
from safeshift.workflow.code import code_keys
from safeshift.workflow.domains import Domain
from safeshift.workflow.jobs import request_path, was_built_from, write_request
from safeshift.workflow.manifests import describe
from safeshift.workflow.params import Params
from safeshift.workflow.runs import Run, differences, in_words
from safeshift.workflow.study import Study


class Planner:
    def __init__(self, params: Params) -> None:
        self.params = params
        self.study = Study(params)
        self.jobs = self.study.jobs
        self.planned: dict[str, list[str]] = {}
        self.outdated: set[str] = set()  # names of the reports that must be built again
        self.reasons: Counter[tuple[str, str]] = Counter()
        self.need_task = cache(self.plan_task)

    @cached_property
    def preparation(self) -> str | None:
        """The job that must end before any run's key is known, if the data are new or changed."""
        self.study.require_data()
        for domain in self.study.domains.values():
            if not domain.is_here:
                say(f"{domain.name} is not under data_root: its pulled hashes stand in for it.")
        needs = [job for domain in self.study.domains.values() for job in domain.need_pin()]
        if not needs:
            return None
        self.jobs.ask("prepared", key_of(needs), {}, needs)
        return key_of(needs)

    def input_jobs(self) -> list[str]:
        domains = self.study.domains.values()
        return [job for domain in domains if domain.is_readable for job in domain.input_jobs]

    def report_inputs(self, report: Report) -> list[str]:
        """The report's manifest, then what it waits for."""
        if report.name not in self.planned:
            self.planned[report.name] = self.plan(report)
            for (method, reason), count in sorted(self.reasons.items()):
                say(f"{count} finished {method} run(s) are due again. Changed {reason}")
            self.reasons.clear()
        return self.planned[report.name]

    def plan(self, report: Report) -> list[str]:
        cells = report.cells(self.params)
        included = [REPORTS[name] for name in report.includes]
        for other in included:
            self.report_inputs(other)
        needs = []
        if report.needs_label_counts:
            self.study.require_data(images=False)
            domains = self.study.domains.values()
            needs += [job for d in domains if d.data_set.has_labels() for job in d.need_labels()]
        for domain in self.study.domains.values() if cells else []:
            domain.adopt_cache()
        trainable = [cell for cell in cells if self.study.can_train(cell)]
        needs += self.need_scores(trainable)
        if report.needs_spectra:
            needs += [job for cell in trainable for job in self.need_spectra(cell)]

        manifest = describe(report, self.study, cells)
        manifest["included_manifests"] = [self.planned[name][0] for name in report.includes]
        path = request_path("report", f"{report.name}-{key_of(manifest)}")
        if needs or not was_built_from(path, report.files):
            write_request(path, manifest)  # being newer than the report, it makes the report due
            self.outdated.add(report.name)
        return [path.as_posix(), *needs, *(file for other in included for file in other.files)]

    def need_scores(self, cells: list[Cell]) -> list[str]:
        """One job for each finding and task, since its runs share their bootstrap resamples."""
        by_task = defaultdict(list)
        for cell in cells:
            by_task[cell.finding, cell.source, cell.target].append(cell)
        return [job for group in by_task.values() for job in self.need_task(frozenset(group))]

    def plan_task(self, cells: frozenset[Cell]) -> list[str]:
        unscored = {
            str(path): cell
            for cell in cells
            if not self.exists(path := self.study.score_path(cell), self.study.run(cell))
        }
        if not unscored:
            return []
        needs = [job for cell in unscored.values() for job in self.need_predictions(cell)]
        task = next(iter(cells))
        target = self.readable(task.target, "scores")
        request = {
            "code": code_keys("safeshift.evaluation.scores"),
            "target": asdict(target.as_target),
            "labels": asdict(target.labels(task.finding)),
            "settings": asdict(self.params.evaluation),
            "scores": {path: str(self.study.run(c).folder.path) for path, c in unscored.items()},
        }
        name = f"{self.params.preset}/{task.finding}/{task.source}-{task.target}-{key_of(request)}"
        return self.jobs.ask("evaluate", name, request, needs)

    def need_predictions(self, cell: Cell) -> list[str]:
        run = self.study.run(cell)
        source, target = self.readable(cell.source, "runs"), self.readable(cell.target, "runs")
        if run.is_finished and run.folder.predictions(target.as_target).exists():
            return []
        step = "predict" if run.is_finished else "train"
        if (step, run.name) in self.jobs.due:
            return [self.jobs.due[step, run.name]]
        targets = [target]
        if run.spec.target is None:  # it serves every target, from one job
            targets = [d for d in self.study.domains.values() if d is not source and d.is_readable]
        if step == "train" and (old := self.study.predecessor(cell)):
            reason = in_words(differences(old.read_record(), run.identity))
            self.reasons[run.spec.method, reason] += 1
        needs = [job for domain in (source, *targets) for job in domain.input_jobs]
        return self.jobs.ask(step, run.name, run.request([d.as_target for d in targets]), needs)

    def need_spectra(self, cell: Cell) -> list[str]:
        run, path = self.study.run(cell), self.study.spectra_path(cell)
        if self.exists(path, run):
            return []
        source, target = self.study.domains[cell.source], self.study.domains[cell.target]
        needs = [*self.need_predictions(cell), *source.input_jobs, *target.input_jobs]
        code = run.identity["code"] | code_keys("safeshift.training.spectra")
        request = run.request([target.as_target]) | {"code": code, "spectra": str(path)}
        return self.jobs.ask("spectra", f"{run.name}-{path.stem}", request, needs)

    def exists(self, aggregate: Path, run: Run) -> bool:
        if aggregate.exists():
            return True
        # Files of a colleague's run are not mixed into a run that was trained here.
        pulled = ARTIFACTS / run.folder.record
        if not run.is_finished or (
            pulled.exists() and pulled.read_bytes() == run.folder.record.read_bytes()
        ):
            adopt(run.folder.path)
        return aggregate.exists()

    def readable(self, name: str, wanted: str) -> Domain:
        domain = self.study.domains[name]
        if not domain.is_readable:
            raise SafeshiftError(
                f"The pulled results lack {wanted} that these settings and this code need, and "
                f"making them takes the data.\n{domain.absence}"
            )
        return domain

    def remove_outdated_reports(self) -> None:
        """So that a failed or killed workflow leaves no old table that looks like its result."""
        for name in self.outdated:
            for file in REPORTS[name].files:
                Path(file).unlink(missing_ok=True)
