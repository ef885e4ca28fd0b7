"""Turning the reports that are asked for into the jobs that are due."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from safeshift.code import code_of
from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.progress import say
from safeshift.specs import Inputs
from safeshift.workflow.artifacts import ARTIFACTS, adopt
from safeshift.workflow.catalog import PAGE, REPORTS, STUDIES, Report, study_reports
from safeshift.workflow.cells import Cell
from safeshift.workflow.domains import Domain
from safeshift.workflow.jobs import request_path, was_built_from, write_request
from safeshift.workflow.manifests import describe
from safeshift.workflow.params import Params
from safeshift.workflow.runs import Run, differences, in_words
from safeshift.workflow.study import Study, scoring_code


class Planner:
    def __init__(self, params: Params, targets: Callable[[], Collection[str]] = tuple) -> None:
        self.params = params
        self.targets = targets
        self.study = Study(params)
        self.jobs = self.study.jobs
        self.planned: dict[str, list[str]] = {}
        self.outdated: set[str] = set()  # names of the reports that must be built again
        self.predicted: dict[str, list[Inputs]] = defaultdict(list)  # by each run's job
        self.reasons: Counter[tuple[str, str]] = Counter()
        self.need_task = cache(self.plan_task)
        self.cells = cache(lambda name: REPORTS[name].cells(params))
        self.domains = cache(lambda name: self.study.domains_of(self.cells(name)))
        self.need_pin = cache(self.plan_pin)

    @cached_property
    def page(self) -> Report:
        """It shows the studies that are asked for, and keeps the other if that is up to date."""
        asked = {study for target in self.targets() for study in STUDIES.get(target, [])}
        names: list[str] = []
        for study in STUDIES["everything"]:
            reports = study_reports(self.params, study)
            if study in (asked or self.at_hand) or all(map(self.is_up_to_date, reports)):
                names += [report.name for report in reports]
        return replace(PAGE, includes=tuple(names))

    def is_up_to_date(self, report: Report) -> bool:
        if not all(Path(file).exists() for file in report.files):
            return False
        if not all(domain.is_prepared for domain in self.domains(report.name)):
            return False
        return was_built_from(self.manifest(report, self.cells(report.name))[0], report.files)

    def preparation(self, report: Report) -> str | None:
        names = self.page.includes if report is PAGE else [report.name]
        return self.prepare(list(dict.fromkeys(d for name in names for d in self.domains(name))))

    def prepare(self, domains: list[Domain]) -> str | None:
        """The job that must end before any run's key is known, if the data are new or changed."""
        self.study.require_data(domains)
        needs = sorted({job for domain in domains for job in self.need_pin(domain)})
        if not needs:
            return None
        self.jobs.ask("prepared", key_of(needs), {}, needs)
        return key_of(needs)

    def plan_pin(self, domain: Domain) -> list[str]:
        if not domain.is_here:
            say(f"{domain.name} is not under data_root: its pulled hashes stand in for it.")
        return domain.need_pin()

    @cached_property
    def at_hand(self) -> dict[str, list[Domain]]:
        """Each study's domains: the hospitals if any is here, and every whole object set."""
        hospitals, *object_sets = self.study.families
        here = {d for family in self.study.families for d in family if d.is_here or d.is_pinned}
        objects = [domain for family in object_sets if here >= set(family) for domain in family]
        found = {
            "dca": hospitals if here & set(hospitals) or not objects else [],
            "bifine": objects,
        }
        return {study: domains for study, domains in found.items() if domains}

    @property
    def domains_at_hand(self) -> list[Domain]:
        return [domain for domains in self.at_hand.values() for domain in domains]

    def input_jobs(self) -> list[str]:
        return [job for d in self.domains_at_hand if d.is_readable for job in d.input_jobs]

    def report_inputs(self, report: Report) -> list[str]:
        """The report's manifest, then what it waits for."""
        if report.name not in self.planned:
            self.planned[report.name] = self.plan(self.page if report is PAGE else report)
            for (method, reason), count in sorted(self.reasons.items()):
                say(f"{count} finished {method} run(s) are due again. Changed {reason}")
            self.reasons.clear()
        return self.planned[report.name]

    def plan(self, report: Report) -> list[str]:
        cells = self.cells(report.name)
        included = [REPORTS[name] for name in report.includes]
        for other in included:
            self.report_inputs(other)
        needs = []
        if report.needs_label_counts:
            hospitals = self.study.hospitals
            self.study.require_data(hospitals, images=False)
            needs += [job for d in hospitals if d.data_set.has_labels() for job in d.need_labels()]
        for domain in self.domains(report.name):
            domain.adopt_cache()
        trainable = [cell for cell in cells if self.study.can_train(cell)]
        needs += self.need_scores(trainable)
        if report.analysis:
            needs += [
                job for cell in trainable for job in self.need_analysis(cell, report.analysis)
            ]

        path, manifest = self.manifest(report, cells)
        if needs or not was_built_from(path, report.files):
            write_request(path, manifest)  # being newer than the report, it makes the report due
            self.outdated.add(report.name)
        return [path.as_posix(), *needs, *(file for other in included for file in other.files)]

    def manifest(self, report: Report, cells: list[Cell]) -> tuple[Path, dict[str, Any]]:
        manifest = describe(report, self.study, cells)
        manifest["included_manifests"] = [self.planned[name][0] for name in report.includes]
        return request_path("report", f"{report.name}-{key_of(manifest)}"), manifest

    def need_scores(self, cells: list[Cell]) -> list[str]:
        """One job for each problem and task, since its runs share their bootstrap resamples."""
        by_task = defaultdict(list)
        for cell in cells:
            by_task[cell.problem, cell.source, cell.target].append(cell)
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
        self.readable(task.target, "scores")
        target = self.study.target(task)
        request = {
            "code": scoring_code(task),
            "target": asdict(target.inputs),
            "labels": asdict(target.labels),
            "settings": None if task.is_object_task else asdict(self.params.evaluation),
            "scores": {
                path: [str(self.study.run(cell).folder.path), cell.recipe.unadapted]
                for path, cell in sorted(unscored.items())
            },
        }
        preset = self.study.run(task).preset
        name = f"{preset}/{task.problem}/{task.source}-{task.target}-{key_of(request)}"
        return self.jobs.ask("evaluate", name, request, needs)

    def need_predictions(self, cell: Cell) -> list[str]:
        run = self.study.run(cell)
        source, target = self.readable(cell.source, "runs"), self.readable(cell.target, "runs")
        if run.is_finished and run.folder.predictions(self.study.target(cell).inputs).exists():
            return []
        step = "predict" if run.is_finished else "train"
        wanted = self.predicted[run.name]
        if self.study.target(cell).inputs in wanted:
            return [self.jobs.due[step, run.name]]
        targets = [target]
        if run.spec.target is None:  # it serves every target, from one job
            targets = [d for d in self.study.hospitals if d is not source and d.is_readable]
        if step == "train" and not wanted and (old := self.study.predecessor(cell)):
            reason = in_words(differences(old.read_record(), run.identity))
            self.reasons[run.spec.method, reason] += 1
        needs = [job for domain in (source, *targets) for job in domain.input_jobs]
        wanted += [domain.as_scored(cell.problem).inputs for domain in targets]
        self.jobs.due.pop((step, run.name), None)  # it may have been asked for other images
        return self.jobs.ask(step, run.name, run.request(wanted), needs)

    def need_analysis(self, cell: Cell, analysis: str) -> list[str]:
        run, path = self.study.run(cell), self.study.analysis_path(cell, analysis)
        if self.exists(path, run):
            return []
        domains = self.study.domain(cell.source), self.study.domain(cell.target)
        needs = [*self.need_predictions(cell), *(job for d in domains for job in d.input_jobs)]
        target = self.study.target(cell)
        request = run.request([target.inputs]) | {
            "code": run.identity["code"] | code_of(f"safeshift.training.{analysis}"),
            "analysis": analysis,
            "labels": asdict(target.labels),
            "result": str(path),
        }
        return self.jobs.ask("analyse", f"{run.name}-{path.stem}", request, needs)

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
        domain = self.study.domain(name)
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
