"""The `safeshift` command."""

import sys
from collections.abc import Callable

import typer

from safeshift.cli import adapting, data, steps, study
from safeshift.errors import SafeshiftError
from safeshift.progress import say

app = typer.Typer(
    help="Measure and avoid negative transfer between sites.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
PANELS: dict[str, list[Callable[..., None]]] = {
    "Your own images": [adapting.adapt, adapting.predict, adapting.evaluate],
    "The studies": [
        *(study.init, data.check, data.download),
        *(study.plan, study.verify, study.prune, study.share),
    ],
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(steps.app, name="step", no_args_is_help=True, rich_help_panel="The studies")


def main() -> None:
    try:
        app()
    except SafeshiftError as error:
        say(f"Error: {error}")
        sys.exit(1)
