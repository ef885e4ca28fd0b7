"""DICOM's grey-scale pipeline, PS3.3 C.11, against the standard's own formulas."""

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate

from safeshift.data.dicom_display import grey_levels
from safeshift.data.images import BrokenImageError, decode

from support.sites import dicom, save_dicom

RAMP = np.arange(256, dtype=np.uint16).reshape(16, 16)
TWELVE = np.rint(RAMP * (4095 / 255)).astype(np.uint16)
WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def item(**fields):
    dataset = pydicom.Dataset()
    dataset.update(fields)
    return [dataset]


def table(entries, first=0, bits=16, vr="OW", kind="<u2"):
    (dataset,) = item()
    dataset.add_new(
        "LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 2**16, first, bits]
    )
    entries = np.asarray(entries)
    dataset.add_new(
        "LUTData", vr, entries.astype(kind).tobytes() if vr == "OW" else entries.tolist()
    )
    return [dataset]


def unsigned_first(sequence):
    count, first, bits = sequence[0].LUTDescriptor
    sequence[0].add_new("LUTDescriptor", "US", [count, first % 2**16, bits])
    return sequence


def with_floats(values, **header):
    stored = dicom(RAMP, 16, **header)
    del stored.PixelData, stored.BitsStored, stored.HighBit, stored.PixelRepresentation
    stored.update({"BitsAllocated": 32, "FloatPixelData": values.astype("<f4").tobytes()})
    return stored


def palette(bits):
    stored = dicom(RAMP.astype(np.uint8), 8, "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        stored.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, bits])
        entries = (RAMP * 257 if bits == 16 else RAMP.astype(np.uint8)).tobytes()
        stored.add_new(f"{colour}PaletteColorLookupTableData", "OW", entries)
    return stored


LINE, SIGNED = np.arange(256) * 257, RAMP.astype(np.int16) - 100
SHOW_THE_RAMP = {
    "table from 0": lambda: dicom(RAMP, 12, VOILUTSequence=table(LINE)),
    "table of numbers": lambda: dicom(RAMP, 12, VOILUTSequence=table(LINE, vr="US")),
    "table of 65536": lambda: dicom(RAMP * 257, 16, VOILUTSequence=table(np.arange(2**16))),
    "table of bytes": lambda: dicom(
        RAMP, 8 + 4, VOILUTSequence=table(RAMP.ravel(), 0, 8, kind="u1")
    ),
    "bytes in words": lambda: dicom(RAMP, 12, VOILUTSequence=table(RAMP.ravel(), bits=8)),
    "table below 0": lambda: dicom(SIGNED, 16, VOILUTSequence=table(LINE, -100)),
    "sign not stated": lambda: dicom(SIGNED, 16, VOILUTSequence=unsigned_first(table(LINE, -100))),
    "table after rescale": lambda: dicom(
        RAMP * 2, 12, RescaleSlope=0.5, RescaleIntercept=-50, VOILUTSequence=table(LINE, -50)
    ),
    "depth overstated": lambda: dicom(RAMP, 12, VOILUTSequence=table(TWELVE.ravel(), bits=16)),
    "depth understated": lambda: dicom(RAMP, 12, VOILUTSequence=table(LINE, bits=12)),
    "inverted table": lambda: dicom(255 - RAMP, 12, "MONOCHROME1", VOILUTSequence=table(LINE)),
    "empty table": lambda: dicom(TWELVE, 12, VOILUTSequence=item(), ModalityLUTSequence=[]),
    "modality table": lambda: dicom(255 - RAMP, 12, ModalityLUTSequence=table(LINE[::-1])),
    "and a window": lambda: dicom(RAMP, 12, ModalityLUTSequence=table(TWELVE.ravel()), **WINDOW),
    "angiography": lambda: dicom(
        TWELVE,
        12,
        SOPClassUID=uid.XRayAngiographicImageStorage,
        ModalityLUTSequence=table(LINE[::-1]),
        **WINDOW,
    ),
    "empty slope": lambda: dicom(TWELVE, 12, RescaleSlope=None, RescaleIntercept=0, **WINDOW),
    "slope alone": lambda: dicom(RAMP, 12, RescaleSlope=16.06, **WINDOW),
    "slope of 0": lambda: dicom(TWELVE, 12, RescaleSlope=0, RescaleIntercept=0, **WINDOW),
    "negative slope": lambda: dicom(4095 - TWELVE, 12, RescaleSlope=-1, RescaleIntercept=0),
    "blank centre": lambda: dicom(TWELVE, 12, WindowCenter="  ", WindowWidth=9),
    "width of 0": lambda: dicom(TWELVE, 12, WindowCenter=9, WindowWidth=0),
    "empty others": lambda: dicom(
        TWELVE, 12, VOILUTFunction="", PresentationLUTShape="", NumberOfFrames=None, **WINDOW
    ),
    "narrow window": lambda: dicom(
        RAMP, 12, RescaleSlope=0.002, RescaleIntercept=0, WindowCenter=0.255, WindowWidth=0.51
    ),
    "exact window": lambda: with_floats(
        RAMP / 255, WindowCenter=0.5, WindowWidth=1, VOILUTFunction="LINEAR_EXACT"
    ),
    "floats": lambda: with_floats(RAMP / 255),
    "inverse shape": lambda: dicom(4095 - TWELVE, 12, PresentationLUTShape="INVERSE"),
    "inverted once": lambda: dicom(
        4095 - TWELVE, 12, "MONOCHROME1", PresentationLUTShape="INVERSE", **WINDOW
    ),
    "identity shape": lambda: dicom(TWELVE, 12, "MONOCHROME1", PresentationLUTShape="IDENTITY"),
    "presentation table": lambda: dicom(
        4095 - TWELVE, 12, PresentationLUTSequence=table(LINE[::-1])
    ),
    "enhanced": lambda: dicom(
        RAMP + 2000,
        12,
        SOPClassUID=uid.EnhancedCTImageStorage,
        SharedFunctionalGroupsSequence=item(
            PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-2000)
        ),
        PerFrameFunctionalGroupsSequence=item(
            FrameVOILUTSequence=item(WindowCenter=128, WindowWidth=256)
        ),
    ),
    "12 bits in 16": lambda: dicom(TWELVE, 16),
    "12 bits in 15": lambda: dicom(TWELVE, 15),
    "inverted, 12 in 16": lambda: dicom(4095 - TWELVE, 16, "MONOCHROME1"),
    "signed": lambda: dicom(SIGNED * 8, 16),
    "colour, 12 in 16": lambda: dicom(np.dstack([TWELVE] * 3), 16, "RGB"),
    "palette of bytes": lambda: palette(8),
    "palette of words": lambda: palette(16),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", SHOW_THE_RAMP)
def test_every_route_through_the_pipeline_shows_the_picture(tmp_path, form):
    path = save_dicom(SHOW_THE_RAMP[form](), tmp_path / "IM1")
    # Without a stated range the darkest value may be taken for padding.
    assert np.abs(decode(path, 16, 1)[..., 0].astype(int) - RAMP).max() <= 1


def test_a_table_that_uses_part_of_its_range_shows_a_dim_picture(tmp_path):
    stored = dicom(RAMP, 12, VOILUTSequence=table(TWELVE.ravel() // 3, bits=12))
    assert decode(save_dicom(stored, tmp_path / "IM1"), 16, 1).max() == 85


@pytest.mark.parametrize("padding", [-2000, -32768, 30000])
def test_padding_is_no_part_of_the_range(tmp_path, padding):
    stored = dicom(np.pad(TWELVE.astype(np.int16), 4, constant_values=padding), 16)
    stored.add_new("PixelPaddingValue", "SS", padding)
    shown = decode(save_dicom(stored, tmp_path / "IM1"), 24, 1)[4:-4, 4:-4, 0]
    assert np.abs(shown.astype(int) - RAMP).max() <= 1


@given(
    st.integers(-50, 300),
    st.integers(1, 400),
    st.sampled_from(["LINEAR", "LINEAR_EXACT", "SIGMOID"]),
)
def test_windows_agree_with_pydicom_where_it_follows_the_standard(centre, width, function):
    stored = dicom(RAMP, 12, WindowCenter=centre, WindowWidth=width, VOILUTFunction=function)
    with np.errstate(over="ignore"):
        expected = pydicom.pixels.apply_windowing(RAMP, stored) / 4095
    np.testing.assert_allclose(grey_levels(RAMP, stored), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("syntax", "message"),
    [
        (uid.HTJ2KLossless, "High-Throughput.*pip install pylibjpeg pylibjpeg-openjpeg"),
        (uid.JPEGExtended12Bit, "JPEG Extended.*pip install pylibjpeg pylibjpeg-libjpeg"),
        (uid.MPEG2MPML, "no decoder reads .*MPEG2.*uncompressed"),
    ],
)
def test_a_missing_decoder_is_named(tmp_path, syntax, message):
    stored = dicom(TWELVE, 12, PixelData=encapsulate([b"\xff\xd8\xff\xd9"]))
    stored.file_meta.TransferSyntaxUID = syntax
    with pytest.raises(BrokenImageError, match=message):
        decode(save_dicom(stored, tmp_path / "IM1"), 16, 1)
