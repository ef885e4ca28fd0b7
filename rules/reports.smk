def planned(report):
    """The report's manifest, then the jobs that it waits for."""

    def inputs(wildcards):
        with plain_errors():
            if report.cells(PARAMS):
                wait_for_data()
            return PLANNER.report_inputs(report)

    return inputs


def while_data_change(report):
    """Snakemake skips a checkpoint unless some input is newer than the report."""

    def inputs(wildcards):
        with plain_errors():
            if not (report.cells(PARAMS) and PLANNER.preparation):
                return []
        PLANNER.outdated.add(report.name)
        return [jobs.request_path("prepared", PLANNER.preparation).as_posix()]

    return inputs


for entry in catalog.REPORTS.values():

    rule:
        name:
            "report_" + entry.name.replace("/", "_")
        localrule: True
        input:
            planned(entry),
            while_data_change(entry),
        output:
            entry.files,
        log:
            jobs.log_path("report", entry.name).as_posix(),
        shell:
            "safeshift step report {input[0]:q}" + LOGGED
