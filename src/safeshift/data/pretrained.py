"""A pretrained backbone's weights, and how it wants images resized."""

from collections.abc import Callable
from pathlib import Path

from safeshift.data.cohort import CACHE
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, read_cached_json, write_json
from safeshift.specs import ModelSettings

INTERPOLATIONS = ("bilinear", "bicubic", "lanczos", "nearest")


def weights_path(backbone: str) -> Path:
    return CACHE / "backbones" / f"{backbone}.safetensors"


def weights_digest(model: ModelSettings, digest: Callable[[Path], str] = file_digest) -> str | None:
    """Of all the backbones together. None until every file is here."""
    paths = [weights_path(name).resolve() for name in model.backbones]
    if not (model.pretrained and all(path.exists() for path in paths)):
        return None
    return "+".join(map(digest, paths))


def require_weights(model: ModelSettings, sha256: str | None) -> None:
    """A job can wait for days. Other weights must not store a result under these ones' key."""
    if sha256 and weights_digest(model) != sha256:
        files = " or ".join(str(weights_path(name)) for name in model.backbones)
        raise SafeshiftError(f"{files} is not the file that this job was planned with. Run again.")


def trained_interpolation(model: ModelSettings) -> str:
    if not model.pretrained:
        return "bilinear"
    import timm

    try:
        config = timm.models.get_pretrained_cfg(model.backbone)
    except RuntimeError as error:
        raise SafeshiftError(f"timm has no backbone '{model.backbone}' ({error})") from error
    return config.interpolation if config and config.interpolation in INTERPOLATIONS else "bicubic"


def remembered_interpolation(model: ModelSettings) -> str:
    """For the planner, which should not spend seconds importing timm at every start."""
    if not model.pretrained:
        return trained_interpolation(model)
    memo = weights_path(model.backbone).with_suffix(".interpolation")
    if (known := read_cached_json(memo)) not in INTERPOLATIONS:
        write_json(memo, known := trained_interpolation(model))
    return known
