"""The images in a user's folder or table. Nothing here reads a label."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from PIL import Image, UnidentifiedImageError

from safeshift.data import dicom
from safeshift.data.images import FORMATS
from safeshift.data.sets.base import IMAGE_SUFFIXES, is_hidden, leads_back
from safeshift.data.sets.image_table import ImageTable, read_image_table
from safeshift.errors import SafeshiftError

MOST_IMAGES = 1_000_000
MISSING = "no such file"


@dataclass(frozen=True)
class Listing:
    """`images` has `name` (the path as outputs give it), `path`, and `patient` (may be empty)."""

    origin: Path
    images: pd.DataFrame
    left_out: dict[str, str]  # the reason for each name

    @property
    def patients(self) -> pd.Series:
        """An image whose patient is not known is a patient of its own."""
        known = self.images["patient"] != ""
        return ("id " + self.images["patient"]).where(known, "image " + self.images["name"])

    def without(self, reasons: dict[str, str]) -> "Listing":
        kept = self.images[~self.images["name"].isin(reasons)]
        if kept.empty:
            reason = "".join(f" {name}: {why}." for name, why in list(reasons.items())[:1])
            raise SafeshiftError(f"{self.origin} has no image that can be used.{reason}")
        return Listing(self.origin, kept, self.left_out | reasons)


def list_images(origin: Path) -> Listing:
    if origin.is_dir():
        return list_folder(origin)
    if origin.is_file() and not why_not_an_image(str(origin))[0]:
        return inspected(origin, pd.DataFrame({"name": [origin.name], "path": [str(origin)]}))
    return list_table(read_users_table(origin))


def read_users_table(path: Path, columns: tuple[str, ...] = ()) -> ImageTable:
    if not path.is_file():
        raise SafeshiftError(f"There is no folder or table at {path}.")
    return read_image_table(path, columns, {"label": ("class", "category")}, any_suffix=True)


def list_folder(folder: Path) -> Listing:
    paths = []
    for path in files_in(folder):
        paths.append(path)
        refuse_too_many(folder, len(paths))
    names = [Path(os.path.relpath(path, folder)).as_posix() for path in paths]
    return inspected(folder, pd.DataFrame({"name": names, "path": paths}, dtype=object))


def list_table(listed: ImageTable) -> Listing:
    """The images keep the table's index, which is their line numbers."""
    refuse_too_many(listed.table.path, len(listed.paths))
    images = pd.DataFrame({"name": listed.images, "path": listed.paths}, dtype=object)
    if "patient" in listed.table:
        images["patient"] = listed.patients
    return inspected(listed.table.path, images)


def refuse_too_many(origin: Path, count: int) -> None:
    if count > MOST_IMAGES:
        raise SafeshiftError(f"{origin} has more than {MOST_IMAGES:,} files, which is the limit.")


def files_in(folder: Path | str) -> Iterator[str]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise SafeshiftError(f"Cannot read the folder {folder}: {error.strerror}") from error
    for entry in entries:
        if is_hidden(entry):
            continue
        if not entry.is_dir():
            yield entry.path
        elif not leads_back(entry):
            yield from files_in(entry.path)


def inspected(origin: Path, files: pd.DataFrame) -> Listing:
    for name in files["name"]:
        if name != name.encode(errors="replace").decode():
            raise SafeshiftError(f"{origin}: the name {name!a} is not valid Unicode. Rename it.")
    found = [why_not_an_image(path) for path in files["path"]]
    if "patient" not in files:
        files = files.assign(patient=[patient for _, patient in found])
    reasons = {name: why for name, (why, _) in zip(files["name"], found, strict=True) if why}
    return Listing(origin, files, {}).without(reasons)


def why_not_an_image(path: str) -> tuple[str, str]:
    """An empty reason for an image, then DICOM's patient id if there is one."""
    if not os.path.isfile(path):
        return MISSING, ""
    try:
        if dicom.is_dicom(path):
            return dicom.read_header(path)
        if not path.lower().endswith(IMAGE_SUFFIXES):  # with such a name it is broken, if anything
            Image.open(path, formats=FORMATS).close()
    except UnidentifiedImageError:
        return "not a JPEG, PNG, TIFF, BMP or DICOM image", ""
    except (OSError, Image.DecompressionBombError) as error:
        raise SafeshiftError(f"Cannot read {path}: {error}") from error
    return "", ""
