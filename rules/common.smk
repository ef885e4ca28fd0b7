import os
import sys
from contextlib import ExitStack, contextmanager

from safeshift.errors import SafeshiftError
from safeshift.progress import say
from safeshift.reporting.captions import preset_notice
from safeshift.settings import merged
from safeshift.workflow import catalog, jobs, results_page
from safeshift.workflow.params import validate
from safeshift.workflow.planner import Planner

# Rules find the `safeshift` that belongs to this Snakemake, activated or not.
os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])


@contextmanager
def plain_errors():
    """Stop with the message alone. Snakemake would bury it in a traceback."""
    try:
        yield
    except SafeshiftError as error:
        say(f"Error: {error}")
        os._exit(1)


def targets():
    """Snakemake knows them only once it has read the Snakefile."""
    return set(workflow.dag_settings.targets) - {"all"} or PARAMS.reports


def cores():
    """A dry run need not say how many."""
    return workflow.resource_settings.cores or 1


with plain_errors():
    # Laid over it again, since Snakemake adds a user's grid to the usual one.
    PARAMS = validate(merged(config, workflow.config_settings.overwrite_config))
    LISTED = catalog.listed(PARAMS)
    GROUPS = catalog.groups(PARAMS)
    PLANNER = Planner(PARAMS, targets, cores)  # does nothing until a rule asks it
RESOURCES = PARAMS.active.resources

HELD = ExitStack()  # until Snakemake ends

# Progress reaches both the terminal and the log.
LOGGED = " 2>&1 | tee {log:q}"


def request(step):
    return jobs.request_path(step, "{job}").as_posix()


def needs(step):
    return lambda wildcards: jobs.needs_of(step, wildcards.job)


def marker(step):
    return touch(jobs.marker_path(step, "{job}").as_posix())


def log_of(step):
    return jobs.log_path(step, "{job}").as_posix()


def files_of(reports):
    return [file for report in reports for file in report.files]


def wait_for(preparation):
    """Runs are keyed by their data's content, so new or changed data are read before planning."""
    if preparation:
        checkpoints.prepared.get(job=preparation)


def training_inputs(wildcards):
    with plain_errors():
        wait_for(PLANNER.prepare(PLANNER.domains_at_hand))
        return PLANNER.input_jobs()


onstart:
    with plain_errors():
        HELD.enter_context(jobs.lock_the_workflow())
    PLANNER.remove_outdated_reports()
    say(preset_notice(PARAMS.preset))


onsuccess:
    say(preset_notice(PARAMS.preset))


onerror:
    if failures := PLANNER.jobs.failures():
        say("\n  ".join(["These jobs failed, and no report that needs them is built:", *failures]))
