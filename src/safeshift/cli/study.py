"""Commands that look after a study's folder and its runs."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from safeshift.errors import SafeshiftError
from safeshift.workflow.stretches import at_most, between_checkpoints

if TYPE_CHECKING:
    from safeshift.workflow.study import Study

Config = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Override params.yaml, as for Snakemake. Repeatable."),
]
ConfigFiles = Annotated[
    list[Path] | None, typer.Option("--configfile", help="A file of overrides, as for Snakemake.")
]
Reports = Annotated[
    list[str] | None,
    typer.Argument(help="Files under reports/, or targets. By default, those in params.yaml."),
]
Minutes = Annotated[
    float | None,
    typer.Option(min=0.01, max=1e6, help="Then stop, with status 4. Run again to go on."),
]


def open_study(
    config: list[str] | None, files: list[Path] | None, reports: list[str] | None = None
) -> "Study":
    from safeshift.workflow.params import load_params
    from safeshift.workflow.study import Study

    # Snakemake's --config takes several settings. Here the later ones arrive among the reports.
    overrides = [*(config or []), *(word for word in reports or [] if "=" in word)]
    if names := [word for word in reports or [] if "=" not in word]:
        overrides.append(f"reports={','.join(names)}")
    return Study(load_params(overrides, files or []))


def init(directory: Path) -> None:
    """Write a working copy of the workflow into a folder."""
    from safeshift.workflow.scaffold import write_workflow

    write_workflow(directory)
    print(
        f"Wrote the workflow to {directory}. There, run: snakemake --cores all reports/table3.csv"
    )


def step(
    step: Annotated[str, typer.Argument(help="The job's folder in results/jobs/, such as train.")],
    requests: Annotated[
        list[Path], typer.Argument(exists=True, dir_okay=False, help="JSON files.")
    ],
    threads: Annotated[int, typer.Option(min=1)] = 1,
    gpu_slots: Annotated[int, typer.Option(min=1, help="How many jobs may share one GPU.")] = 1,
    checkpoint_seconds: float = 300,
    minutes: Minutes = None,
) -> None:
    """Carry out jobs of the workflow, from their requests in results/jobs/."""
    from safeshift.workflow.requests import Machine, carry_out

    machine = Machine(threads, gpu_slots, between_checkpoints(checkpoint_seconds, minutes))
    with at_most(minutes):
        for request in requests:
            carry_out(step, request, machine)


def run(
    reports: Reports = None,
    config: Config = None,
    configfile: ConfigFiles = None,
    minutes: Minutes = None,
) -> None:
    """Build reports without Snakemake, one job after another."""
    with at_most(minutes):
        from safeshift.workflow.requests import Machine
        from safeshift.workflow.runner import build_reports

        params = open_study(config, configfile, reports).params
        seconds = between_checkpoints(params.checkpoint_seconds, minutes)
        machine = Machine(os.cpu_count() or 1, params.active.resources.gpu_slots, seconds)
        print("\n".join(build_reports(params, machine)))


def plan(
    reports: Reports = None,
    config: Config = None,
    configfile: ConfigFiles = None,
) -> None:
    """Say how many runs are left, and the hours and disk that they will take on this machine."""
    from safeshift.workflow.estimate import estimate

    print(estimate(open_study(config, configfile, reports)))


def share() -> None:
    """Fill artifacts/ with what DVC may push. `dvc repro` calls this."""
    from safeshift.workflow.share import share

    if withheld := ", ".join(share(open_study(None, None))):
        print(f"Not shareable, so only hashes and aggregates are in artifacts/: {withheld}")


def prune(
    preset: str,
    remove: Annotated[bool, typer.Option("--remove", help="Delete the listed runs.")] = False,
    earlier_formats: Annotated[
        bool, typer.Option("--earlier-formats", help="List the runs of format 1 too.")
    ] = False,
    config: Config = None,
    configfile: ConfigFiles = None,
) -> None:
    """List the outdated runs of one preset, and on request remove them."""
    from safeshift.workflow.prune import outdated_runs

    config = [*(config or []), f"preset={preset}"]
    study, others = open_study(config, configfile), []
    for files in [[], *([path] for path in sorted(Path("experiments").glob("*.y*ml")))]:
        with suppress(SafeshiftError):  # one that cannot run asks for nothing
            others.append(open_study(config, files))
    found = list(outdated_runs(study, others))
    runs = [run for run in found if earlier_formats or not run.is_of_earlier_format]
    for run in runs:
        print(f"{run.folder.path}  {run.reason}")
    print(f"{len(runs)} outdated runs of {preset}, {sum(run.size for run in runs) / 1e6:,.1f} MB.")
    if spared := len(found) - len(runs):
        print(f"{spared} runs of an earlier format are spared. --earlier-formats lists them too.")
    if remove:
        removed = sum(run.remove() for run in runs)
        print(f"Removed {removed}." + " The rest are still running." * (removed < len(runs)))
    elif runs:
        print("Add --remove to delete them.")


def verify(
    sample: Annotated[int, typer.Option(min=1, help="How many runs to train again.")] = 3,
    match: Annotated[str, typer.Option(help="Only runs with this text in their path.")] = "",
    seed: Annotated[int, typer.Option(help="Chooses the sample.")] = 0,
    keep: Annotated[
        bool,
        typer.Option(
            "--keep", help="Sample runs that only code outdates, and keep the kinds that repeat."
        ),
    ] = False,
    config: Config = None,
    configfile: ConfigFiles = None,
) -> None:
    """Train some finished runs again, and say whether each comes out the same."""
    from safeshift.workflow.verify import candidates, choose, kind_of, retrain

    study = open_study(config, configfile)
    pool = [run for run in candidates(study, match) if set(run.changes) == {"code"} or not keep]
    if not pool:
        wanted = "that only a change of code outdates" if keep else "with these settings"
        raise SafeshiftError(f"Preset {study.params.preset} has no finished run {wanted}.")
    failed_kinds = set()
    for run in choose(pool, sample, seed, keep):
        is_same, words = retrain(run, study.params.active.resources.gpu_slots)
        print(f"{run.stored.path}: {words}")
        failed_kinds |= set() if is_same else {kind_of(run)}
    if keep:
        kept = [run for run in pool if kind_of(run) not in failed_kinds]
        for run in kept:
            run.keep()
        print(f"Kept {len(kept)} of {len(pool)} runs.")
    if failed_kinds:
        raise typer.Exit(1)


def lock(
    changed: Annotated[
        list[str] | None, typer.Option(help="A method whose numbers you know to have changed.")
    ] = None,
) -> None:
    """After editing safeshift's code, keep the keys of the runs whose numbers stay the same."""
    from safeshift.workflow.lock import renew

    print(
        f"New versions: {', '.join(renew(changed or [])) or 'none'}. Commit the lock with the code."
    )
