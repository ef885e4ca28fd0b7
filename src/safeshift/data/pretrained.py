"""A pretrained backbone's weights, and how it wants images resized."""

from contextlib import suppress
from pathlib import Path

from safeshift.data.cohort import CACHE
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, write_text

INTERPOLATIONS = ("bilinear", "bicubic", "lanczos", "nearest")


def weights_path(backbone: str) -> Path:
    return CACHE / "backbones" / f"{backbone}.safetensors"


def require_weights(backbone: str, sha256: str | None) -> None:
    """A job can wait for days. Other weights must not store a result under these ones' key."""
    if sha256 and file_digest(weights_path(backbone)) != sha256:
        raise SafeshiftError(
            f"{weights_path(backbone)} is not the file that this job was planned with. Run again."
        )


def trained_interpolation(backbone: str) -> str:
    import timm

    try:
        config = timm.models.get_pretrained_cfg(backbone)
    except RuntimeError as error:
        raise SafeshiftError(f"timm has no backbone '{backbone}' ({error})") from error
    return config.interpolation if config and config.interpolation in INTERPOLATIONS else "bicubic"


def remembered_interpolation(backbone: str) -> str:
    """For the planner, which should not spend seconds importing timm at every start."""
    memo = weights_path(backbone).with_suffix(".interpolation")
    with suppress(OSError, ValueError):
        if (known := memo.read_text()) in INTERPOLATIONS:
            return known
    write_text(memo, found := trained_interpolation(backbone))
    return found
