"""Decoding one image file into the pixels that are cached."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from safeshift.data import dicom
from safeshift.errors import SafeshiftError

FORMATS = ("JPEG", "PNG", "TIFF", "BMP")
DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "F")
GREY_MODES = ("1", "L", "LA")
DEPTHS = (8, 10, 12, 14, 15, 16)  # bits that scanners store in 16
PHOTOMETRIC, WHITE_IS_ZERO = 262, 0  # a TIFF tag and its value


class BrokenImageError(SafeshiftError):
    pass


def decode(path: Path | str, size: int, channels: int) -> NDArray[np.uint8]:
    """Return the upright picture as (size, size, channels) bytes."""
    try:
        image = from_dicom(path) if dicom.is_dicom(path) else from_picture(path, size)
        image = image.convert("L" if channels == 1 or image.mode in GREY_MODES else "RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise BrokenImageError(f"{path}: {error}") from error
    resized = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))
    return np.broadcast_to(resized.reshape(size, size, -1), (size, size, channels))


def from_picture(path: Path | str, size: int) -> Image.Image:
    with Image.open(path, formats=FORMATS) as image:
        # JPEG can skip the detail that the resize would discard.
        image.draft(None, (size, size))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode not in DEEP_MODES:
            return image
        # Pillow's own conversion would clip at 255, and inverts only shallow TIFF files.
        values = np.asarray(image)
        is_inverted = getattr(image, "tag_v2", {}).get(PHOTOMETRIC) == WHITE_IS_ZERO
        return to_eight_bits(values, 0, white_of(values), is_inverted)


def from_dicom(path: Path | str) -> Image.Image:
    values, span, is_inverted = dicom.read_pixels(path)
    black, white = span or (0, white_of(values))
    return to_eight_bits(values, black, white, is_inverted)


def white_of(values: NDArray[np.number]) -> float:
    """For a file that does not state its depth: the top of the depth that its pixels need."""
    if not np.isfinite(values).all() or values.min() < 0:
        raise ValueError("it has negative or non-finite pixel values")
    top = float(values.max())
    if values.dtype.kind == "f" and top <= 1:
        return 1.0
    # An 8-bit picture that was widened says so in every value, however dark it is.
    if top > 255 and top % 257 == 0 and not np.remainder(values, 257).any():
        return 255 * 257
    return next((2**bits - 1 for bits in DEPTHS if top < 2**bits), top)


def to_eight_bits(
    values: NDArray[np.number], black: float, white: float, is_inverted: bool
) -> Image.Image:
    scaled = (values.astype(np.float32) - black) * np.float32(255 / ((white - black) or 1))
    levels = np.rint(scaled.clip(0, 255)).astype(np.uint8)
    return Image.fromarray(255 - levels if is_inverted else levels)
