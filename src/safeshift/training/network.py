"""Building a run's network."""

from dataclasses import replace
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor, nn

from safeshift.methods.parts.base import Method, Setup
from safeshift.models.backbones import build_backbone, moved
from safeshift.registry import method_class
from safeshift.specs import Design
from safeshift.training.checkpoint import size_buffers
from safeshift.training.device import precision_of, seed_torch
from safeshift.training.feed import Feed


def build_method(design: Design, feed: Feed, weights: Path | None = None) -> Method:
    """`weights` replaces the usual file of a pretrained backbone."""
    seed_torch(design.seed, feed.device)
    model = design.model
    backbone: nn.Module
    if model.frozen:
        backbone, width = nn.Identity(), feed.rows.shape[1]
    else:
        precision = precision_of(feed.device, design.training.mixed_precision)
        backbone = build_backbone(model, precision, weights)
        width = backbone.width
    setup = Setup(
        backbone, width, model.frozen, design.classes, model.bottleneck_width, model.hidden_width
    )
    return moved(method_class(design.method)(setup, **design.options), feed.device)


def restore_method(design: Design, feed: Feed, saved: dict[str, Tensor]) -> Method:
    method = build_method(replace(design, model=replace(design.model, pretrained=False)), feed)
    size_buffers(method, saved)
    method.load_state_dict(saved)
    return method.eval()


def load_method(design: Design, feed: Feed, weights: Path) -> Method:
    return restore_method(design, feed, load_file(weights))
