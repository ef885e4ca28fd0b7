"""Reading DICOM files as a viewer shows them. No header value is ever put in a message."""

import logging
import warnings
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from safeshift.data.dicom_display import grey_levels, number, stated_white
from safeshift.data.levels import brightness, to_bytes

PREAMBLE = 128
SUFFIXES = (".dcm", ".dicom")  # these may lack the preamble
MOST_PIXELS = 150_000_000
SEVERAL_FRAMES = "a DICOM object with several frames"


class Header(NamedTuple):
    left_out_because: str  # empty for a single picture
    patient: str


class UnreadableError(ValueError):
    """Its words are ours, and so quote no header."""


@cache
def library() -> Any:
    """pydicom, which is slow to import, and whose complaints would quote header values."""
    import pydicom

    warnings.filterwarnings("ignore", module="pydicom")
    logging.getLogger("pydicom").setLevel(logging.CRITICAL + 1)
    return pydicom


def is_dicom(path: Path | str) -> bool:
    with open(path, "rb") as file:
        start = file.read(PREAMBLE + 4)
    return start[PREAMBLE:] == b"DICM" or str(path).lower().endswith(SUFFIXES)


def read_header(path: Path | str) -> Header:
    """A damaged file passes for a picture here, so that decoding names it as broken."""
    try:
        header = library().dcmread(path, stop_before_pixels=True, force=True)
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if kind and "Rows" not in header and "Image Storage" not in kind.name:
            return Header("a DICOM object that is not an image", "")
        if has_several_frames(header):
            return Header(SEVERAL_FRAMES, "")
        return Header("", str(header.get("PatientID") or "").strip())
    except Exception:  # pydicom's errors share no narrower base
        return Header("", "")


def read_picture(path: Path | str) -> Image.Image:
    try:
        stored = library().dcmread(path, force=True)
        if stored.Rows * stored.Columns > MOST_PIXELS:
            raise UnreadableError(f"it has more than {MOST_PIXELS:,} pixels, which is the limit")
        if has_several_frames(stored):
            raise UnreadableError(f"it is {SEVERAL_FRAMES}")
        return Image.fromarray(to_bytes(displayed(pixels_of(stored), stored)))
    except UnreadableError:
        raise
    except Exception as error:  # pydicom's errors share no narrower base
        raise UnreadableError(
            f"its DICOM pixel data cannot be decoded ({type(error).__name__})"
        ) from None


def has_several_frames(header: Any) -> bool:
    return (number(header, "NumberOfFrames") or 1) > 1


def pixels_of(stored: Any) -> NDArray[Any]:
    pydicom = library()
    # A file without the preamble has the standard's default encoding.
    stored.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    syntax = stored.file_meta.TransferSyntaxUID
    stored.NumberOfFrames = 1  # an empty field would stop the decoder
    try:
        decoder = pydicom.pixels.get_decoder(syntax)
    except NotImplementedError:
        raise UnreadableError(
            f"no decoder reads its DICOM encoding, {syntax.name}. Export it uncompressed"
        ) from None
    try:
        return stored.pixel_array
    except RuntimeError:
        # GDCM is installed with safeshift, and lacks these two.
        is_deep_jpeg = syntax == pydicom.uid.JPEGExtended12Bit and stored.BitsStored > 8
        if "pylibjpeg" in decoder.available_plugins or (decoder.is_available and not is_deep_jpeg):
            raise
        plugin = "openjpeg" if syntax in pydicom.uid.JPEG2000TransferSyntaxes else "libjpeg"
        raise UnreadableError(
            f"its DICOM encoding, {syntax.name}, needs a decoder: "
            f"pip install pylibjpeg pylibjpeg-{plugin}"
        ) from None


def displayed(values: NDArray[Any], header: Any) -> NDArray[Any]:
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = library().pixels.apply_color_lut(values, header)[..., :3]
        return brightness(colours, np.iinfo(colours.dtype).max)
    if values.ndim == 3:
        return brightness(values, stated_white(header))
    return grey_levels(values, header)
