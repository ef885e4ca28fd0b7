"""Fetching a backbone's weights once, so that training needs no network."""

import shutil
from pathlib import Path

import timm
from huggingface_hub import hf_hub_download

from safeshift.errors import SafeshiftError
from safeshift.files import atomic


def fetch_weights(backbone: str, path: Path) -> None:
    try:
        config = timm.models.get_pretrained_cfg(backbone, allow_unregistered=False)
    except RuntimeError as error:
        raise SafeshiftError(f"timm has no backbone '{backbone}' ({error})") from error
    if config is None or not config.hf_hub_id:
        raise SafeshiftError(f"timm lists no pretrained weights for the backbone '{backbone}'.")
    try:
        # By name, because timm's own download falls back to a pickle.
        fetched = hf_hub_download(config.hf_hub_id, "model.safetensors")
    except Exception as error:  # the hub client's errors share no narrower base
        raise SafeshiftError(
            f"Could not fetch the weights of {backbone}: {error}\n"
            f"Save model.safetensors from https://huggingface.co/{config.hf_hub_id} as {path}."
        ) from error
    with atomic(path) as temporary:
        shutil.copyfile(fetched, temporary)
