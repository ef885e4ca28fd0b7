"""Finding a data set by its name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from safeshift.data.cohort import CACHE
from safeshift.data.sets.base import DataSet
from safeshift.data.sets.digits import INCIDENCE, Digits
from safeshift.data.sets.nih import NIH
from safeshift.data.sets.openi import OpenI

HOSPITALS: dict[str, Callable[[str, Path], DataSet]] = {"nih": NIH, "openi": OpenI}
DEMO_DOMAINS = tuple(INCIDENCE)


@dataclass(frozen=True)
class OwnHospital:
    """An entry of `own_hospitals` in params.yaml."""

    table: str
    shareable: bool = False


def open_data_set(name: str, data_root: Path, own: Mapping[str, OwnHospital]) -> DataSet:
    if name in DEMO_DOMAINS:
        return Digits(name, CACHE / name / "pictures")
    return HOSPITALS[name](name, data_root / name)
