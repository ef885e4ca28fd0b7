"""Building a run's network."""

import importlib
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from safeshift.methods.parts.base import Method, Setup
from safeshift.models.backbones import build_backbone
from safeshift.specs import RunSpec
from safeshift.training.device import precision_of
from safeshift.training.feed import Feed


def method_class(name: str) -> type[Method]:
    module = importlib.import_module(f"safeshift.methods.{name}")
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    return next(c for c in classes if issubclass(c, Method) and c.__module__ == module.__name__)


def build_method(spec: RunSpec, feed: Feed) -> Method:
    torch.manual_seed(spec.seed)
    model = spec.model
    backbone: nn.Module
    if model.frozen:
        backbone, width = nn.Identity(), feed.rows.row_shape[0]
    else:
        backbone = build_backbone(model, precision_of(feed.device, spec.training.mixed_precision))
        width = backbone.width
    setup = Setup(
        backbone, width, model.frozen, spec.classes, model.bottleneck_width, model.hidden_width
    )
    return method_class(spec.method)(setup, **spec.options).to(feed.device)


def load_method(spec: RunSpec, feed: Feed, weights: Path) -> Method:
    method = build_method(spec, feed)
    method.load_state_dict(load_file(weights))
    return method.eval()
