"""A report's manifest, and the request to build it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from safeshift import reporting
from safeshift.code import code_of
from safeshift.files import file_digest, key_of
from safeshift.reporting.manifest import Manifest, Result
from safeshift.workflow.benchmarks import Trial
from safeshift.workflow.catalog import Report
from safeshift.workflow.departures import changed_settings, departures
from safeshift.workflow.jobs import request_path
from safeshift.workflow.requests import BuildReport
from safeshift.workflow.study import Study


def report_request(report: Report, study: Study, included: Sequence[str] = ()) -> BuildReport:
    """`included` names the requests of the reports that it reads."""
    params, trials = study.params, study.trials(report.name)
    benchmarks = report.benchmarks(params)
    fingerprints = {domain.name: domain.fingerprint for domain in study.domains_of(trials)}
    configs = {trial.row: trial.config for trial in trials}
    hospitals = study.hospitals if report.needs_label_counts else []
    manifest = Manifest(
        name=report.name,
        is_own=report.name.partition("/")[0] in params.own_sets,
        printed_names=params.printed_names,
        validator=params.tuning.validator,
        builder=report.builder,
        arguments=report.arguments,
        files=report.files,
        includes={name: study.reports[name].files for name in report.includes},
        preset=params.preset,
        seeds=params.seeds,
        model=params.active.model,
        policy=params.labels,
        partial_classes=list(params.partial_classes),
        target_holdout=params.target_holdout,
        evaluation=params.evaluation,
        configs=configs or {row: params.config("methods", row) for row in params.methods},
        training=list(dict.fromkeys(trial.config.training for trial in trials)),
        notes=[benchmark.note for benchmark in benchmarks if benchmark.note],
        departures=departures(trials, fingerprints),
        our_choices=list(dict.fromkeys(b.paper.our_choices for b in benchmarks if b.paper)),
        changed_settings=changed_settings(benchmarks),
        fingerprints=fingerprints,
        label_counts={
            d.name: d.label_table.with_suffix(".json") if d.data_set.has_labels() else d.pulled
            for d in hospitals
        },
        results=[result_of(trial, study, report.analysis) for trial in trials],
    )
    module = f"safeshift.reporting.{report.builder.partition('.')[0]}"
    code = code_of(module, "safeshift.reporting.build")
    path = request_path("report", f"{report.name}-{key_of(manifest, code, resources(), included)}")
    return BuildReport(code, manifest, path.with_suffix(".receipt"))


@cache
def resources() -> list[str]:
    return list(map(file_digest, sorted(Path(reporting.__file__).parent.glob("resources/*.*"))))


def result_of(trial: Trial, study: Study, analysis: str) -> Result:
    benchmark, is_defined = trial.benchmark, study.is_defined(trial)
    return Result(
        row=trial.row,
        set=benchmark.name,
        metric=benchmark.metric,
        problem=trial.problem,
        source=benchmark.short_names[trial.source],
        target=benchmark.short_names[trial.target],
        seed=trial.config.seed,
        score=study.result_path(trial) if is_defined else None,
        analysis=study.result_path(trial, analysis) if is_defined and analysis else None,
    )
