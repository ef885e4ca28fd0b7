from functools import partial


def planned(report):
    """The manifest, then the jobs that the report waits for."""
    plan = partial(PLANNER.report_inputs, report)
    return once_prepared(plan) if report.cells else lambda wildcards: plain_errors()(plan)()


def while_data_change(report):
    """Snakemake skips a checkpoint unless some input is newer than the report."""

    def inputs(wildcards):
        with plain_errors():
            if not (report.cells and PLANNER.preparation):
                return []
        PLANNER.outdated.add(report.name)
        return [jobs.request_path("prepared", PLANNER.preparation).as_posix()]

    return inputs


for report_ in catalog.REPORTS.values():

    rule:
        name:
            "report_" + report_.name.replace("/", "_")
        localrule: True
        input:
            planned(report_),
            while_data_change(report_),
        output:
            report_.files,
        log:
            jobs.log_path("report", report_.name).as_posix(),
        shell:
            "safeshift step report {input[0]:q}" + LOGGED
