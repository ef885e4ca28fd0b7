"""Several views and backbones, from pixels to a saved model."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save_file

from safeshift import adapt, predict
from safeshift.adapting import configs, learning
from safeshift.adapting.cache import cache_folder
from safeshift.adapting.learning import untrained_model
from safeshift.data.row_keys import copies_per_image, disturbed_keys
from safeshift.files import key_of
from safeshift.image_cache import ImageCache
from safeshift.models.disturb import disturbed
from safeshift.models.embed import frozen_backbone
from safeshift.models.text import in_plain_words
from safeshift.models.views import on_grid, views_of

from support.real import fetch_default_backbones, real_data
from support.shift import CPU, FROZEN

MODEL = replace(FROZEN, backbone="test_vit", crop=64, views=True, beside=("test_resnet",))
IMAGES = torch.rand(3, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def test_the_first_view_is_the_backbones_usual_output():
    rows = frozen_backbone(MODEL).eval()(IMAGES)
    alone = frozen_backbone(replace(MODEL, views=False, beside=())).eval()(IMAGES)
    views = views_of(MODEL)
    assert [view.kind for view in views] == ["whole", "centre", "middle", "whole"]
    torch.testing.assert_close(views[0].of(rows), alone)


@pytest.mark.parametrize("side", [2, 7, 14, 16])
def test_the_grid_is_adaptive_average_pooling(side):
    patches = IMAGES[:, :, :side, :side]
    torch.testing.assert_close(
        on_grid(patches), torch.nn.functional.adaptive_avg_pool2d(patches, 4)
    )


def test_no_layer_is_computed_for_an_unused_view():
    *last_layer, middle, second = views_of(MODEL)
    backbone = frozen_backbone(MODEL, unused=[view.name for view in (*last_layer, second)]).eval()
    (vit,) = backbone.body.values()
    vit.body.blocks[-1].register_forward_hook(lambda *_: pytest.fail("the last block ran"))
    rows = backbone(IMAGES)
    torch.testing.assert_close(middle.of(rows), middle.of(frozen_backbone(MODEL).eval()(IMAGES)))
    assert rows.count_nonzero() == middle.of(rows).numel()


@given(st.integers(1, 3000))
def test_any_part_of_a_domain_has_the_copies_that_the_whole_gives_it(images):
    digests = [key_of(index) for index in range(images)]
    whole = disturbed_keys(digests, copies := copies_per_image(images))
    assert len(whole) == pytest.approx(min(4 * images, 1024), rel=0.1)
    assert set(disturbed_keys(digests[::2], copies)) == {
        k for k, at in whole.items() if at % 2 == 0
    }


@given(st.text(), st.integers(1, 40))
def test_a_disturbed_copy_is_an_image_that_its_key_decides(key, side):
    copy = disturbed(image := IMAGES[0, :, :side, :side], key)
    assert copy.shape == image.shape
    assert 0 <= copy.min() <= copy.max() <= 1
    assert torch.equal(copy, disturbed(image, key))


@pytest.mark.parametrize("name", ["desk_lamp", "Desk-Lamp", "DeskLamp", " DESK  LAMP"])
def test_a_class_name_is_read_as_words(name):
    assert in_plain_words(name) == "desk lamp"


@pytest.fixture
def two_backbones(monkeypatch, scratch):
    """As the defaults. The second gives every image the same features."""
    monkeypatch.setenv("SAFESHIFT_CACHE", str(scratch / "cache"))
    monkeypatch.setattr(configs, "DEFAULT_BACKBONE", "test_resnet")
    monkeypatch.setattr(configs, "BESIDE_IT", ("test_convnext",))
    (folder := cache_folder() / "backbones").mkdir(parents=True)
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet").state_dict(), folder / "test_resnet.safetensors")
    blind = {
        key: 0 * value for key, value in timm.create_model("test_convnext").state_dict().items()
    }
    save_file(blind, folder / "test_convnext.safetensors")


@pytest.mark.usefixtures("truth", "two_backbones")
def test_a_backbone_that_earns_no_weight_is_neither_stored_nor_computed(capsys):
    result = adapt("source", "target", "out")
    assert json.loads(Path("out/model.json").read_text())["unused_views"] == ["test_convnext/whole"]
    assert not any(key.startswith("backbone/body.1") for key in load_file("out/model.safetensors"))
    cached = set(cache_folder().rglob("*.npy"))
    pd.testing.assert_frame_equal(predict("out", "target"), result.predictions)
    assert set(cache_folder().rglob("*.npy")) == cached
    shutil.rmtree(cache_folder())
    pd.testing.assert_frame_equal(predict("out", "target"), result.predictions)


@pytest.mark.usefixtures("truth", "two_backbones")
def test_only_the_source_is_rounded_to_bfloat16_and_its_twins_are_still_found(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    Image.open("source/bar/scan000.png").save("target/twin.bmp")
    embedded, embed = [], ImageCache.embed

    def noting(cache, name, keys, backbone):
        embedded.append((name, backbone.precision, len(backbone.body)))
        embed(cache, name, keys, backbone)

    monkeypatch.setattr(ImageCache, "embed", noting)
    answers = adapt("source", "target", "out").predictions
    assert embedded == [
        ("the source", torch.bfloat16, 2),
        ("disturbed copies of the source", torch.bfloat16, 2),
        ("the target", torch.float32, 1),
    ]
    assert pd.read_csv("out/notes.csv")["path"].tolist() == ["twin.bmp"]

    monkeypatch.setenv("SAFESHIFT_BFLOAT16", "0")
    adapt("source", "target", "exact")
    assert {precision for _, precision, _ in embedded[3:]} == {torch.float32}
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    shutil.rmtree(cache_folder())
    pd.testing.assert_frame_equal(predict("out", "target"), answers, atol=1e-4)


@pytest.mark.parametrize(
    "given", [{"weights": Path("mine.safetensors")}, {"image_size": 98}, {"backbone": "test_vit"}]
)
def test_settings_whose_rounding_was_not_measured_keep_float32(given, monkeypatch):
    monkeypatch.setitem(configs.SIZES, configs.DEFAULT_BACKBONE, 196)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    usual, other = (configs.Configs(configs.Training(**kept), 0) for kept in ({}, given))
    assert learning.source_precision(usual, CPU) == "bfloat16"
    assert learning.source_precision(other, CPU) == "float32"


@pytest.mark.parametrize("name", ["test_vit", "test_resnet", "swin_tiny_patch4_window7_224"])
def test_a_stored_backbone_gives_what_the_original_did(name):
    """Swin computes tables that its weights do not hold."""
    settings = replace(MODEL, backbone=name, beside=(), image_size=64)
    model, original = untrained_model(settings, {}), frozen_backbone(settings).eval()
    with torch.inference_mode():
        found = model.frozen_backbone(CPU)(IMAGES)
        torch.testing.assert_close(found, original(IMAGES), atol=1e-4, rtol=1e-4)


@pytest.mark.usefixtures("truth")
def test_a_source_that_was_cached_as_a_target_still_gets_its_copies(offline, monkeypatch, scratch):
    first = adapt("source", "target", "first", **offline).predictions
    monkeypatch.setenv("SAFESHIFT_CACHE", str(scratch / "cache"))
    predict("first", "source")
    pd.testing.assert_frame_equal(adapt("source", "target", "again", **offline).predictions, first)


def test_the_default_backbones_read_real_class_names_and_not_codes(scratch, monkeypatch):
    office = real_data("office31")
    monkeypatch.setattr(configs, "SIZES", {configs.DEFAULT_BACKBONE: 112})
    monkeypatch.setattr("safeshift.data.row_keys.DISTURBED_IMAGES", 12)
    fetch_default_backbones(monkeypatch)
    classes = ["back_pack", "bike", "keyboard", "mug"]
    for at, name in enumerate(classes):
        for domain, folder in (
            ("amazon", f"named/{name}"),
            ("amazon", f"coded/c0{at}"),
            ("dslr", f"target/{name}"),
        ):
            Path(folder).mkdir(parents=True)
            for image in sorted((office / domain / "images" / name).iterdir())[:5]:
                shutil.copy(image, folder)
    named = adapt("named", "target", "with_names")
    assert "The class names were used" in named.report.read_text()
    np.testing.assert_array_equal(named.predictions["prediction"], np.repeat(classes, 5))
    assert (
        "The class names were not used" in adapt("coded", "target", "with_codes").report.read_text()
    )
    pd.testing.assert_frame_equal(predict("with_names", "target"), named.predictions)
