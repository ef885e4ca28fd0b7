"""From DICOM's stored values to what a viewer shows: the pipeline of PS3.3 C.11."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from safeshift.data.levels import brightness, table_white

Values = NDArray[Any]

# In X-ray angiography and fluoroscopy the modality table serves subtraction, and not display.
SHOWN_AS_STORED = ("1.2.840.10008.5.1.4.1.1.12.1", "1.2.840.10008.5.1.4.1.1.12.2")


def grey_levels(stored: Values, header: Any) -> Values:
    """From 0, black, to 1."""
    modality = macro(header, "PixelValueTransformationSequence")
    if header.get("SOPClassUID") in SHOWN_AS_STORED:
        modality = {}
    voi, is_signed = macro(header, "FrameVOILUTSequence"), stored.dtype.kind != "u"
    slope = number(modality, "RescaleSlope") or 1
    intercept = number(modality, "RescaleIntercept") or 0
    white, is_padding = stated_white(header), padding(stored, header)
    if table := table_in(modality, "ModalityLUTSequence"):
        stored, white = table.apply(stored, is_signed), table.white
        slope, intercept, is_signed = 1, 0, False

    if table := table_in(voi, "VOILUTSequence"):
        may_be_negative = is_signed or slope < 0 or intercept < 0
        shown = table.brightness(stored * float(slope) + intercept, may_be_negative)
    elif window := window_in(voi):
        shown = windowed(stored * float(slope) + intercept, *window)
    else:
        # A linear rescale changes nothing that is seen, unless it reverses the order.
        shown = brightness(stored, white, None if is_padding.all() else stored[~is_padding])
        shown = 1 - shown if slope < 0 else shown
    return presented(np.nan_to_num(shown), header)


def presented(shown: Values, header: Any) -> Values:
    """C.11.6. A stated shape already allows for MONOCHROME1, so nothing is inverted twice."""
    if table := table_in(header, "PresentationLUTSequence"):
        return table.brightness(table.first + shown * (len(table.entries) - 1), False)
    usual = "INVERSE" if header.PhotometricInterpretation == "MONOCHROME1" else "IDENTITY"
    return 1 - shown if (word(header, "PresentationLUTShape") or usual) == "INVERSE" else shown


def windowed(x: Values, centre: float, width: float, function: str) -> Values:
    """C.11.2.1.2 and C.11.2.1.3. LINEAR has no meaning below a width of 1, and is then exact."""
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (x - centre) / width)
    if function != "LINEAR_EXACT" and width >= 1:
        centre, width = centre - 0.5, width - 1
    return ((x - centre) / width + 0.5).clip(0, 1) if width else (x > centre).astype(np.float32)


def window_in(voi: Any) -> tuple[float, float, str] | None:
    centre, width = number(voi, "WindowCenter"), number(voi, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    return centre, width, word(voi, "VOILUTFunction")


class LookupTable:
    """C.11.1.1.1. pydicom's functions refuse or misread several forms that real files have."""

    def __init__(self, item: Any) -> None:
        count, self.first, bits = item.LUTDescriptor
        count, data = count % 2**16 or 2**16, item.LUTData
        self.white = 2**bits - 1
        if isinstance(data, bytes):
            data = np.frombuffer(data, ">u2" if item.original_encoding[1] is False else "<u2")
        words = (np.ravel(data).astype(np.int64) % 2**16).astype("<u2")
        is_packed = bits <= 8 and len(words) < count  # two entries to a word
        self.entries = (words.view(np.uint8) if is_packed else words)[:count]

    def positions(self, x: Values, is_signed: bool) -> Values:
        # An implicit encoding does not say whether the first value is signed.
        first = (self.first + 2**15) % 2**16 - 2**15 if is_signed else self.first % 2**16
        positions = np.rint(np.nan_to_num(x) - np.float64(first))
        return positions.clip(0, len(self.entries) - 1).astype(np.intp)

    def apply(self, x: Values, is_signed: bool) -> Values:
        return self.entries[self.positions(x, is_signed)]

    def brightness(self, x: Values, is_signed: bool) -> Values:
        white = table_white(int(self.entries.max()), self.white)
        return (self.entries / np.float32(white))[self.positions(x, is_signed)]


def table_in(dataset: Any, name: str) -> LookupTable | None:
    items = [item for item in field(dataset, name) or [] if field(item, "LUTDescriptor")]
    return next((LookupTable(item) for item in items if field(item, "LUTData") is not None), None)


def stated_white(header: Any) -> float | None:
    """Sixteen bits stored is what a converter writes when it does not know."""
    bits = int(number(header, "BitsStored") or 16)
    return 2 ** (bits - bool(number(header, "PixelRepresentation"))) - 1 if bits < 16 else None


def padding(stored: Values, header: Any) -> Values:
    """C.7.5.1.1.2: the pixels that are no part of the picture's range."""
    value, limit = number(header, "PixelPaddingValue"), number(header, "PixelPaddingRangeLimit")
    if value is None or stored.dtype.kind == "f":
        return np.zeros(stored.shape, dtype=bool)
    ends = np.array([value, value if limit is None else limit], np.int64).astype(stored.dtype)
    return (ends.min() <= stored) & (stored <= ends.max())


def macro(header: Any, name: str) -> Any:
    """An enhanced object keeps these fields in its functional groups."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        for group in (field(header, groups) or [])[:1]:
            if items := field(group, name):
                return items[0]
    return header


def field(dataset: Any, name: str) -> Any:
    """None if it is absent, empty or cannot be parsed."""
    try:
        return dataset.get(name)
    except Exception:  # pydicom's errors share no narrower base
        return None


def word(dataset: Any, name: str) -> str:
    return str(field(dataset, name) or "").strip().upper()


def number(dataset: Any, name: str) -> float | None:
    """The first of its values."""
    try:
        first = np.ravel(field(dataset, name))[0]
        value = float(str(first).replace(",", "."))
    except (IndexError, ValueError):
        return None
    return value if math.isfinite(value) else None
