"""Reading DICOM files as a viewer shows them. No header value is ever put in a message."""

import logging
import warnings
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

PREAMBLE = 128
SUFFIXES = (".dcm", ".dicom")  # these may lack the preamble
MOST_PIXELS = 150_000_000


class Header(NamedTuple):
    left_out_because: str  # empty for a single picture
    patient: str


class Pixels(NamedTuple):
    values: NDArray[Any]
    span: tuple[float, float] | None  # black and white, if the file says
    is_inverted: bool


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
        if int(header.get("NumberOfFrames") or 1) > 1:
            return Header("a DICOM object with several frames", "")
        return Header("", str(header.get("PatientID") or "").strip())
    except Exception:  # pydicom's errors share no narrower base
        return Header("", "")


def read_pixels(path: Path | str) -> Pixels:
    try:
        return displayed(library().dcmread(path, force=True))
    except Exception as error:  # pydicom's errors share no narrower base
        raise ValueError(
            f"its DICOM pixel data cannot be decoded ({type(error).__name__})"
        ) from None


def displayed(stored: Any) -> Pixels:
    pydicom = library()
    if stored.Rows * stored.Columns > MOST_PIXELS or int(stored.get("NumberOfFrames") or 1) > 1:
        raise MemoryError
    # A file without the preamble has the standard's default encoding.
    stored.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    values, kind = stored.pixel_array, stored.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        values = pydicom.pixels.apply_color_lut(values, stored)[..., :3]
        return Pixels(values, None, False)
    if values.ndim == 3:
        return Pixels(values, (0, 2**stored.BitsStored - 1), False)
    is_inverted = kind == "MONOCHROME1"
    if has_window(stored):
        rescaled = pydicom.pixels.apply_modality_lut(values, stored)
        if stored.get("VOILUTSequence"):
            rescaled = np.rint(rescaled).astype(np.int64)  # a table is indexed by whole numbers
        with np.errstate(over="ignore"):
            # What the window makes of values far outside it is black and white.
            black, white = pydicom.pixels.apply_voi_lut(
                np.array([-(2**30), 2**30]), stored
            ).tolist()
            windowed = pydicom.pixels.apply_voi_lut(rescaled, stored)
        return Pixels(windowed, (min(black, white), max(black, white)), is_inverted)
    # With no window, a linear rescale changes nothing that is seen, unless it reverses the order.
    is_inverted ^= float(stored.get("RescaleSlope") or 1) < 0
    if values.min() < 0:
        return Pixels(values, (float(values.min()), float(values.max())), is_inverted)
    depth = stored.BitsStored - stored.PixelRepresentation
    return Pixels(values, (0, 2**depth - 1) if stored.BitsStored < 16 else None, is_inverted)


def has_window(stored: Any) -> bool:
    return bool(stored.get("VOILUTSequence")) or (
        stored.get("WindowCenter") is not None and bool(stored.get("WindowWidth"))
    )
