"""An image as another site might have taken it: closer, softer, and in other colours."""

import hashlib

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

CLOSEST = 0.38  # the smallest share of the side that is kept
SOFTEST = 1 / 8  # of the resolution
GAMMA, CONTRAST = 2.0, 1.75  # the largest factors, either way


def disturbed(image: Tensor, key: str) -> Tensor:
    """For (3, side, side) in [0, 1]. The key alone decides how it changes."""
    from torchvision.transforms.v2 import functional as colour

    random = np.random.default_rng(list(hashlib.sha256(key.encode()).digest()))
    zoom, blur, hue, saturation, gamma, contrast = random.random(6).tolist()
    side = image.shape[-1]
    kept = max(round(side * CLOSEST**zoom), 1)
    image = colour.center_crop(image, [kept, kept])[None]
    coarse = min(kept, max(round(side * SOFTEST**blur), 1))
    image = F.interpolate(image, coarse, mode="bilinear", antialias=True)
    image = F.interpolate(image, side, mode="bicubic")[0].clamp(0, 1)
    image = colour.adjust_hue(image, hue - 0.5)
    image = colour.adjust_saturation(image, max(3 * saturation - 1, 0))  # a third are grey
    image = colour.adjust_gamma(image, GAMMA ** (2 * gamma - 1))
    return colour.adjust_contrast(image, CONTRAST ** (2 * contrast - 1))


def all_disturbed(images: Tensor, keys: list[str]) -> Tensor:
    """A padded batch repeats its images, and so their keys."""
    return torch.stack([disturbed(x, keys[at % len(keys)]) for at, x in enumerate(images)])
