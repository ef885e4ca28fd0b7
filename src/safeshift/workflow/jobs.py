"""Jobs, as files that the planner writes and the Snakefile reads.

A job is a request, `results/jobs/<step>/<name>.json`, which `safeshift step <step>` carries out.
Snakemake's output is only a marker beside it, because Snakemake deletes a job's outputs before
it starts the job: a finished run or a checkpoint must never be among them.
"""

import json
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from safeshift.errors import SafeshiftError
from safeshift.files import as_json, read_json, write_text
from safeshift.workflow.requests import Request

RESULTS = Path("results")
JOBS = RESULTS / "jobs"


def lock_the_workflow() -> AbstractContextManager[object]:
    """Stands in for Snakemake's lock, which outlives a killed process. The kernel frees this."""
    try:
        return FileLock(JOBS / "workflow.lock").acquire(blocking=False)
    except Timeout:
        raise SafeshiftError("Another workflow is running in this folder.") from None


def request_path(step: str, name: str) -> Path:
    return JOBS / step / f"{name}.json"


def marker_path(step: str, name: str) -> Path:
    return JOBS / step / f"{name}.done"


def log_path(step: str, name: str) -> Path:
    return Path("logs") / step / f"{name}.log"


def needs_of(step: str, name: str) -> list[str]:
    return read_json(request_path(step, name))["needs"]


def runs_in(step: str, name: str) -> int:
    return len(read_json(request_path(step, name))["request"]["runs"])


def write_request(path: Path, request: Request, needs: Iterable[str] = ()) -> None:
    # Snakemake overlooks a newer input whose content it has seen before, hence the time.
    job = {"request": request, "needs": sorted(set(needs)), "planned_at": time.time()}
    write_text(path, json.dumps(job, default=as_json))


class Jobs:
    """The jobs to be done. What exists already is right by its key, and is never asked for."""

    def __init__(self) -> None:
        self.pending: dict[tuple[str, str], str] = {}

    def ask(self, step: str, name: str, request: Request, needs: Iterable[str] = ()) -> list[str]:
        """Write the request, and return its marker for later jobs to wait on."""
        if (step, name) not in self.pending:
            marker = marker_path(step, name)
            marker.unlink(missing_ok=True)  # left by a job whose product has been deleted
            write_request(request_path(step, name), request, needs)
            self.pending[step, name] = marker.as_posix()
        return [self.pending[step, name]]

    def failures(self) -> list[str]:
        """A line for each job that began and did not end, with its log and the log's last line."""
        lines = []
        for (step, name), marker in self.pending.items():
            log, planned = log_path(step, name), request_path(step, name).stat().st_mtime
            if log.exists() and log.stat().st_mtime >= planned and not Path(marker).exists():
                last = log.read_text(errors="replace").strip().rpartition("\n")[2]
                lines.append(f"{step} {name}: {last}\n    log: {log}")
        return lines
