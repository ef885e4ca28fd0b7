import pytest

from safeshift.data.pretrained import weights_path
from safeshift.errors import SafeshiftError
from safeshift.models import fetch

pytestmark = pytest.mark.usefixtures("scratch")


def test_only_the_safetensors_file_is_asked_for(scratch, monkeypatch):
    def download(repository, name):
        (scratch / "fetched").write_text(f"{repository}/{name}")
        return scratch / "fetched"

    monkeypatch.setattr(fetch, "hf_hub_download", download)
    fetch.fetch_weights("resnet50.tv_in1k", weights_path("resnet50.tv_in1k"))
    assert weights_path("resnet50.tv_in1k").read_text() == "timm/resnet50.tv_in1k/model.safetensors"


def test_without_a_network_the_error_says_what_to_save_and_where(monkeypatch):
    def download(repository, name):
        raise ConnectionError("no route")

    monkeypatch.setattr(fetch, "hf_hub_download", download)
    with pytest.raises(SafeshiftError, match=r"timm/resnet18\.tv_in1k as data/cache/backbones/"):
        fetch.fetch_weights("resnet18.tv_in1k", weights_path("resnet18.tv_in1k"))
    assert not weights_path("resnet18.tv_in1k").exists()


@pytest.mark.parametrize("name", ["resnet51", "resnet50.no_such_tag"])
def test_a_backbone_that_timm_lacks_is_refused_by_name(name):
    with pytest.raises(SafeshiftError, match=f"backbone .*{name}"):
        fetch.fetch_weights(name, weights_path(name))
