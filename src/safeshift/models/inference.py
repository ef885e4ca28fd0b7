"""A frozen backbone, rearranged for speed. Its outputs change only by rounding."""

import torch

from safeshift.models.backbones import Backbone, moved


def for_inference(backbone: Backbone, device: torch.device) -> Backbone:
    backbone.eval()
    if type(backbone.body).__name__ == "ResNet":  # not every architecture can be traced
        from torch.fx.experimental.optimization import fuse

        backbone.body = fuse(backbone.body, inplace=True)  # BatchNorm into the convolutions
    return moved(backbone, device)
