"""Finding a data set by its name."""

from dataclasses import dataclass
from pathlib import Path

from safeshift.data.cohort import CACHE
from safeshift.data.object_sets import DIGITS, OBJECT_DOMAINS, ObjectSet
from safeshift.data.sets.base import DataSet
from safeshift.data.sets.chexpert import CheXpert
from safeshift.data.sets.digits import INCIDENCE, Digits, TenDigits
from safeshift.data.sets.mimic import MIMIC
from safeshift.data.sets.nih import NIH
from safeshift.data.sets.objects import ObjectDomain
from safeshift.data.sets.openi import OpenI
from safeshift.data.sets.own import Own, OwnHospital
from safeshift.data.sets.own_folders import OwnDomain
from safeshift.data.sets.public import PublicSet

__all__ = ["BUILT_IN", "DEMO_DOMAINS", "HOSPITALS", "OwnHospital", "Whereabouts"]

HOSPITALS: dict[str, type[PublicSet]] = {
    "chexpert": CheXpert,
    "mimic": MIMIC,
    "nih": NIH,
    "openi": OpenI,
}
DEMO_DOMAINS = tuple(INCIDENCE)
BUILT_IN = {*HOSPITALS, *DEMO_DOMAINS, *OBJECT_DOMAINS}


@dataclass(frozen=True)
class Whereabouts:
    name: str
    data_root: Path
    own: OwnHospital | None = None
    own_findings: tuple[str, ...] = ()  # of that hospital, beside the usual six
    own_set: ObjectSet | None = None  # if it is a domain of one

    def open(self) -> DataSet:
        name = self.name
        if self.own:
            return Own(name, self.own, self.own_findings)
        if self.own_set:
            return OwnDomain(self.own_set, name.partition(".")[2])
        if name in DEMO_DOMAINS:
            return Digits(name, CACHE / name / "pictures")
        if name in OBJECT_DOMAINS:
            object_set, domain = OBJECT_DOMAINS[name]
            if object_set is DIGITS:
                return TenDigits(name, CACHE / name / "pictures")
            return ObjectDomain(object_set, domain, self.data_root)
        return HOSPITALS[name].under(self.data_root, name)
