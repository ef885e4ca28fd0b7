"""Finding a data set by its name."""

from collections.abc import Mapping
from pathlib import Path

from safeshift.data.cohort import CACHE
from safeshift.data.sets.base import DataSet
from safeshift.data.sets.chexpert import CheXpert
from safeshift.data.sets.digits import INCIDENCE, Digits
from safeshift.data.sets.mimic import MIMIC
from safeshift.data.sets.nih import NIH
from safeshift.data.sets.openi import OpenI
from safeshift.data.sets.own import Own, OwnHospital
from safeshift.data.sets.public import PublicSet
from safeshift.errors import SafeshiftError

__all__ = ["DEMO_DOMAINS", "HOSPITALS", "OwnHospital", "open_data_set"]

HOSPITALS: dict[str, type[PublicSet]] = {
    "chexpert": CheXpert,
    "mimic": MIMIC,
    "nih": NIH,
    "openi": OpenI,
}
DEMO_DOMAINS = tuple(INCIDENCE)


def open_data_set(name: str, data_root: Path, own: Mapping[str, OwnHospital]) -> DataSet:
    if name in own:
        if name in HOSPITALS or name in DEMO_DOMAINS:
            raise SafeshiftError(f"{name} is built in. Give it another name in own_hospitals.")
        return Own(name, own[name])
    if name in DEMO_DOMAINS:
        return Digits(name, CACHE / name / "pictures")
    if name in HOSPITALS:
        return HOSPITALS[name].under(data_root, name)
    raise SafeshiftError(
        f"There is no hospital called {name!r}. Choose from {', '.join([*HOSPITALS, *own])}, "
        "or add its table to own_hospitals in params.yaml."
    )
