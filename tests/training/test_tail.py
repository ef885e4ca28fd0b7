"""Training a backbone's last stage on cached activations."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from safeshift.errors import SafeshiftError
from safeshift.models.embed import for_inference, frozen_backbone
from safeshift.models.stages import split

from support.shift import CPU, FROZEN, MODEL, TAIL, Shift, cache_for


@pytest.mark.parametrize("backbone", ["small", "resnet18"])
def test_the_cached_trunk_and_the_tail_together_are_the_backbone(backbone):
    model = replace(MODEL, backbone=backbone, image_size=64, crop=64)
    whole, images = frozen_backbone(model).eval(), torch.rand(3, 3, 64, 64)
    for name, parameter in whole.named_parameters():  # timm starts each block as the identity
        parameter.data += name.endswith("bn2.weight") * name.startswith("body.layer4")
    activations = for_inference(frozen_backbone(replace(model, tail=True)), CPU)(images)
    assert activations.dtype == torch.float16
    expected, (_, tail) = whole(images), split(whole)
    torch.testing.assert_close(tail.train()(activations.float()), expected, atol=2e-3, rtol=0)


def test_a_run_trains_and_stores_the_last_stage_alone(scratch):
    shift = Shift(TAIL)
    short, long = (load_file(shift.run("dca", f"{n}", steps=n).weights) for n in (1, 10))
    layers = {name.split(".")[2] for name in long if name.startswith("backbone.")}
    assert layers == {"6", "7"}
    assert not torch.equal(short["backbone.body.6.weight"], long["backbone.body.6.weight"])


def test_activations_features_and_pixels_have_caches_of_their_own():
    assert len({cache_for("site", model).store.folder for model in (MODEL, FROZEN, TAIL)}) == 3


def test_a_backbone_without_stages_is_refused():
    with pytest.raises(SafeshiftError, match="needs one of timm's ResNets"):
        frozen_backbone(replace(TAIL, backbone="test_vit", crop=32))
