import pytest
import timm
import torch
from safetensors.torch import save_file

from support.sites import write_sites


@pytest.fixture
def truth(scratch):
    return write_sites(scratch)


@pytest.fixture(scope="session")
def offline(tmp_path_factory):
    """The arguments for a tiny backbone from a local file."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "tiny.safetensors"
    save_file(timm.create_model("test_resnet").state_dict(), path)
    return {"backbone": "test_resnet", "weights": path}


@pytest.fixture(autouse=True)
def small_and_quick(monkeypatch):
    monkeypatch.setattr("safeshift.adapting.configs.SIZES", {"test_resnet": 32, "small": 16})
    monkeypatch.setattr("safeshift.adapting.sites.SAMPLE", 12)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    torch.set_num_threads(1)
