"""The machine's NVIDIA GPUs, found without starting CUDA."""

import os
import shutil
import subprocess


def allowed_gpus() -> list[str] | None:
    """Those that CUDA_VISIBLE_DEVICES names. None if it is not set."""
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return None
    devices = [device.strip() for device in allowed.split(",")]
    return [device for device in devices if device not in ("", "-1", "NoDevFiles")]


def ask_the_driver() -> subprocess.CompletedProcess[str]:
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    if not shutil.which(query[0]):
        return subprocess.CompletedProcess(query, 1, "")
    return subprocess.run(query, capture_output=True, text=True)


def installed_gpus() -> list[str]:
    answer = ask_the_driver()
    return answer.stdout.split() if answer.returncode == 0 else []


def has_nvidia_gpu() -> bool:
    """Whether one is there for this process, even behind a driver that is half upgraded."""
    if allowed_gpus() == []:
        return False
    answer = ask_the_driver()
    return "mismatch" in answer.stdout if answer.returncode else bool(answer.stdout.split())
