"""Jobs, as files that the planner writes and the Snakefile reads.

A job is a request, `results/jobs/<step>/<name>.json`, which `safeshift step <step>` carries out.
Snakemake's output is only a marker beside it, because Snakemake deletes a job's outputs before
it starts the job: a finished run or a checkpoint must never be among them.
"""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safeshift.files import file_digest, read_json, write_json, write_text

RESULTS = Path("results")
JOBS = RESULTS / "jobs"


def request_path(step: str, name: str) -> Path:
    return JOBS / step / f"{name}.json"


def marker_path(step: str, name: str) -> Path:
    return JOBS / step / f"{name}.done"


def log_path(step: str, name: str) -> Path:
    return Path("logs") / step / f"{name}.log"


def needs_of(step: str, name: str) -> list[str]:
    return read_json(request_path(step, name))["needs"]


def write_request(path: Path, request: dict[str, Any]) -> None:
    # Snakemake overlooks a newer input whose content it has seen before, hence the time.
    write_text(path, json.dumps(request | {"planned_at": time.time()}))


def sign_receipt(manifest: Path, files: list[str]) -> None:
    write_json(manifest.with_suffix(".receipt"), [file_digest(file) for file in files])


def was_built_from(manifest: Path, files: list[str]) -> bool:
    """Reports keep fixed names, and git and DVC reset their times, so only content can tell."""
    receipt = manifest.with_suffix(".receipt")
    if not all(path.exists() for path in (manifest, receipt, *map(Path, files))):
        return False
    return read_json(receipt) == [file_digest(file) for file in files]


class Jobs:
    """The jobs that are due. What exists already is right by its key, and is never asked for."""

    def __init__(self) -> None:
        self.due: dict[tuple[str, str], str] = {}

    def ask(
        self, step: str, name: str, request: dict[str, Any], needs: Sequence[str] = ()
    ) -> list[str]:
        """Write the request, and return its marker for later jobs to wait on."""
        if (step, name) not in self.due:
            marker = marker_path(step, name)
            marker.unlink(missing_ok=True)  # left by a job whose product has been deleted
            write_request(request_path(step, name), request | {"needs": sorted(set(needs))})
            self.due[step, name] = marker.as_posix()
        return [self.due[step, name]]

    def failures(self) -> list[str]:
        """A line for each job that began and did not end, with its log and the log's last line."""
        lines = []
        for (step, name), marker in self.due.items():
            log, planned = log_path(step, name), request_path(step, name).stat().st_mtime
            if log.exists() and log.stat().st_mtime >= planned and not Path(marker).exists():
                last = log.read_text(errors="replace").strip().rpartition("\n")[2]
                lines.append(f"{step} {name}: {last}\n    log: {log}")
        return lines
