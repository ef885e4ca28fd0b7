"""The commands that look at data and fetch it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

DATA_ROOT_HELP = "The folder that holds the sets. By default, data_root in params.yaml."


class OpenSet(StrEnum):
    NIH = "nih"
    OPENI = "openi"
    OFFICE31 = "office31"
    OFFICE_CALTECH = "office_caltech"
    OFFICE_HOME = "office_home"


def check(data_root: Annotated[Path | None, typer.Argument(help=DATA_ROOT_HELP)] = None) -> None:
    """Say what is there of each set, what is missing, and how to get it."""
    from safeshift.data.check import inspect, inspect_objects, inspect_own_set
    from safeshift.data.object_sets import REAL_SETS
    from safeshift.data.sets.registry import HOSPITALS, Whereabouts

    own, own_sets = {}, {}
    if data_root is None or Path("params.yaml").exists():
        from safeshift.workflow.params import load_params

        params = load_params()
        data_root, own_sets = data_root or params.data_root, params.own_sets
        own = {name: params.whereabouts(name) for name in params.own_hospitals}
    typer.echo(f"Data root: {data_root}{'' if data_root.is_dir() else ' (no such folder)'}")
    hospitals = [*(Whereabouts(name, data_root) for name in HOSPITALS), *own.values()]
    inspections = [inspect(hospital.open()) for hospital in hospitals]
    inspections += [inspect_objects(object_set, data_root) for object_set in REAL_SETS]
    inspections += [inspect_own_set(name, entry) for name, entry in own_sets.items() if entry.root]
    for inspection in inspections:
        typer.echo(f"\n{inspection}")
    if any(inspection.faulty for inspection in inspections):
        raise typer.Exit(1)


def download(
    name: Annotated[OpenSet, typer.Argument(help="The set: NIH is 45 GB, Open-i 1.4 GB.")],
    data_root: Annotated[Path | None, typer.Option(help=DATA_ROOT_HELP)] = None,
) -> None:
    """Download, check and unpack an open set. Run it again to resume."""
    from safeshift.data.check import inspect, inspect_objects
    from safeshift.data.download import download as download_set
    from safeshift.data.download import download_objects
    from safeshift.data.object_sets import OBJECT_SETS
    from safeshift.data.sets.registry import Whereabouts
    from safeshift.data.sources import OBJECT_SOURCES, SOURCES

    if data_root is None:
        from safeshift.workflow.params import load_params

        data_root = load_params().data_root
    if name in OBJECT_SOURCES:
        download_objects(name.value, data_root, OBJECT_SOURCES[name])
        inspection = inspect_objects(OBJECT_SETS[name], data_root)
    else:
        download_set(name.value, data_root, SOURCES[name])
        inspection = inspect(Whereabouts(name.value, data_root).open())
    typer.echo(str(inspection))
    if inspection.faulty:
        raise typer.Exit(1)
