"""Spreading one machine's jobs over its GPUs. Snakemake counts GPUs but does not assign them."""

import getpass
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from safeshift.files import key_of
from safeshift.gpus import allowed_gpus, installed_gpus


def visible_gpus() -> list[str]:
    if os.environ.get("SAFESHIFT_DEVICE", "cuda") != "cuda":
        return []
    return installed_gpus() if (allowed := allowed_gpus()) is None else allowed


@contextmanager
def gpu_slot(slots: int) -> Iterator[None]:
    """Wait for a free slot and show CUDA only its device. Call this before CUDA starts.

    A slot is a file lock, so the kernel frees it however its job ends.
    """
    devices = visible_gpus()
    if not devices:
        yield
        return
    # Slurm calls every job's first GPU "0", so each allocation has slots of its own.
    scope = key_of(getpass.getuser(), os.environ.get("SLURM_JOB_ID"))
    folder = Path(tempfile.gettempdir()) / f"safeshift-gpus-{scope}"
    while True:
        for slot in range(slots):  # every device's first slot before any device's second
            for device in devices:
                try:
                    held = FileLock(folder / f"{key_of(device)}-{slot}").acquire(blocking=False)
                except Timeout:
                    continue
                with held:
                    os.environ["CUDA_VISIBLE_DEVICES"] = device
                    yield
                return
        time.sleep(0.2)
