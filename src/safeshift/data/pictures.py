"""Reading a picture file of any format but DICOM, as a viewer shows it."""

import io
import warnings
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from safeshift.data.dicom import MOST_PIXELS
from safeshift.data.levels import brightness, to_bytes
from safeshift.data.metadata import without_metadata

FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "GIF", "JPEG2000", "PPM", "TIFF")
DEEP_MODES = ("I", "I;16", "I;16L", "I;16B", "F")
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
MOST_PAGES = 100  # that are looked at
SEVERAL_PAGES = "it is a TIFF with several pages. Save each as a file of its own"
LIGHT = 200  # a drawing with nothing darker was made for a dark ground

# Complaints about metadata, which is no reason to doubt the pixels.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL")


@cache
def with_heif() -> tuple[str, ...]:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return (*FORMATS, "HEIF")


def start_of(path: Path | str) -> bytes:
    with open(path, "rb") as file:
        return file.read(32)


def open_picture(file: Path | str | io.BytesIO, start: bytes) -> Image.Image:
    return Image.open(file, formats=with_heif() if start[4:8] == b"ftyp" else FORMATS)


def is_picture(path: Path | str) -> bool:
    start = start_of(path)
    with suppress(Exception):  # Pillow's errors share no narrower base
        open_picture(path, start).close()
        return True
    return start.startswith((*TIFF_STARTS, b"\xff\xd8\xff", b"\x89PNG"))


def read_picture(path: Path | str, size: int) -> Image.Image:
    """Upright and opaque, with 8 bits for each colour, and perhaps reduced toward `size`."""
    start = start_of(path)
    if start.startswith(TIFF_STARTS):
        return opaque(from_tiff(path))
    try:
        return opaque(from_file(path, start, size))
    except Exception:  # Pillow's errors share no narrower base
        if not (bare := without_metadata(Path(path).read_bytes())):
            raise
        return opaque(from_file(io.BytesIO(bare.content), start, size, bare.exif))


def from_file(
    file: Path | str | io.BytesIO, start: bytes, size: int, exif: bytes = b""
) -> Image.Image:
    with open_picture(file, start) as image:
        # The other images of a phone's JPEG or HEIC are depth maps and previews.
        if image.format not in ("MPO", "HEIF") and getattr(image, "n_frames", 1) > 1:
            raise ValueError("it is an animation with several frames. Save the one to use")
        if image.format in ("JPEG", "MPO"):  # JPEG can skip the detail that the resize discards
            image.draft(None, (size, size))
        image.load()
        turn = orientation(image, exif)
        if image.mode in DEEP_MODES:
            return upright(from_samples(np.asarray(image)), turn)
        if image.format == "PNG" and start[24] == 16:  # Pillow keeps only the upper bytes
            from imagecodecs import png_decode

            content = file.getvalue() if isinstance(file, io.BytesIO) else Path(file).read_bytes()
            return upright(from_samples(png_decode(content)), turn)
        return upright(image, turn)


def orientation(image: Image.Image, exif: bytes) -> Any:
    with suppress(Exception):  # damaged EXIF fails in many ways
        if exif:
            return tags_in(exif).get(ExifTags.Base.Orientation)
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def tags_in(exif: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(exif)
    return tags


def upright(image: Image.Image, orientation: Any) -> Image.Image:
    return image.transpose(UPRIGHT[orientation]) if orientation in UPRIGHT else image


def from_samples(
    values: NDArray[Any], has_alpha: bool = True, is_inverted: bool = False
) -> Image.Image:
    """Rows, columns and perhaps channels. A second or fourth channel may be the opacity."""
    values = np.atleast_3d(values)
    count = 3 if values.shape[2] >= 3 else 1
    if values.shape[2] > count + has_alpha:
        raise ValueError(f"it has {values.shape[2]} channels. Save it as grey or RGB")
    colours, alpha = values[..., :count], values[..., count:]
    levels = colours if values.dtype == np.uint8 else to_bytes(brightness(colours))
    bands = [255 - levels if is_inverted else levels]
    if alpha.size:
        bands.append(to_bytes(alpha.clip(0) / (alpha.max() or 1)))
    joined = np.dstack(bands)
    return Image.fromarray(joined[..., 0] if joined.shape[2] == 1 else joined)


def from_tiff(path: Path | str) -> Image.Image:
    """By tifffile, which reads every depth, and passes over a damaged tag."""
    import tifffile

    tifffile.logger().disabled = True
    with tifffile.TiffFile(path) as file:
        page = only_page(file.pages)
        if file.is_imagej and (file.imagej_metadata or {}).get("images", 1) > 1:
            raise ValueError(SEVERAL_PAGES)
        if page.imagewidth * page.imagelength > MOST_PIXELS:
            raise ValueError(f"it has more than {MOST_PIXELS:,} pixels, which is the limit")
        kinds = tifffile.PHOTOMETRIC
        is_plain = page.photometric in (kinds.MINISWHITE, kinds.MINISBLACK, kinds.RGB)
        if not is_plain or page.bitspersample < 8:
            with Image.open(path, formats=["TIFF"]) as pages:
                pages.seek(page.index)
                return pages.copy()  # Pillow turns a TIFF upright itself
        values = page.asarray()
        if page.axes.startswith("S"):
            values = np.moveaxis(values, 0, -1)
        has_alpha = page.photometric == kinds.RGB or any(page.extrasamples)
        image = from_samples(values, has_alpha, page.photometric == kinds.MINISWHITE)
        return upright(image, page.tags.valueof("Orientation"))


def only_page(pages: Any) -> Any:
    """The others may be thumbnails, masks or the levels of a pyramid."""
    largest = max(islice(pages, MOST_PAGES), key=lambda page: page.imagewidth * page.imagelength)
    for page in islice(pages, MOST_PAGES):
        is_smaller = 2 * page.imagewidth <= largest.imagewidth + 1
        if page.index != largest.index and not (is_smaller or page.is_reduced or page.is_mask):
            raise ValueError(SEVERAL_PAGES)
    return largest


def opaque(image: Image.Image) -> Image.Image:
    """On white, as a page shows it, unless that would hide what is drawn."""
    if not image.has_transparency_data:
        return image
    layers = image.convert("RGBA")
    alpha = np.asarray(layers.getchannel("A"))
    if alpha.min() == alpha.max():  # some programs leave the channel at 0
        return layers.convert("RGB")
    drawn = np.asarray(layers.convert("L"))[alpha > alpha.max() // 2]
    ground = "black" if np.quantile(drawn, 0.01) > LIGHT else "white"
    return Image.alpha_composite(Image.new("RGBA", layers.size, ground), layers).convert("RGB")
