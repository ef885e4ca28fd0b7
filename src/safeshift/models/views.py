"""Several views of an image, from the layers of one or more frozen backbones, side by side."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.models.backbones import Backbone, TokenBackbone, build_backbone
from safeshift.specs import ModelSettings

GRID = 4  # cells on a side
MOST_CHANNELS = 384  # in each cell of a middle view
MIDDLE = 1 / 2, 2 / 3  # of the depth


@dataclass(frozen=True)
class View:
    """`whole` is a backbone's usual output. A vision transformer also has `centre`, the patches of
    the frame's middle quarter, and `middle`, two middle layers on a grid."""

    backbone: str
    kind: Literal["whole", "centre", "middle"]
    start: int
    stop: int

    @classmethod
    def whole(cls, width: int) -> "View":
        """The only one, for a model that has no views."""
        return cls("", "whole", 0, width)

    @property
    def name(self) -> str:
        return f"{self.backbone}/{self.kind}"

    def of(self, rows: Tensor) -> Tensor:
        return rows[:, self.start : self.stop]


def alone(model: ModelSettings, backbone: str) -> ModelSettings:
    """The first backbone sees the crop as it is, and each other one at its own size."""
    import timm

    side = model.crop
    if backbone != model.backbone and (config := timm.models.get_pretrained_cfg(backbone)):
        side = config.input_size[-1]
    return replace(model, backbone=backbone, beside=(), crop=side)


@cache
def views_of(model: ModelSettings) -> tuple[View, ...]:
    views: list[View] = []
    for name in model.backbones if model.views else ():
        with torch.random.fork_rng([]), torch.device("meta"):
            backbone = build_backbone(replace(alone(model, name), pretrained=False), torch.float32)
        widths: dict[Any, int] = {"whole": backbone.width}
        if isinstance(backbone, TokenBackbone):
            channels = backbone.width // 2
            widths |= {"centre": channels, "middle": GRID**2 * min(channels, MOST_CHANNELS)}
        for kind, width in widths.items():
            start = views[-1].stop if views else 0
            views.append(View(name, kind, start, start + width))
    return tuple(views)


def first_view(model: ModelSettings, rows: Tensor) -> Tensor:
    return views_of(model)[0].of(rows) if model.views else rows


class Views(Backbone):
    """An unused view is all zeros, and no layer is computed for its sake."""

    body: nn.ModuleDict

    def __init__(
        self, model: ModelSettings, weights: Mapping[str, Path], unused: Collection[str] = ()
    ) -> None:
        self.views = views_of(model)
        super().__init__(nn.ModuleDict(), self.views[-1].stop, mean=[0.0], std=[1.0])
        self.used = [view for view in self.views if view.name not in unused]
        self.members = {str(at): alone(model, name) for at, name in enumerate(model.backbones)}
        for key, member in self.members.items():
            if any(view.backbone == member.backbone for view in self.used):
                backbone = build_backbone(member, torch.float32, weights.get(member.backbone))
                for name in ("mean", "std"):  # saved with the model, as all its numbers are
                    backbone.register_buffer(name, getattr(backbone, name))
                self.body[key] = backbone

    def pooled(self, images: Tensor) -> Tensor:
        rows = images.new_zeros(images.shape[0], self.width)  # len() would fix an export's batch
        for key, backbone in self.body.items():
            member, sized = self.members[key], images
            if member.crop != images.shape[-1]:
                sized = F.interpolate(images, member.crop, mode="bicubic").clamp(0, 1)
            views = {view.kind: view for view in self.used if view.backbone == member.backbone}
            found = {"whole": backbone(sized)} if list(views) == ["whole"] else {}
            found = found or layers(backbone, sized, to_the_end=list(views) != ["middle"])
            for kind, view in views.items():
                view.of(rows).copy_(found[kind])
        return rows


def on_grid(patches: Tensor) -> Tensor:
    """Adaptive average pooling, which Apple's GPU has only for sides that the grid divides."""
    side = patches.shape[-1]
    spans = [slice(at * side // GRID, -(-(at + 1) * side // GRID)) for at in range(GRID)]
    rows = torch.stack([patches[:, :, span].mean(2) for span in spans], 2)
    return torch.stack([rows[..., span].mean(3) for span in spans], 3)


def layers(backbone: Any, images: Tensor, to_the_end: bool) -> dict[str, Tensor]:
    last = len(backbone.body.blocks) - 1
    middle = [max(round(share * (last + 1)) - 1, 0) for share in MIDDLE]
    depths = sorted({*middle, *[last] * to_the_end})
    outputs = backbone.body.forward_intermediates(
        backbone.normalised(images),
        indices=depths,
        norm=True,
        return_prefix_tokens=True,
        stop_early=True,
        intermediates_only=True,
    )
    patches = {depth: found.float() for depth, (found, _) in zip(depths, outputs, strict=True)}
    mixed = torch.stack([patches[depth][:, :MOST_CHANNELS] for depth in middle]).mean(0)
    views = {"middle": on_grid(mixed).flatten(1)}
    if to_the_end:
        token, cells = outputs[-1][1][:, 0], on_grid(patches[last])
        views["whole"] = torch.cat([token, patches[last].mean((2, 3))], 1)
        views["centre"] = cells[:, :, 1:-1, 1:-1].mean((2, 3))
    return views
