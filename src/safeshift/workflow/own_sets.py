"""Checking an entry of `own_sets`, and knowing its domains where only its results are here."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from safeshift.data.cohort import CACHE
from safeshift.data.findings import FINDINGS, OTHER_COLUMNS
from safeshift.data.object_sets import OBJECT_SETS, ObjectSet
from safeshift.data.protocols import PROTOCOLS
from safeshift.data.sets.own_folders import OwnSet, describe
from safeshift.data.sets.registry import HOSPITALS
from safeshift.files import from_json, read_json
from safeshift.settings import NAME, SettingsError, require
from safeshift.workflow.artifacts import kept, shared_description

TAKEN = {*OBJECT_SETS, "dca", "bifine", "findings", "plots"}


def check_own_set(name: str, entry: OwnSet, hospitals: Collection[str]) -> None:
    place = f"own_sets.{name}"
    if name in TAKEN:
        raise SettingsError(f"{place}: that name belongs to a built-in set or study")
    if bool(entry.root) == bool(entry.hospitals):
        raise SettingsError(f"{place}: give `root`, for class folders, or else `hospitals`")
    for key, kind in {"findings": "hospitals", "classes": "root", "shareable": "root"}.items():
        if getattr(entry, key) and not getattr(entry, kind):
            raise SettingsError(f"{place}.{key}: it goes with `{kind}`")
    if entry.hospitals and len(set(entry.hospitals)) < max(len(entry.hospitals), 2):
        raise SettingsError(f"{place}.hospitals: list two or more, each once")
    for hospital in entry.hospitals:
        require(hospital, hospitals, f"{place}.hospitals")
    for finding in entry.findings:
        if not re.fullmatch(NAME, finding) or finding in (*PROTOCOLS, *OTHER_COLUMNS):
            raise SettingsError(
                f"{place}.findings: {finding!r} cannot name one. Use small letters, digits and _, "
                f"and none of: {', '.join([*OTHER_COLUMNS, *PROTOCOLS])}"
            )
        for hospital in HOSPITALS.keys() & entry.hospitals:
            require(finding, FINDINGS, f"{place}.findings", f"{hospital} has no finding")


def described(name: str, entry: OwnSet) -> ObjectSet:
    copy = kept(shared_description(name), CACHE / f"{name}.json")
    if (root := Path(entry.root).expanduser()).is_dir() or not copy.exists():
        return describe(name, entry)
    where = f"own_sets.{name} in params.yaml names {root}."
    return replace(from_json(ObjectSet, read_json(copy)), root=str(root), how_to_get=where)
