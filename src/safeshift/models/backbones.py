"""The networks that turn an image into a feature vector."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from safeshift.data.pretrained import weights_path
from safeshift.specs import SMALL_BACKBONE, ModelSettings


class Backbone(nn.Module):
    """Maps RGB images in [0, 1] to `width` float32 features.

    Mixed precision stops here: nearly all the arithmetic is inside, and the losses stay exact.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, body: nn.Module, width: int, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        super().__init__()
        self.body = body
        self.width = width
        self.precision = torch.float32
        self.compiled: Callable[[Tensor], Tensor] | None = None  # serves training alone
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (self.compiled if self.compiled and self.training else self.compute)(images)

    def compute(self, images: Tensor) -> Tensor:
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        if self.precision == torch.float32:
            return self.pooled(images)
        with torch.autocast(images.device.type, self.precision):
            return self.pooled(images).float()

    def pooled(self, images: Tensor) -> Tensor:
        return self.body(images)


class TokenBackbone(Backbone):
    """A vision transformer's class token beside the mean of its patches."""

    def pooled(self, images: Tensor) -> Tensor:
        body: Any = self.body
        tokens = body.forward_features(images)
        return torch.cat([tokens[:, 0], tokens[:, body.num_prefix_tokens :].mean(1)], 1)


def build_backbone(
    model: ModelSettings, precision: torch.dtype, weights: Path | None = None
) -> Backbone:
    small = model.backbone == SMALL_BACKBONE
    backbone = small_backbone(model.crop) if small else timm_backbone(model, weights)
    backbone.precision = precision
    return backbone.to(memory_format=torch.channels_last)


def small_backbone(side: int) -> Backbone:
    def block(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride=2, padding=kernel // 2, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]

    body = nn.Sequential(*block(3, 16, 5), *block(16, 32, 3), *block(32, 32, 3), nn.Flatten())
    return Backbone(body, 32 * math.ceil(side / 8) ** 2, mean=[0.5], std=[0.25])


def timm_backbone(model: ModelSettings, weights: Path | None) -> Backbone:
    import timm

    config = timm.models.get_pretrained_cfg(model.backbone)
    options: dict[str, Any] = {"num_classes": 0}
    if config and config.fixed_input_size:
        options["img_size"] = model.crop
    if model.pretrained:
        local = {"file": str(weights or weights_path(model.backbone)), "custom_load": False}
        options |= {"pretrained": True, "pretrained_cfg_overlay": local}
    body: Any = timm.create_model(model.backbone, **options)
    statistics = body.pretrained_cfg["mean"], body.pretrained_cfg["std"]
    if isinstance(body, timm.models.VisionTransformer) and body.global_pool == "token":
        return TokenBackbone(body, 2 * body.num_features, *statistics)
    return Backbone(body, getattr(body, "head_hidden_size", body.num_features), *statistics)
