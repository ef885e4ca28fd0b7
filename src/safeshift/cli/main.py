"""The `safeshift` command."""

import sys

import typer

from safeshift.cli import data, steps, study
from safeshift.errors import SafeshiftError
from safeshift.progress import say

app = typer.Typer(
    help="Measure and avoid negative transfer between sites.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (study.init, data.check, data.download, study.verify, study.prune, study.share):
    app.command()(command)
app.add_typer(steps.app, name="step", no_args_is_help=True)


def main() -> None:
    try:
        app()
    except SafeshiftError as error:
        say(f"Error: {error}")
        sys.exit(1)
