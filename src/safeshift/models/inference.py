"""A frozen backbone, rearranged for speed. Its outputs change only by rounding."""

import timm
import torch
from torch.fx.experimental.optimization import fuse

from safeshift.models.backbones import Backbone


def for_inference(backbone: Backbone) -> Backbone:
    backbone.eval()
    if isinstance(backbone.body, timm.models.ResNet):  # not every architecture can be traced
        backbone.body = fuse(backbone.body, inplace=True)  # BatchNorm into the convolutions
    return backbone.to(memory_format=torch.channels_last)
