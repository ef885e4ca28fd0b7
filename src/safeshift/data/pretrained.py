"""Where a backbone's pretrained weights are kept."""

from pathlib import Path

from safeshift.data.cohort import CACHE


def weights_path(backbone: str) -> Path:
    return CACHE / "backbones" / f"{backbone}.safetensors"
