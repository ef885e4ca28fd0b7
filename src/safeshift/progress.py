"""Progress on standard error: a bar in a terminal, a line now and then in a log."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

LOG_LINE = "{desc}: {n}/{total} {unit} [{elapsed} gone, {remaining} left]"


class LogLines(tqdm):  # type: ignore[type-arg]
    @staticmethod
    def status_printer(file: Any) -> Callable[[str], None]:
        return lambda line: say(line) if line else None


def progress(task: str, total: int | None, unit: str, **more: Any) -> "tqdm[Any]":
    """Silent if the task has no name, or nothing to do."""
    more |= {"desc": task, "total": total, "unit": unit}
    more |= {} if task and total != 0 else {"disable": True}
    if sys.stderr.isatty():
        return tqdm(**more)
    return LogLines(
        **more, mininterval=10, bar_format=None if total is None else LOG_LINE, leave=False
    )


def counted(items: Iterable[Item], task: str, total: int, unit: str = "images") -> Iterable[Item]:
    return progress(task, total, unit, iterable=items)


def first_few(items: Sequence[str], count: int) -> str:
    more = len(items) - count
    return ", ".join(items[:count]) + f" and {more:,} more" * (more > 0)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
