"""Fetching a backbone's weights once, so that training needs no network."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

from safeshift.errors import SafeshiftError
from safeshift.files import atomic, can_write_in
from safeshift.specs import TEXT_TOWERS


def fetch_weights(backbone: str, path: Path) -> None:
    try:
        config = timm.models.get_pretrained_cfg(backbone, allow_unregistered=False)
    except RuntimeError as error:
        raise SafeshiftError(f"timm has no backbone '{backbone}' ({error})") from error
    if config is None or not config.hf_hub_id:
        raise SafeshiftError(f"timm lists no pretrained weights for the backbone '{backbone}'.")
    repository = config.hf_hub_id
    file = "open_clip_model.safetensors" if backbone in TEXT_TOWERS else "model.safetensors"
    with atomic(path) as temporary, tempfile.TemporaryDirectory() as spare:
        try:
            # By name, because timm's own download falls back to a pickle.
            fetched = hf_hub_download(repository, file, **hub_cache(repository, file, spare))
        except Exception as error:  # the hub client's errors share no narrower base
            raise SafeshiftError(
                f"Could not fetch the weights of {backbone}: {error}\n"
                f"Save {file} from https://huggingface.co/{repository} as {path}."
            ) from error
        shutil.copyfile(fetched, temporary)


def hub_cache(repository: str, file: str, spare: str) -> dict[str, Any]:
    """The hub's own cache, unless that lacks the file and lies in a read-only home."""
    if can_write_in(Path(constants.HF_HUB_CACHE)):
        return {}
    is_there = isinstance(try_to_load_from_cache(repository, file), str)
    return {"local_files_only": True} if is_there else {"cache_dir": spare}
