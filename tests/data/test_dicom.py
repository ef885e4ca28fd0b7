"""One picture, stored in every way that a hospital's export may store it."""

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.uid import RLELossless

from safeshift.data.images import BrokenImageError, decode

from support.sites import dicom, drawing, save_dicom

PICTURE = drawing("cross", 0) // 2  # dark, so that its own range says nothing of its depth
WIDE = PICTURE.astype(np.uint16)
TWELVE = np.rint(WIDE * (4095 / 255)).astype(np.uint16)
WINDOW = {"WindowCenter": 1020.5, "WindowWidth": 2041}  # from 0 to 8 * 255


def with_table():
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [256, 100, 16])
    table.add_new("LUTData", "US", (np.arange(256) * 257).tolist())
    return dicom(WIDE + 100, 12, VOILUTSequence=[table])


FORMS = {
    "8 bits": lambda: dicom(PICTURE),
    "12 bits": lambda: dicom(TWELVE, 12),
    "16 bits": lambda: dicom(WIDE * 257, 16),
    "inverted": lambda: dicom(4095 - TWELVE, 12, "MONOCHROME1"),
    "colour": lambda: dicom(np.dstack([PICTURE] * 3), 8, "RGB"),
    "window": lambda: dicom(WIDE * 8, 16, **WINDOW),
    "two windows": lambda: dicom(WIDE * 8, 16, WindowCenter=[1020.5, 9], WindowWidth=[2041, 9]),
    "inverted window": lambda: dicom((255 - WIDE) * 8, 14, "MONOCHROME1", **WINDOW),
    "rescale": lambda: dicom(WIDE * 4 + 512, 12, RescaleSlope=2, RescaleIntercept=-1024, **WINDOW),
    "signed": lambda: dicom(
        WIDE.astype("h") * 8 - 900, 16, RescaleSlope=1, RescaleIntercept=900, **WINDOW
    ),
    "lookup table": with_table,
}


def assert_is_the_picture(path, within=0):
    assert np.abs(decode(path, 36, 3).astype(int) - PICTURE[..., None]).max() <= within


@pytest.mark.parametrize("form", FORMS)
def test_a_dicom_file_without_an_extension_shows_the_picture(tmp_path, form):
    assert_is_the_picture(save_dicom(FORMS[form](), tmp_path / "IM0001"))


@pytest.mark.parametrize(
    "syntax", ["RLE", "JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless"]
)
def test_a_compressed_file_shows_the_picture(tmp_path, syntax):
    stored = dicom(TWELVE, 12)
    if syntax == "RLE":
        stored.compress(RLELossless)
    path = save_dicom(stored, tmp_path / "IM0001")
    if syntax != "RLE":
        compress_with_gdcm(str(path), syntax)
    assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    assert_is_the_picture(path)


def compress_with_gdcm(path, syntax):
    import gdcm

    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(path)
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(path)
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()


def test_an_old_file_without_the_preamble_shows_the_picture(tmp_path):
    stored = dicom(PICTURE)
    del stored.file_meta
    stored.save_as(tmp_path / "old.dcm", implicit_vr=True, little_endian=True)
    assert_is_the_picture(tmp_path / "old.dcm")


@pytest.mark.parametrize("values", [WIDE, WIDE * 257], ids=["as it is", "widened"])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_dark_picture_in_16_bits_is_not_brightened(tmp_path, values, suffix):
    Image.fromarray(values).save(tmp_path / f"deep{suffix}")
    assert_is_the_picture(tmp_path / f"deep{suffix}")


def test_a_cut_file_is_named_without_its_header(tmp_path):
    path = save_dicom(dicom(PICTURE, PatientID="secret"), tmp_path / "IM0001")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(BrokenImageError, match="IM0001: its DICOM pixel data cannot be decoded"):
        decode(path, 8, 1)
