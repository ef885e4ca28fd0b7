"""The images of one domain that a study uses, stored apart from their labels."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.data.store import DamagedCacheError
from safeshift.files import key_of, write_text

CACHE = Path("data/cache")
UNKNOWN = -1


def is_intact(path: Path) -> bool:
    """Whether a table's content is still the one that it was named after."""
    with suppress(OSError, ValueError):
        return key_of(path.read_bytes().decode()) == path.name.partition(".")[0]
    return False


def checked(path: Path) -> Path:
    if not is_intact(path):
        raise DamagedCacheError(path.parent)
    return path


@dataclass(frozen=True)
class Cohort:
    """Names a table of `image`, `patient` and `digest` by its content. It leads to no label."""

    domain: str
    key: str

    @property
    def path(self) -> Path:
        return CACHE / self.domain / "cohorts" / f"{self.key}.csv"

    def read(self) -> pd.DataFrame:
        return pd.read_csv(checked(self.path), dtype=str, keep_default_na=False)

    @classmethod
    def save(cls, domain: str, images: pd.DataFrame) -> "Cohort":
        text = images[["image", "patient", "digest"]].to_csv(index=False, lineterminator="\n")
        cohort = cls(domain, key_of(text))
        write_text(cohort.path, text)
        return cohort


@dataclass(frozen=True)
class Labels:
    """Names one class index for each image of a cohort by its content."""

    domain: str
    key: str

    @property
    def path(self) -> Path:
        return CACHE / self.domain / "cohorts" / f"{self.key}.labels.txt"

    def read(self) -> NDArray[np.int64]:
        return np.loadtxt(checked(self.path), dtype=np.int64, ndmin=1)

    @classmethod
    def save(cls, domain: str, classes: NDArray[np.int64]) -> "Labels":
        text = "".join(f"{value}\n" for value in classes.tolist())
        labels = cls(domain, key_of(text))
        write_text(labels.path, text)
        return labels
