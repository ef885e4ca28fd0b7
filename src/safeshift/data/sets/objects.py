"""One domain of an object-recognition set: class folders, or ImageCLEF's flat folder and list."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import pandas as pd

from safeshift.data.object_sets import OFFICE_REST, ObjectSet
from safeshift.data.sets.base import DataSet, find_images, subfolders
from safeshift.data.sets.tables import simplified
from safeshift.errors import SafeshiftError

DEEPEST = 5  # folders between a set's own and a domain's, as in <top>/data/Office31/amazon


class ObjectDomain(DataSet):
    channels = 3

    def __init__(self, object_set: ObjectSet, domain: str, data_root: Path) -> None:
        self.classes = object_set.classes
        self.index = {simplified(name): index for index, name in enumerate(self.classes)}
        self.spellings = {simplified(name) for name in (domain, *object_set.domains[domain])}
        self.has_lists = object_set.name == "imageclef"
        if self.has_lists:
            self.index |= {str(index): index for index in range(len(self.classes))}
        home = data_root / object_set.name
        others = [
            path for pattern in object_set.folders for path in sorted(data_root.glob(pattern))
        ]
        found = (folder for root in (home, *others) for folder in self.search(root, DEEPEST))
        super().__init__(object_set.domain_name(domain), next(found, home / domain))
        self.instructions = (
            f"{object_set.how_to_get}\n{home} must hold {domain}/<class>/<image>, "
            "with or without an images/ level."
        )

    def search(self, folder: Path, depth: int) -> Iterator[Path]:
        for inner in subfolders(folder) if depth else []:
            if simplified(inner.name) in self.spellings:
                for candidate in (inner / "images", inner):
                    if self.class_folders(candidate) or self.list_of(candidate):
                        yield candidate
            if simplified(inner.name) not in self.index:
                yield from self.search(inner, depth - 1)

    def class_folders(self, folder: Path) -> list[Path]:
        return [inner for inner in subfolders(folder) if simplified(inner.name) in self.index]

    def list_of(self, folder: Path) -> Path | None:
        if not (self.has_lists and folder.is_dir()) or self.class_folders(folder):
            return None
        wanted = {name + ending for name in self.spellings for ending in ("", "list")}
        lists = (path for place in ("list/", "") for path in folder.parent.glob(f"{place}*.txt"))
        return next((path for path in lists if simplified(path.stem) in wanted), None)

    def label_files(self) -> list[Path]:
        return list(filter(None, [self.list_of(self.folder)]))

    def has_labels(self) -> bool:
        return bool(self.label_files() or self.class_folders(self.folder))

    def label_stamps(self) -> list[str]:
        return [*super().label_stamps(), *self.image_files]  # a path is a label

    def layout(self) -> str:
        return "a flat folder with a list" if self.label_files() else "class folders"

    @cached_property
    def image_files(self) -> dict[str, str]:
        # By path, since names such as frame_0001.jpg repeat between classes.
        paths = find_images(self.folder)
        return {Path(os.path.relpath(path, self.folder)).as_posix(): path for path in paths}

    def read(self) -> pd.DataFrame:
        listing = self.list_of(self.folder)
        labels = self.listed_labels(listing) if listing else self.folder_labels()
        with_files = {label for image, label in labels.items() if image in self.image_files}
        if absent := [name for at, name in enumerate(self.classes) if at not in with_files]:
            raise SafeshiftError(
                f"{self.folder} has no image of {', '.join(absent)}. {self.instructions}"
            )
        images = list(labels)
        return pd.DataFrame({"image": images, "patient": images, "label": labels.values()})

    def folder_labels(self) -> dict[str, int]:
        left_out = set(map(simplified, OFFICE_REST))  # of Caltech-Office's ten
        labels = {}
        for image in self.image_files:
            name = simplified(image.partition("/")[0])
            if name in self.index:
                labels[image] = self.index[name]
            elif name not in left_out:
                raise SafeshiftError(
                    f"{self.folder / image} is in none of the set's classes: "
                    f"{', '.join(self.classes)}. Move it away, or rename its folder."
                )
        return labels

    def listed_labels(self, listing: Path) -> dict[str, int]:
        """Prefixes and extensions vary, so a line finds its file by name."""
        by_stem = {Path(image).stem: image for image in self.image_files}
        labels: dict[str, int] = {}
        text = listing.read_text(encoding="utf-8-sig", errors="replace")
        for number, line in enumerate(text.splitlines(), start=1):
            if not line.strip():
                continue
            *path, label = line.rsplit(maxsplit=1)
            if not (path and label in self.index):
                raise SafeshiftError(
                    f"{listing}, line {number}: {line!r} is not a path, a space and a class from 0 "
                    f"to {len(self.classes) - 1}."
                )
            stem = Path(path[0].strip().replace("\\", "/")).stem
            # Nine Pascal files are listed under two classes. Each keeps its first.
            labels.setdefault(by_stem.get(stem, stem), self.index[label])
        return labels
