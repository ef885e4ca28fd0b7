def planned(report):
    """The report's manifest, then the jobs that it waits for."""

    def inputs(wildcards):
        with plain_errors():
            wait_for(PLANNER.preparation(report))
            return PLANNER.report_inputs(report)

    return inputs


def while_data_change(report):
    """Snakemake skips a checkpoint unless some input is newer than the report."""

    def inputs(wildcards):
        with plain_errors():
            if not (preparation := PLANNER.preparation(report)):
                return []
        PLANNER.outdated.add(report.name)
        return [jobs.request_path("prepared", preparation).as_posix()]

    return inputs


for entry in catalog.reports(PARAMS).values():

    rule:
        name:
            "report_" + entry.name.replace("/", "_" if entry.name in catalog.REPORTS else "__")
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


def page_tables(wildcards):
    with plain_errors():
        return results_page.tables_of(results_page.experiment_of(workflow.overwrite_configfiles))


rule results_page:
    """Write one experiment's tables into docs/results.md. `make results` does so for each."""
    localrule: True
    input:
        page_tables,
        files_of(LISTED),
    run:
        results_page.rewrite(results_page.experiment_of(workflow.overwrite_configfiles))
