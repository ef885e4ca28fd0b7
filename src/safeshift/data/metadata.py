"""A JPEG or PNG file without its metadata, for when Pillow refuses the picture over them."""

from typing import NamedTuple

PNG_START, JPEG_START = b"\x89PNG\r\n\x1a\n", b"\xff\xd8"
PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"fcTL", b"fdAT", b"IDAT", b"IEND")
JPEG_METADATA = {*range(0xE0, 0xF0), 0xFE} - {0xEE}  # Adobe's segment says how colours are coded
JPEG_SCAN = 0xDA


class Bare(NamedTuple):
    content: bytes
    exif: bytes  # which may still give the orientation


def without_metadata(content: bytes) -> Bare | None:
    if content.startswith(PNG_START):
        return bare_png(content)
    return bare_jpeg(content) if content.startswith(JPEG_START) else None


def bare_png(content: bytes) -> Bare:
    kept, exif, at = [PNG_START], b"", len(PNG_START)
    while (kind := content[at + 4 : at + 8]).isalpha():
        chunk = content[at : at + 12 + int.from_bytes(content[at : at + 4])]
        kept += [chunk] * (kind in PNG_PICTURE)
        exif = chunk[8:-4] if kind == b"eXIf" else exif
        at += len(chunk)
    return Bare(b"".join(kept), exif)


def bare_jpeg(content: bytes) -> Bare:
    kept, exif, at = [JPEG_START], b"", len(JPEG_START)
    while at + 4 < len(content) and content[at] == 0xFF and content[at + 1] != JPEG_SCAN:
        segment = content[at : at + 2 + int.from_bytes(content[at + 2 : at + 4])]
        kept += [segment] * (segment[1] not in JPEG_METADATA)
        exif = segment[4:] if segment[4:10] == b"Exif\0\0" else exif
        at += len(segment)
    return Bare(b"".join([*kept, content[at:]]), exif)
