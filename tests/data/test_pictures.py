"""One picture, as cameras, phones, browsers and microscopes store it."""

import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from safeshift.data.images import BrokenImageError, decode
from safeshift.data.levels import brightness

SIDE = 64
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE]
PICTURE = (3 * ROWS + COLUMNS).astype(np.uint8)  # no two corners are alike
UNIT = PICTURE / 255
TWELVE = np.rint(UNIT * 4095).astype(np.uint16)


def assert_shows(path, picture=PICTURE, within=1):
    """Apart from the spot in the corner, which some tests spoil."""
    gaps = np.abs(decode(path, SIDE, 3).astype(int) - picture[..., None])
    gaps[:8, :8] = 0
    assert gaps.max() <= within


def spoilt(values, spot, side=1):
    values = values.copy()
    values[:side, :side] = spot
    return values


DEEP = {
    "a hair above 1": spoilt(UNIT, 1.0001).astype("f"),
    "a spike": spoilt(UNIT, 900, 2).astype("f"),
    "a hair below 0": spoilt(UNIT, -0.01).astype("f"),
    "no data": spoilt(UNIT, np.nan, 8).astype("f"),
    "a fill value": spoilt(UNIT, -9999, 8).astype("f"),
    "infinite": spoilt(UNIT, np.inf).astype("f"),
    "a hair above 255": spoilt(PICTURE.astype("f"), 255.4),
    "doubles": UNIT,
    "halves": UNIT.astype("e"),
    "hot pixel": spoilt(TWELVE, 65535),
    "warm pixel": spoilt(TWELVE, 5000),
    "marker": spoilt(TWELVE, 65535, 8),
    "8 bits with a hot pixel": spoilt(PICTURE.astype("H"), 65535),
    "32 bits": TWELVE.astype("i"),
    "colour floats": np.dstack([UNIT] * 3).astype("f"),
    "colour, 12 bits": np.dstack([TWELVE] * 3),
}


@pytest.mark.parametrize("form", DEEP)
def test_a_deep_tiff_shows_the_picture(tmp_path, form):
    tifffile.imwrite(tmp_path / "a.tif", DEEP[form], compression="lzw", predictor=False)
    assert_shows(tmp_path / "a.tif")


@pytest.mark.parametrize("form", [name for name in DEEP if DEEP[name].dtype == np.uint16])
def test_a_deep_png_shows_the_picture(tmp_path, form):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP[form]))
    assert_shows(tmp_path / "a.png")


@given(st.floats(-6, 6), st.floats(-100, 100))
def test_no_scale_or_offset_makes_a_picture_blank(exponent, offset):
    shown = brightness(((UNIT + offset) * 10**exponent).astype("f"))
    assert np.ptp(shown) > 1 / 33
    assert np.corrcoef(shown.ravel(), UNIT.ravel())[0, 1] > 0.9


def test_a_small_bright_subject_on_a_flat_ground_is_no_marker():
    shown = brightness(spoilt(np.full((SIDE, SIDE), 1000, np.uint16), 4095, 8))
    assert (shown[0, 0], round(float(shown[-1, -1]), 2)) == (1, 0.24)


@pytest.mark.parametrize(
    "options",
    [
        {"planarconfig": "separate", "photometric": "rgb"},
        {"photometric": "miniswhite"},
        {"extratags": [(274, "H", 1, 6)]},
        {"extratags": [(34665, "I", 1, 2**30), (33432, "f", 1, 0.5)]},
        {"bigtiff": True, "byteorder": ">", "tile": (16, 16)},
    ],
    ids=["planes", "inverted", "turned", "damaged tags", "tiled"],
)
def test_a_tiff_in_any_layout_shows_the_picture(tmp_path, options):
    values = np.stack([PICTURE] * 3) if "planarconfig" in options else PICTURE
    values = 255 - values if options.get("photometric") == "miniswhite" else values
    values = np.rot90(values) if options.get("extratags") == [(274, "H", 1, 6)] else values
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    assert_shows(tmp_path / "a.tif")


def test_a_thumbnail_is_no_page(tmp_path):
    small, whole = Image.new("L", (8, 8)), Image.fromarray(PICTURE)
    small.save(tmp_path / "a.tif", save_all=True, append_images=[whole])
    assert_shows(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp"])
def test_several_pages_are_refused_and_never_read_as_the_first(tmp_path, suffix):
    blank, whole = Image.new("L", (SIDE, SIDE)), Image.fromarray(PICTURE)
    blank.save(tmp_path / f"a.{suffix}", save_all=True, append_images=[whole])
    with pytest.raises(BrokenImageError, match=r"several (pages|frames)"):
        decode(tmp_path / f"a.{suffix}", 8, 3)


@pytest.mark.parametrize("form", ["RGBA.png", "LA.png", "P.png", "P.gif", "RGBA.tif", "RGBA.webp"])
@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_on_nothing_stands_out(tmp_path, form, ink):
    strokes, mode = ROWS % 16 < 4, form.split(".")[0]
    drawing = Image.fromarray(np.dstack([np.full_like(PICTURE, ink), 255 * strokes]).astype("B"))
    options = {"lossless": True}
    if mode == "P":
        drawing, options = Image.fromarray(strokes.astype("B")), {"transparency": 0}
        drawing.putpalette([ink] * 6)
    drawing.convert(mode).save(tmp_path / form, **options, optimize=False)
    assert_shows(tmp_path / form, np.where(strokes, ink, 255 - ink))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif", "heic", "tif"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_phones_picture_is_upright(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(np.rot90(PICTURE) if orientation == 6 else PICTURE).convert("RGB")
    options = {"quality": 95} if suffix != "tif" else {}
    stored.save(tmp_path / f"a.{suffix}", exif=exif.tobytes(), **options)
    assert_shows((tmp_path / f"a.{suffix}").rename(tmp_path / "no suffix"), within=6)


def test_a_phones_second_image_is_no_frame(tmp_path):
    depth = Image.new("L", (SIDE, SIDE))
    Image.fromarray(PICTURE).save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[depth])
    assert_shows(tmp_path / "a.jpg", within=4)


UPSIDE_DOWN = struct.pack("<HHII", 274, 3, 1, 3)
TEXT_FOR_A_NUMBER = struct.pack("<HHI4s", 282, 2, 4, b"abc")
EXIF = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + UPSIDE_DOWN + TEXT_FOR_A_NUMBER + bytes(4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_damaged_exif_still_turns_the_picture(tmp_path, suffix):
    Image.fromarray(np.rot90(PICTURE, 2)).save(tmp_path / f"a.{suffix}", exif=EXIF, quality=95)
    assert_shows(tmp_path / f"a.{suffix}", within=4)


@given(
    st.sampled_from([0xE0, 0xE1, 0xE2, 0xED]),
    st.sampled_from(
        [b"JFIF", b"Exif\0\0II*\0", b"ICC_PROFILE\0", b"MPF\0", b"Photoshop 3.0\08BIM"]
    ),
    st.binary(max_size=24),
)
def test_no_segment_of_metadata_spoils_a_jpeg(tmp_path_factory, marker, start, rest):
    path = tmp_path_factory.getbasetemp() / "metadata.jpg"
    Image.fromarray(PICTURE).save(path, quality=95)
    segment = bytes([0xFF, marker]) + (len(start + rest) + 2).to_bytes(2) + start + rest
    path.write_bytes(b"\xff\xd8" + segment + path.read_bytes()[2:])
    assert_shows(path, within=4)


@pytest.mark.parametrize("damage", ["huge text", "wrong checksum", "short chunk"])
def test_no_chunk_of_metadata_spoils_a_png(tmp_path, damage):
    chunks = PngImagePlugin.PngInfo()
    if damage == "short chunk":
        chunks.add(b"pHYs", b"1")
    chunks.add(b"zTXt", b"note\0\0" + zlib.compress(bytes(2**21 if damage == "huge text" else 9)))
    Image.fromarray(PICTURE).save(path := tmp_path / "a.png", pnginfo=chunks)
    if damage == "wrong checksum":
        path.write_bytes(path.read_bytes().replace(b"note", b"nope"))
    assert_shows(path)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_a_cut_picture_is_still_refused(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(256, size=(SIDE, SIDE), dtype=np.uint8)
    Image.fromarray(noise).save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(BrokenImageError, match=f"a.{suffix}"):
        decode(path, 8, 3)


def test_the_interpolation_is_the_one_asked_for(tmp_path):
    (image := Image.fromarray(255 * (ROWS % 7 == 0).astype("B"))).save(tmp_path / "a.png")
    expected = image.resize((20, 20), Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(decode(tmp_path / "a.png", 20, 1, "bicubic")[..., 0], expected)
