"""Progress on standard error: a bar in a terminal, a line now and then in a log."""

import sys
from collections.abc import Callable
from typing import Any

from tqdm import tqdm

LOG_LINE = "{desc}: {n}/{total} {unit} [{elapsed} gone, {remaining} left]"


class LogLines(tqdm):  # type: ignore[type-arg]
    @staticmethod
    def status_printer(file: Any) -> Callable[[str], None]:
        return lambda line: say(line) if line else None


def progress(task: str, total: int | None, unit: str, initial: int = 0) -> "tqdm[Any]":
    counts: dict[str, Any] = {
        "desc": task,
        "total": total,
        "unit": unit,
        "initial": initial,
    }
    if sys.stderr.isatty():
        return tqdm(**counts)
    return LogLines(
        **counts, mininterval=10, bar_format=None if total is None else LOG_LINE, leave=False
    )


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
