"""Building a method's network."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from safeshift.methods.parts.base import Method, Setup
from safeshift.models.backbones import build_backbone, moved
from safeshift.models.stages import split
from safeshift.models.views import views_of
from safeshift.registry import method_class
from safeshift.specs import TEXT_TOWERS, Config
from safeshift.training.checkpoint import size_buffers
from safeshift.training.device import precision_of, seed_torch


def build_method(
    config: Config, classes: int, width: int, device: torch.device, weights: Path | None = None
) -> Method:
    """`width` is that of frozen features. `weights` replaces a pretrained backbone's usual file."""
    seed_torch(config.seed, device)
    model = config.model
    backbone: nn.Module = nn.Identity()
    if not model.frozen:
        precision = precision_of(device, config.training.mixed_precision)
        backbone = build_backbone(model, precision, weights)
        backbone = split(backbone)[1] if model.tail else backbone
        width = backbone.width
    views, widths = views_of(model), (model.bottleneck_width, model.hidden_width)
    text_view = next((view for view in views if view.backbone in TEXT_TOWERS), None)
    reads_pixels = not model.is_embedded
    setup = Setup(backbone, width, model.frozen, classes, *widths, views, text_view, reads_pixels)
    return moved(method_class(config.method)(setup, **config.options), device)


def restore_method(
    config: Config, classes: int, width: int, device: torch.device, saved: dict[str, Tensor]
) -> Method:
    untrained = replace(config, model=replace(config.model, pretrained=False))
    method = build_method(untrained, classes, width, device)
    size_buffers(method, saved)
    method.load_state_dict(saved)
    return method.eval()
