"""Colour jitter and RandAugment (Cubuk et al., 2020) over a whole batch, on its device.

Each image draws its own operations. All are computed for all images and chosen by masks, so the
shapes are fixed and nothing is read back. Images are (b, 3, side, side), in [0, 1].
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

JITTER = 0.4
OPERATIONS_PER_IMAGE = 2
MAGNITUDE = 10 / 30


def strong_view(images: Tensor) -> Tensor:
    def uniform() -> Tensor:
        return 2 * torch.rand(len(images), 1, 1, 1, device=images.device) - 1

    for jitter in (brightness, contrast, saturation):
        images = jitter(images, JITTER * uniform())
    for _ in range(OPERATIONS_PER_IMAGE):
        strength = MAGNITUDE * uniform().sign()
        # The last choice is the identity.
        choices = len(WARPS) + len(RECOLOURINGS) + 1
        choice = torch.randint(choices, (len(images), 1, 1, 1), device=images.device)
        changed = torch.where(choice < len(WARPS), warp(images, choice, strength), images)
        for index, recolour in enumerate(RECOLOURINGS, len(WARPS)):
            changed = torch.where(choice == index, recolour(images, 0.9 * strength), changed)
        images = changed
    return images


# The largest shear, shift (in half sides) and angle, in the order that `warp` reads them.
WARPS = (0.3, 0.3, 0.9, 0.9, math.radians(30))


def warp(images: Tensor, choice: Tensor, strength: Tensor) -> Tensor:
    shear_x, shear_y, shift_x, shift_y, angle = (
        ((choice == index) * strength * most).flatten() for index, most in enumerate(WARPS)
    )
    cos, sin = angle.cos(), angle.sin()
    matrix = torch.stack([cos, shear_x - sin, shift_x, shear_y + sin, cos, shift_y], 1)
    grid = F.affine_grid(matrix.view(-1, 2, 3), list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, mode="nearest", align_corners=False)


def away_from(plain: Tensor | float, images: Tensor, amount: Tensor) -> Tensor:
    return (images + amount * (images - plain)).clamp(0, 1)


def grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def brightness(images: Tensor, amount: Tensor) -> Tensor:
    return away_from(0.0, images, amount)


def contrast(images: Tensor, amount: Tensor) -> Tensor:
    return away_from(grey(images).mean((2, 3), keepdim=True), images, amount)


def saturation(images: Tensor, amount: Tensor) -> Tensor:
    return away_from(grey(images), images, amount)


def sharpness(images: Tensor, amount: Tensor) -> Tensor:
    box = F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    return away_from((9 * box + 4 * images) / 13, images, amount)


def posterize(images: Tensor, _: Tensor) -> Tensor:
    step = 2 ** round(4 * MAGNITUDE)
    return (images * 255).round().div(step).floor() * (step / 255)


def solarize(images: Tensor, _: Tensor) -> Tensor:
    return torch.where(images >= 1 - MAGNITUDE, 1 - images, images)


def autocontrast(images: Tensor, _: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low), images)


def equalize(images: Tensor, _: Tensor) -> Tensor:
    levels = (images * 255).round().long().flatten(2)
    counts = levels.new_zeros(*levels.shape[:2], 256)
    counts.scatter_add_(2, levels, torch.ones_like(levels))
    rank = counts.cumsum(2).gather(2, levels)
    darkest = rank.amin(2, keepdim=True)
    return ((rank - darkest) / (levels.shape[2] - darkest).clamp(min=1)).view(images.shape)


RECOLOURINGS: tuple[Callable[[Tensor, Tensor], Tensor], ...] = (
    brightness,
    contrast,
    saturation,
    sharpness,
    posterize,
    solarize,
    autocontrast,
    equalize,
)
