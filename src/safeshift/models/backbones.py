"""The networks that turn an image into a feature vector."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from safeshift.data.pretrained import weights_path
from safeshift.errors import SafeshiftError
from safeshift.specs import SMALL_BACKBONE, TEXT_TOWERS, ModelSettings

Network = TypeVar("Network", bound=nn.Module)


def layout(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but gives BatchNorm wrong gradients on Apple's GPU."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def moved(network: Network, device: torch.device) -> Network:
    return network.to(device, memory_format=layout(device))  # type: ignore[call-overload]


def repeatable_attention(device: torch.device) -> AbstractContextManager[Any]:
    """CUDA's fused kernels add up their gradients in no fixed order."""
    return sdpa_kernel(SDPBackend.MATH) if device.type == "cuda" else nullcontext()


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

    @property
    def statistics(self) -> tuple[list[float], list[float]]:
        return self.mean.flatten().tolist(), self.std.flatten().tolist()

    def forward(self, images: Tensor) -> Tensor:
        # Outside the compiled part, which would be compiled anew for each layout of its input.
        images = self.normalised(images)
        if not self.training:
            return self.compute(images)
        with repeatable_attention(images.device):
            return (self.compiled or self.compute)(images)

    def normalised(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=layout(images.device))

    def compute(self, images: Tensor) -> Tensor:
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
    return backbone


def small_backbone(side: int) -> Backbone:
    def block(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride=2, padding=kernel // 2, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]

    body = nn.Sequential(*block(3, 16, 5), *block(16, 32, 3), *block(32, 32, 3), nn.Flatten())
    return Backbone(body, 32 * math.ceil(side / 8) ** 2, mean=[0.5], std=[0.25])


def timm_backbone(model: ModelSettings, weights: Path | None) -> Backbone:
    import timm

    config = timm.models.get_pretrained_cfg(model.backbone)
    # The head of a backbone with a text model projects into the space that the two share.
    meets_text = model.views and model.backbone in TEXT_TOWERS
    options: dict[str, Any] = {} if meets_text else {"num_classes": 0}
    if config and config.fixed_input_size:
        options["img_size"] = model.crop
    if model.pretrained:
        local = {"file": str(weights or weights_path(model.backbone)), "custom_load": False}
        options |= {"pretrained": True, "pretrained_cfg_overlay": local}
    try:
        body: Any = timm.create_model(model.backbone, **options)
    except (RuntimeError, SafetensorError, KeyError) as error:
        if not model.pretrained:
            raise
        problem = f"is damaged, or does not fit {model.backbone}: {str(error)[:300]}"
        raise SafeshiftError(f"{local['file']} {problem}") from error
    statistics = body.pretrained_cfg["mean"], body.pretrained_cfg["std"]
    if meets_text:
        return Backbone(body, body.num_classes, *statistics)
    if isinstance(body, timm.models.VisionTransformer) and body.global_pool == "token":
        return TokenBackbone(body, 2 * body.num_features, *statistics)
    return Backbone(body, getattr(body, "head_hidden_size", body.num_features), *statistics)
