"""Frozen features in 8-bit integers."""

from dataclasses import replace

import pytest
import torch

from safeshift.errors import SafeshiftError
from safeshift.models.embed import for_inference, frozen_backbone
from safeshift.models.int8 import calibration_images

from support.shift import CPU, FROZEN

MODEL = replace(FROZEN, backbone="resnet10t", image_size=64, crop=64)


@torch.inference_mode()
def features(backbone, images):
    return for_inference(backbone, CPU)(images)


def test_features_are_near_float32s_and_independent_of_the_batch():
    images = calibration_images(64)[:4].flip(2)
    exact = features(frozen_backbone(MODEL), images)
    backbone = frozen_backbone(replace(MODEL, feature_precision="int8"))
    rounded = features(backbone, images)
    assert 1e-4 < (rounded - exact).norm() / exact.norm() < 0.05
    assert torch.equal(features(backbone, images[2:3]), rounded[2:3])


def test_a_transformer_is_refused():
    with pytest.raises(SafeshiftError, match="int8 needs one of timm's ResNets"):
        frozen_backbone(replace(MODEL, backbone="test_vit", feature_precision="int8"))
