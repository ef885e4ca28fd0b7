"""Spreading one machine's jobs over its GPUs. Snakemake counts GPUs but does not assign them."""

import getpass
import os
import tempfile
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from safeshift.files import key_of
from safeshift.gpus import allowed_gpus, installed_gpus


def visible_gpus() -> list[str]:
    if os.environ.get("SAFESHIFT_DEVICE", "cuda") != "cuda":
        return []
    return installed_gpus() if (allowed := allowed_gpus()) is None else allowed


def claim_gpu(slots: int) -> BaseFileLock | None:
    """Wait for a free slot and show CUDA only its device. Call this before CUDA starts.

    A slot is a file lock, so the kernel frees it however its job ends.
    """
    # Slurm calls every job's first GPU "0", so each allocation has slots of its own.
    scope = key_of(getpass.getuser(), os.environ.get("SLURM_JOB_ID"))
    folder, devices = Path(tempfile.gettempdir()) / f"safeshift-gpus-{scope}", visible_gpus()
    while devices:
        for slot, device in product(range(slots), devices):  # all first slots before any second
            with suppress(Timeout):
                (lock := FileLock(folder / f"{key_of(device)}-{slot}")).acquire(blocking=False)
                os.environ["CUDA_VISIBLE_DEVICES"] = device
                return lock
        time.sleep(0.2)
    return None
