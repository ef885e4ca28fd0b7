import os

import pytest
from hypothesis import settings

from safeshift.run_folder import open_domain

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# Only tests/test_gpu.py uses a GPU, so the rest behave alike on every machine.
os.environ["SAFESHIFT_DEVICE"] = "cpu"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty working directory, since caches and results have relative paths."""
    monkeypatch.chdir(tmp_path)
    open_domain.cache_clear()
    return tmp_path


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """`adapt` must not touch the cache of whoever runs the tests."""
    monkeypatch.setenv("SAFESHIFT_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
