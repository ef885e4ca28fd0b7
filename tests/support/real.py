"""The real images and the default backbones, or a reason to skip."""

import os
from pathlib import Path

import pytest

from safeshift import SafeshiftError
from safeshift.adapting import configs
from safeshift.adapting.cache import fetched, open_cache


def real_data(name):
    if not (folder := Path(os.environ.get("SAFESHIFT_REAL_DATA", "absent"), name)).is_dir():
        pytest.skip(f"SAFESHIFT_REAL_DATA names no folder with {name}")
    return folder


def fetch_default_backbones(monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    try:
        with open_cache() as cache:
            for name in (configs.DEFAULT_BACKBONE, *configs.BESIDE_IT):
                fetched(name, cache)
    except SafeshiftError as error:
        pytest.skip(f"the default backbones cannot be fetched: {error}")
