"""A user's own set of class folders: <root>/<domain>/<class>/<image>."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from safeshift.data.class_names import SPLIT, class_key
from safeshift.data.object_sets import ObjectSet
from safeshift.data.sets.base import DataSet, find_images, subfolders
from safeshift.errors import SafeshiftError
from safeshift.progress import first_few

LAYOUT = "<domain>/<class>/<image>"
NAMED_AT_MOST = 8


@dataclass(frozen=True)
class OwnSet:
    """An entry of `own_sets` in params.yaml: class folders under `root`, or else `hospitals`."""

    root: str = ""
    classes: tuple[Any, ...] = ()  # only these
    shareable: bool = False
    hospitals: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()


def is_wrapper(name: str) -> bool:
    """Such as train/ and test/, which a study pools."""
    return name.casefold() == "images" or bool(SPLIT.fullmatch(name))


def class_folders(folder: Path) -> Iterator[Path]:
    for inner in subfolders(folder):
        if is_wrapper(inner.name):
            yield from class_folders(inner)
        elif any(find_images(inner)):
            yield inner


def plain_name(folder: Path) -> str:
    """Safe in a path, a shell and a spreadsheet."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", folder.name).lower()))


def domain_folders(place: str, root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in filter(lambda folder: any(find_images(folder)), subfolders(root)):
        if (name := plain_name(folder)) in found or not name:
            raise SafeshiftError(f"{place}: give {folder} a name of its own, in letters or digits.")
        found[name] = folder
    if len(found) < 2:
        state = f"has images in {len(found)} folder(s)" if root.is_dir() else "is no folder"
        raise SafeshiftError(f"{place}: {root} {state}. It must hold {LAYOUT}, for two domains.")
    return found


def describe(name: str, entry: OwnSet) -> ObjectSet:
    """The set that its folders make. A domain that lacks a class can only be a target."""
    place, root = f"own_sets.{name}", Path(entry.root).expanduser()
    domains, has = domain_folders(place, root), dict[str, set[str]]()
    for domain, folder in domains.items():
        inner = list(class_folders(folder))
        if not inner or (is_wrapper(folder.name) and all(map(subfolders, inner))):
            level = "has folders within its class folders" if inner else "has no class folders"
            raise SafeshiftError(f"{place}: {folder} {level}. {root} must hold {LAYOUT}.")
        has[domain] = {class_key(path.name) for path in inner}
    present = set[str]().union(*has.values())
    classes = {class_key(str(kept)) for kept in entry.classes} or present
    if absent := sorted(classes - present):
        raise SafeshiftError(f"{place}.classes: no domain has {absent[0]!r}. Of: {some(present)}.")
    if len(classes) < 2:
        raise SafeshiftError(f"{place}: a study needs two classes, and it has {some(classes)}.")
    has = {domain: found for domain, found in has.items() if found & classes}
    lacks = {d: f"{d} lacks {some(classes - found)}" for d, found in has.items() if classes - found}
    tasks = [f"{s}>{t}" for s in has for t in has if s != t and s not in lacks]
    if not tasks:
        why = "; ".join(lacks.values()) or "only one domain has them"
        raise SafeshiftError(
            f"{place}: a task needs a source with every class, and a target, but {why}. Spell the "
            "class folders alike, or keep some with `classes`."
        )
    return ObjectSet(
        name=name,
        title=name,
        domains={domain: (domains[domain].name,) for domain in has},
        classes=tuple(sorted(classes)),
        shared=tuple(sorted(classes)),
        folders=(),
        how_to_get=f"{place} in params.yaml names {root}. It must hold {LAYOUT}.",
        reported=" ".join(tasks),
        root=str(root),
        shareable=entry.shareable,
        note=" ".join(f"{lack}, so it is only a target." for lack in lacks.values()),
    )


def some(names: set[str]) -> str:
    return first_few(sorted(names), NAMED_AT_MOST)


class OwnDomain(DataSet):
    channels = 3

    def __init__(self, own: ObjectSet, domain: str) -> None:
        super().__init__(own.domain_name(domain), Path(own.root, *own.domains[domain]))
        self.classes, self.shareable, self.instructions = own.classes, own.shareable, own.how_to_get

    def label_files(self) -> list[Path]:
        return []

    def has_labels(self) -> bool:
        return bool(self.image_files)

    def label_stamps(self) -> list[str]:
        return [*self.classes, *self.image_files]  # a path is a label

    def layout(self) -> str:
        return "class folders"

    def image_key(self, path: str) -> str:
        # Quoted, since a table of labels could not hold every name that a file can have.
        return quote(os.fsencode(Path(os.path.relpath(path, self.folder)).as_posix()))

    def read(self) -> pd.DataFrame:
        index, labels = {name: at for at, name in enumerate(self.classes)}, {}
        for image, path in self.image_files.items():
            folders = Path(path).relative_to(self.folder).parts[:-1]
            if (name := next(filterfalse(is_wrapper, folders), None)) is None:
                raise SafeshiftError(f"{path} is in no class's folder. {self.instructions}")
            if class_key(name) in index:
                labels[image] = index[class_key(name)]
        images = list(labels)
        return pd.DataFrame({"image": images, "patient": images, "label": labels.values()})
