"""Commands that look after a study's folder and its runs."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from safeshift.errors import SafeshiftError

if TYPE_CHECKING:
    from safeshift.workflow.study import Study

Config = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Override params.yaml, as for Snakemake. Repeatable."),
]
ConfigFiles = Annotated[
    list[Path] | None, typer.Option("--configfile", help="A file of overrides, as for Snakemake.")
]


def open_study(config: list[str] | None, files: list[Path] | None) -> "Study":
    from safeshift.workflow.params import load_params
    from safeshift.workflow.study import Study

    return Study(load_params(config or [], files or []))


def init(directory: Path) -> None:
    """Write a working copy of the workflow into a folder."""
    from safeshift.workflow.scaffold import write_workflow

    write_workflow(directory)
    print(
        f"Wrote the workflow to {directory}. There, run: snakemake --cores all reports/table3.csv"
    )


def plan(
    reports: Annotated[
        list[str] | None,
        typer.Argument(help="Files under reports/, or targets. By default, those in params.yaml."),
    ] = None,
    config: Config = None,
    configfile: ConfigFiles = None,
) -> None:
    """Say how many runs are left, and the hours and disk that they will take on this machine."""
    from safeshift.training.timing import Stopwatch
    from safeshift.workflow.estimate import estimate

    overrides = [*(config or []), *([f"reports={','.join(reports)}"] if reports else [])]
    study = open_study(overrides, configfile)
    print(estimate(study, Stopwatch(study.params.active.resources.threads)))


def share() -> None:
    """Fill artifacts/ with what DVC may push. `dvc repro` calls this."""
    from safeshift.workflow.share import share

    if withheld := share(open_study(None, None)):
        print(
            f"Not shareable, so only hashes and aggregates are in artifacts/: {', '.join(withheld)}"
        )


def prune(
    preset: str,
    remove: Annotated[bool, typer.Option("--remove", help="Delete the listed runs.")] = False,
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
    runs = list(outdated_runs(study, others))
    for run in runs:
        print(f"{run.folder.path}  {run.reason}")
    print(f"{len(runs)} outdated runs of {preset}, {sum(run.size for run in runs) / 1e6:,.1f} MB.")
    if remove:
        removed = sum(run.remove() for run in runs)
        print(
            f"Removed {removed}." + (" The rest are still running." if removed < len(runs) else "")
        )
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
    from safeshift.workflow import verify as verification

    study = open_study(config, configfile)
    pool = [c for c in verification.candidates(study, match) if c.is_keepable or not keep]
    if not pool:
        wanted = "that only a change of code outdates" if keep else "with these settings"
        raise SafeshiftError(f"Preset {study.params.preset} has no finished run {wanted}.")
    failed_kinds = set()
    for candidate in verification.choose(pool, sample, seed, keep):
        outcome = verification.retrain(candidate, study.params.active.resources.gpu_slots)
        print(f"{candidate.stored.path}: {outcome.words}")
        if not outcome.same:
            failed_kinds.add(candidate.kind)
    if keep:
        kept = [candidate for candidate in pool if candidate.kind not in failed_kinds]
        for candidate in kept:
            verification.keep(candidate)
        print(f"Kept {len(kept)} of {len(pool)} runs.")
    if failed_kinds:
        raise typer.Exit(1)
