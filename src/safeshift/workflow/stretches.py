"""Working in stretches of limited length, for a machine that is lent by the minute."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from safeshift.errors import SafeshiftError

CHECKPOINTS_PER_STRETCH = 10


class OutOfTime(BaseException):
    """Like Ctrl-C, which every job can resume from, and no job's own failure."""


def between_checkpoints(seconds: float, minutes: float | None) -> float:
    return min(seconds, 60 * minutes / CHECKPOINTS_PER_STRETCH) if minutes else seconds


@contextmanager
def at_most(minutes: float | None) -> Iterator[None]:
    def interrupt(*_: Any) -> None:
        raise OutOfTime

    if not minutes:
        yield
        return
    if not hasattr(signal, "SIGALRM"):
        raise SafeshiftError("--minutes needs Linux or macOS.")
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 60 * minutes)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
