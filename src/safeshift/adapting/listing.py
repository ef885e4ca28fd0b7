"""The images in a user's folder or table. Nothing here reads a label."""

import errno
import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from safeshift.data import dicom, pictures
from safeshift.data.sets.base import IMAGE_SUFFIXES, files_in
from safeshift.data.sets.image_table import ImageTable, read_image_table
from safeshift.data.sets.patients import ANONYMISED, NOT_AN_ID, plain_id
from safeshift.errors import SafeshiftError
from safeshift.progress import counted, say

MOST_IMAGES = 1_000_000
MOST_IMAGES_OF_ONE_PATIENT = 20  # if they are also most of a folder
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

    @cached_property
    def levels(self) -> pd.DataFrame:
        """A column for each level of folders, with NaN where an image lies higher."""
        folders = self.images["name"].str.split("/").str[:-1].tolist()
        return pd.DataFrame(folders, self.images.index, dtype=object)

    def with_patients(self, ids: pd.Series | str) -> "Listing":
        return replace(self, images=self.images.assign(patient=ids))

    def size_in_words(self) -> str:
        images = f"{len(self.images):,} images"
        if (self.images["patient"] == "").all():
            return f"{images} without patient ids, which count as {len(self.images):,} patients"
        return f"{images} of {self.patients.nunique():,} patients"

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


def read_users_table(path: Path, patient_column: str | None = None) -> ImageTable:
    if not path.is_file():
        raise SafeshiftError(f"There is no folder or table at {path}.")
    listed = read_image_table(path, any_suffix=True, patient_column=patient_column)
    if "patient" in listed.table and (count := (listed.patients == "").sum()):
        say(f"{path}: {count:,} patient id(s) are an anonymiser's word, and count as unknown.")
    return listed


def list_folder(folder: Path) -> Listing:
    paths = []
    for entry in files_in(folder):
        paths.append(entry.path)
        refuse_too_many(folder, len(paths))
    names = [Path(os.path.relpath(path, folder)).as_posix() for path in paths]
    return inspected(folder, pd.DataFrame({"name": names, "path": paths}, dtype=object))


def list_table(listed: ImageTable) -> Listing:
    """The images keep the table's index, which is their line numbers."""
    refuse_too_many(listed.table.path, len(listed.paths))
    return inspected(listed.table.path, files_of(listed))


def files_of(listed: ImageTable) -> pd.DataFrame:
    # A file outside the table's folder keeps the path that the table gives it.
    written = listed.table.cells["path"].str.replace("\\", "/")
    names = listed.images.mask(listed.images.map(os.path.isabs), written)
    files = pd.DataFrame({"name": names, "path": listed.paths}, dtype=object)
    return files.assign(patient=listed.patients) if "patient" in listed.table else files


def refuse_too_many(origin: Path, count: int) -> None:
    if count > MOST_IMAGES:
        raise SafeshiftError(f"{origin} has more than {MOST_IMAGES:,} files, which is the limit.")


def inspected(origin: Path, files: pd.DataFrame) -> Listing:
    for name in files["name"]:
        if name != name.encode(errors="replace").decode():
            raise SafeshiftError(f"{origin}: the name {name!a} is not valid Unicode. Rename it.")
    paths = counted(files["path"], f"Looking through {origin}", len(files), "files")
    found = list(map(why_not_an_image, paths))
    if "patient" not in files:
        files = files.assign(patient=without_placeholder(origin, [id_ for _, id_ in found]))
    reasons = {name: why for name, (why, _) in zip(files["name"], found, strict=True) if why}
    return Listing(origin, files, {}).without(reasons)


def without_placeholder(origin: Path, ids: list[str]) -> list[str]:
    """Anonymisers often give every patient one id, which would leave nobody to hold out."""
    ((commonest, count),) = Counter(ids).most_common(1) or [("", 0)]
    if commonest and count > max(len(ids) / 2, MOST_IMAGES_OF_ONE_PATIENT):
        say(f"{origin}: {count:,} images share one DICOM patient id, so it counts as unknown.")
        ids = ["" if id_ == commonest else id_ for id_ in ids]
    return ["" if re.fullmatch(f"{ANONYMISED}|{NOT_AN_ID}", i) else i for i in map(plain_id, ids)]


def is_loop(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


def why_not_an_image(path: str) -> tuple[str, str]:
    """An empty reason for an image, then DICOM's patient id if there is one."""
    if not os.path.isfile(path):
        return "a loop of links" if is_loop(path) else MISSING, ""
    try:
        if dicom.is_dicom(path):
            return dicom.read_header(path)
        # With a picture's name it is broken, if anything.
        is_picture = path.lower().endswith(IMAGE_SUFFIXES) or pictures.is_picture(path)
    except OSError as error:
        raise SafeshiftError(f"Cannot read {path}: {error.strerror}") from error
    return "" if is_picture else "not an image of a known format", ""
