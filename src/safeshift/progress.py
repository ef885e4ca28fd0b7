"""Progress on standard error: a bar in a terminal, a line now and then in a log."""

import sys
from typing import Any

from tqdm import tqdm

LOG_LINE = "{desc}: {n_fmt}/{total_fmt} {unit} [{elapsed} gone, {remaining} left]\n"


def progress(task: str, total: int, unit: str, initial: int = 0) -> "tqdm[Any]":
    if sys.stderr.isatty():
        return tqdm(desc=task, total=total, unit=unit, initial=initial)
    return tqdm(
        desc=task,
        total=total,
        unit=unit,
        initial=initial,
        mininterval=10,
        bar_format=LOG_LINE,
        leave=False,
    )


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
