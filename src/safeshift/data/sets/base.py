"""What a reader provides."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

import pandas as pd

from safeshift.errors import SafeshiftError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif"),
    *(".webp", ".avif", ".heic", ".heif", ".jp2", ".pgm", ".ppm"),
)


class DataSet(ABC):
    channels = 1
    classes: tuple[str, ...] = ()  # empty for a set of findings
    shareable = False  # whether its terms let others have it, and copies made from it
    instructions: str  # where to get it, and what the folder must hold
    note = ""  # anything about this copy that a table's caption must say

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder

    @abstractmethod
    def label_files(self) -> list[Path]:
        """The files that `read` needs. Empty unless all of them are there."""

    @abstractmethod
    def read(self) -> pd.DataFrame:
        """One row for each image, each patient's earliest first.

        The columns are `image` (a unique key), `patient` (prefixed with the set's name), `view`
        (a View) and one for each of FINDINGS (a Mention). No image file is needed.
        A set with `classes` has `label`, an index into them, in place of the view and findings.
        """

    def layout(self) -> str:
        """A few words on how this copy is arranged. It needs the label files."""
        return "built in"

    def missing_label_files(self) -> list[str]:
        """The names of the label files that are wanted and absent."""
        return []

    def image_key(self, path: str) -> str:
        """The `image` value of the row that a file belongs to. Mirrors change extensions."""
        return os.path.basename(path).partition(".")[0]

    @cached_property
    def image_files(self) -> dict[str, str]:
        """The path of each image key."""
        files: dict[str, str] = {}
        for path in find_images(self.folder):
            key = self.image_key(path)
            if key in files and not os.path.samefile(files[key], path):
                raise SafeshiftError(
                    f"{self.name} has two files for one image: {files[key]} and {path}. "
                    f"Keep one copy of the images in {self.folder}."
                )
            files[key] = path
        return files

    def has_labels(self) -> bool:
        return bool(self.label_files())

    def has_images(self) -> bool:
        return bool(self.image_files)

    def label_stamps(self) -> list[str]:
        """Changes whenever a label file is written to, at the cost of no reading."""
        return [f"{path.absolute()} {file_stamp(path)}" for path in self.label_files()]

    def image_stamps(self) -> list[str]:
        return [f"{key} {file_stamp(path)}" for key, path in self.image_files.items()]


def file_stamp(path: Path | str) -> str:
    status = os.stat(path)
    # The change time also catches a copy that keeps the size and the modification time.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def find_images(folder: Path | str) -> Iterator[str]:
    if os.path.isdir(folder):
        for entry in files_in(folder, skips_unreadable=True):
            if entry.name.lower().endswith(IMAGE_SUFFIXES) and is_kind(entry.is_file):
                yield entry.path


def files_in(
    folder: Path | str, skips_unreadable: bool = False, above: tuple[Path, ...] = ()
) -> Iterator[os.DirEntry[str]]:
    """Hidden folders are skipped, which keeps half-unpacked archives out of sight.

    So is a link to a folder that the search is inside, or to one above that: it would never end.
    """
    real = Path(folder).resolve()
    if any(entered.is_relative_to(real) for entered in above):
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        if skips_unreadable:
            return
        raise SafeshiftError(f"Cannot read the folder {folder}: {error.strerror}") from error
    for entry in filterfalse(is_hidden, entries):
        if is_kind(entry.is_dir):
            yield from files_in(entry.path, skips_unreadable, (*above, real))
        else:
            yield entry


def subfolders(folder: Path) -> list[Path]:
    if not os.path.isdir(folder) or not os.access(folder, os.R_OK):
        return []
    found = (Path(e) for e in os.scandir(folder) if is_kind(e.is_dir) and not is_hidden(e))
    return sorted(path for path in found if not folder.resolve().is_relative_to(path.resolve()))


def is_kind(test: Callable[[], bool]) -> bool:
    """A link that leads to itself is neither a file nor a folder."""
    try:
        return test()
    except OSError:
        return False


def is_hidden(entry: os.DirEntry[str]) -> bool:
    return entry.name[0] == "." or entry.name == "__MACOSX"
