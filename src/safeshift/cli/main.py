"""The `safeshift` command."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable

import typer

from safeshift.cli import adapting, data, study
from safeshift.errors import DriftError, SafeshiftError
from safeshift.progress import say
from safeshift.workflow.stretches import OutOfTime

DRIFT_STATUS = 3  # 1 is bad input, and 2 a bad option
UNFINISHED_STATUS = 4

app = typer.Typer(
    help="Measure and avoid negative transfer between sites.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing rich would be most of the time that --help takes
)
COMMANDS: list[Callable[..., None]] = [
    *(adapting.adapt, adapting.fit, adapting.predict, adapting.evaluate, adapting.export),
    *(study.init, data.check, data.download, study.plan, study.verify, study.prune, study.share),
    *(study.run, study.lock, study.step),
]
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    # Searching torch's million objects for cycles, at import and at exit, takes over a second.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)  # young objects are searched as often as ever
    atexit.register(gc.freeze)
    # As after Ctrl-C, temporary files are removed on the way out.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except DriftError as error:
        say(str(error))
        sys.exit(DRIFT_STATUS)
    except OutOfTime:
        say("The time is up. Run the same command again to go on.")
        sys.exit(UNFINISHED_STATUS)
    except SafeshiftError as error:
        say(f"Error: {error}")
        sys.exit(1)
