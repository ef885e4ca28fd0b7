"""Finding the training jobs that an earlier controller left in Slurm's queue."""

import getpass
import os
import shutil
import subprocess
from functools import cache


@cache
def queue() -> list[tuple[str, str]]:
    """The id and comment of each of the user's jobs, as they were when this controller began."""
    if not shutil.which("squeue"):
        return []
    query = ["squeue", "--user", getpass.getuser(), "--noheader", "--format", "%A %Z %k"]
    lines = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    jobs = [line.partition(" ") for line in lines]
    return [(number, rest) for number, _, rest in jobs if rest.startswith(f"{os.getcwd()} ")]


def wait_for_earlier(job: str) -> str:
    """Options that hold a job, without a GPU, until earlier submissions of it have ended.

    It then finds its run finished, or resumes it. The executor puts the job's name in the comment.
    """
    earlier = [number for number, comment in queue() if job.rpartition("-")[2] in comment]
    return f"--dependency=afterany:{':'.join(earlier)}" if earlier else ""
