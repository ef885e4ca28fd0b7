"""Decoding one image file into the pixels that are cached."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from safeshift.errors import SafeshiftError

FORMATS = ("JPEG", "PNG", "TIFF", "BMP")
DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "F")


class BrokenImageError(SafeshiftError):
    pass


def decode(path: Path | str, size: int, channels: int) -> NDArray[np.uint8]:
    """Return the upright picture as (size, size, channels) bytes."""
    mode = "L" if channels == 1 else "RGB"
    try:
        with Image.open(path, formats=FORMATS) as stored:
            # JPEG can skip detail that the resize would discard; twice the size avoids aliasing.
            stored.draft(None, (2 * size, 2 * size))
            image = to_eight_bits(ImageOps.exif_transpose(stored)).convert(mode)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise BrokenImageError(f"{path}: {error}") from error
    resized = image.resize((size, size), Image.Resampling.BILINEAR)
    return np.asarray(resized).reshape(size, size, channels)


def to_eight_bits(image: Image.Image) -> Image.Image:
    """Rescale deep images, which Pillow's own conversion would clip at 255."""
    if image.mode not in DEEP_MODES:
        return image
    values = np.asarray(image, dtype=np.float32)
    if not np.isfinite(values).all() or values.min() < 0:
        raise ValueError("it has negative or non-finite pixel values")
    # Scanners store 10 to 15 bits in 16, so white is the top of the depth in use.
    bits = max(int(np.ceil(values.max())).bit_length(), 1)
    return Image.fromarray(np.rint(values * (255 / (2**bits - 1))).astype(np.uint8))
