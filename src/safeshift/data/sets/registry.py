"""Finding a data set by its name."""

from collections.abc import Mapping
from pathlib import Path

from safeshift.data.cohort import CACHE
from safeshift.data.object_sets import DIGITS, OBJECT_DOMAINS
from safeshift.data.sets.base import DataSet
from safeshift.data.sets.chexpert import CheXpert
from safeshift.data.sets.digits import INCIDENCE, Digits, TenDigits
from safeshift.data.sets.mimic import MIMIC
from safeshift.data.sets.nih import NIH
from safeshift.data.sets.objects import ObjectDomain
from safeshift.data.sets.openi import OpenI
from safeshift.data.sets.own import Own, OwnHospital
from safeshift.data.sets.public import PublicSet
from safeshift.errors import SafeshiftError

__all__ = ["BUILT_IN", "DEMO_DOMAINS", "HOSPITALS", "OwnHospital", "open_data_set"]

HOSPITALS: dict[str, type[PublicSet]] = {
    "chexpert": CheXpert,
    "mimic": MIMIC,
    "nih": NIH,
    "openi": OpenI,
}
DEMO_DOMAINS = tuple(INCIDENCE)
BUILT_IN = {*HOSPITALS, *DEMO_DOMAINS, *OBJECT_DOMAINS}


def open_data_set(name: str, data_root: Path, own: Mapping[str, OwnHospital]) -> DataSet:
    if name in own:
        if name in BUILT_IN:
            raise SafeshiftError(f"{name} is built in. Give it another name in own_hospitals.")
        return Own(name, own[name])
    if name in DEMO_DOMAINS:
        return Digits(name, CACHE / name / "pictures")
    if name in OBJECT_DOMAINS:
        object_set, domain = OBJECT_DOMAINS[name]
        if object_set is DIGITS:
            return TenDigits(name, CACHE / name / "pictures")
        return ObjectDomain(object_set, domain, data_root)
    if name in HOSPITALS:
        return HOSPITALS[name].under(data_root, name)
    raise SafeshiftError(
        f"There is no hospital called {name!r}. Choose from {', '.join([*HOSPITALS, *own])}, "
        "or add its table to own_hospitals in params.yaml."
    )
