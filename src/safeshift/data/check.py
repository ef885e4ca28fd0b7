"""What a data root holds of each set, what it lacks, and how to get that."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

import pandas as pd

from safeshift.data.findings import Mention, View, findings_among
from safeshift.data.object_sets import ObjectSet
from safeshift.data.sets.base import DataSet
from safeshift.data.sets.objects import ObjectDomain
from safeshift.data.sets.own_folders import OwnDomain, OwnSet, describe
from safeshift.errors import SafeshiftError


@dataclass(frozen=True)
class Inspection:
    name: str
    status: str
    details: list[str]
    faulty: bool = False  # something is there that cannot be used; a set may simply be absent

    def __str__(self) -> str:
        return f"{self.name}: {self.status}\n" + indent("\n".join(self.details), "  ")


def inspect(data_set: DataSet) -> Inspection:
    try:
        return with_labels(data_set) if data_set.has_labels() else without_labels(data_set)
    except (SafeshiftError, OSError) as error:
        return Inspection(data_set.name, "cannot be read", [str(error)], faulty=True)


def inspect_objects(object_set: ObjectSet, data_root: Path) -> Inspection:
    domains = {
        name: OwnDomain(object_set, name)
        if object_set.root
        else ObjectDomain(object_set, name, data_root)
        for name in object_set.domains
    }
    absent = [name for name, domain in domains.items() if not domain.has_labels()]
    try:
        details = [
            f"{name}: {len(domain.read()):,} images, as {domain.layout()} in {domain.folder}"
            for name, domain in domains.items()
            if name not in absent
        ]
    except (SafeshiftError, OSError) as error:
        return Inspection(object_set.name, "cannot be read", [str(error)], faulty=True)
    if not absent:
        return Inspection(object_set.name, "ready", [*details, *filter(None, [object_set.note])])
    status = "domains missing" if details else "not found"
    missing = [f"Missing: {', '.join(absent)}", domains[absent[0]].instructions]
    return Inspection(object_set.name, status, [*details, *missing])


def inspect_own_set(name: str, entry: OwnSet) -> Inspection:
    try:
        return inspect_objects(describe(name, entry), Path())
    except SafeshiftError as error:
        return Inspection(name, "cannot be read", [str(error)], faulty=True)


def without_labels(data_set: DataSet) -> Inspection:
    files = len(data_set.image_files)
    found = [f"Found: {files:,} image files in {data_set.folder}"] if files else []
    missing = [f"Missing: {name}" for name in data_set.missing_label_files()]
    status = "label files missing" if files else "not found"
    return Inspection(data_set.name, status, [*found, *missing, data_set.instructions], files > 0)


def with_labels(data_set: DataSet) -> Inspection:
    rows, files = data_set.read(), data_set.image_files
    has_file = rows["image"].isin(files.keys())
    matched, missing = has_file.sum(), rows["image"][~has_file]
    frontal, patients = (rows["view"] == View.FRONTAL).sum(), rows["patient"].nunique()
    details = [
        f"Folder: {data_set.folder}",
        f"Layout: {data_set.layout()}",
        f"Label rows: {len(rows):,} ({frontal:,} frontal) of {patients:,} patients",
        f"Image files: {len(files):,}, of which {matched:,} match a row",
        f"Positive rows: {', '.join(positives(name, rows[name]) for name in findings_among(rows))}",
    ]
    if data_set.note:
        details.append(f"Note: {data_set.note}")
    if missing.empty:
        return Inspection(data_set.name, "ready", details)
    details.append(f"Missing: {len(missing):,} of the listed images, such as {missing.iloc[0]}")
    details.append(data_set.instructions)
    if matched:
        return Inspection(data_set.name, "usable, with images missing", details)
    if files:
        return Inspection(data_set.name, "no image file matches a row", details, faulty=True)
    return Inspection(data_set.name, "labels only", details)


def positives(finding: str, mentions: pd.Series) -> str:
    if (mentions == Mention.UNKNOWN).all():
        return f"{finding} not labelled"
    return f"{finding} {(mentions == Mention.POSITIVE).sum():,}"
