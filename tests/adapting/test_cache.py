"""Decoded pixels are patients' images, and must not linger in the cache."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from safeshift.adapting.cache import cache_folder, open_cache

HOLD_PIXELS = """
from safeshift.adapting.cache import open_cache
with open_cache() as cache:
    (cache.scratch / "shard.npy").write_bytes(b"pixels")
    print(cache.scratch, flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SAFESHIFT_CACHE", str(tmp_path))


def test_the_next_command_removes_a_killed_ones_pixels_and_spares_a_running_ones():
    features = cache_folder() / "features-0123"
    features.mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD_PIXELS], **pipes) as other:
        pixels = Path(other.stdout.readline().strip()) / "shard.npy"
        with open_cache():
            assert pixels.exists()
        other.kill()
    assert pixels.exists()
    with open_cache():
        assert not pixels.exists()
    assert list(cache_folder().iterdir()) == [features]


def test_an_interrupted_command_leaves_nothing():
    with suppress(KeyboardInterrupt), open_cache() as cache:
        (cache.scratch / "shard.npy").write_bytes(b"pixels")
        raise KeyboardInterrupt
    assert not list(cache_folder().iterdir())
