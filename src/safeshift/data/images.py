"""Decoding one image file into the pixels that are cached."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from safeshift.data import dicom, pictures
from safeshift.errors import SafeshiftError

GREY_MODES = ("1", "L")


class BrokenImageError(SafeshiftError):
    pass


def decode(
    path: Path | str, size: int, channels: int, interpolation: str = "bilinear"
) -> NDArray[np.uint8]:
    """Return the whole upright picture as (size, size, channels) bytes."""
    return resized(read_image(path, size, channels), size, channels, interpolation)


def read_image(path: Path | str, size: int, channels: int = 3) -> Image.Image:
    """Upright, and perhaps reduced toward `size`."""
    try:
        is_dicom = dicom.is_dicom(path)
        image = dicom.read_picture(path) if is_dicom else pictures.read_picture(path, size)
        return grey_or_colour(image, channels)
    except ImportError:
        raise
    except Exception as error:  # the decoders' errors share no narrower base
        raise BrokenImageError(f"{path}: {error}") from error


def grey_or_colour(image: Image.Image, channels: int = 3) -> Image.Image:
    return image.convert("L" if channels == 1 or image.mode in GREY_MODES else "RGB")


def resized(image: Image.Image, size: int, channels: int, interpolation: str) -> NDArray[np.uint8]:
    pixels = np.asarray(image.resize((size, size), Image.Resampling[interpolation.upper()]))
    return np.broadcast_to(pixels.reshape(size, size, -1), (size, size, channels))
