"""Building the listed reports without Snakemake: the same jobs, one after another."""

from pathlib import Path

from safeshift.progress import say
from safeshift.workflow import catalog
from safeshift.workflow.jobs import Jobs, lock_the_workflow, request_path
from safeshift.workflow.params import Params
from safeshift.workflow.planner import Planner
from safeshift.workflow.requests import Machine, carry_out


def build_reports(params: Params, machine: Machine) -> list[str]:
    """Return their files."""
    reports = catalog.listed(params)
    with lock_the_workflow():
        # Runs are keyed by their data's content, so they are planned once the data are read.
        reading = Planner(params, lambda: params.reports)
        reading.outdated |= {report.name for report in reports if reading.preparation(report)}
        reading.remove_outdated_reports()
        carry_out_all(reading.jobs, machine)

        planner = Planner(params, lambda: params.reports)
        for report in reports:
            planner.report_inputs(report)
        planner.remove_outdated_reports()
        carry_out_all(planner.jobs, machine)
        for name, (request, *_) in planner.planned.items():
            if name in planner.outdated:
                carry_out("report", Path(request), machine)
    return [file for report in reports for file in report.files]


def carry_out_all(jobs: Jobs, machine: Machine) -> None:
    """Each was asked for after those that it needs."""
    waiting = [(step, name) for step, name in jobs.pending if step != "prepared"]
    for done, (step, name) in enumerate(waiting):
        say(f"Job {done + 1} of {len(waiting)}: {step} {name}")
        carry_out(step, request_path(step, name), machine)
