"""The images of one domain that a study uses, stored apart from their labels."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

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


@dataclass(frozen=True)
class NamedTable:
    """Names a table of one domain by its content."""

    suffix: ClassVar[str]
    domain: str
    key: str

    @property
    def path(self) -> Path:
        return CACHE / self.domain / "cohorts" / f"{self.key}{self.suffix}"

    def checked_path(self) -> Path:
        if not is_intact(self.path):
            raise DamagedCacheError(self.path.parent)
        return self.path

    @classmethod
    def write(cls, domain: str, text: str) -> Self:
        write_text((stored := cls(domain, key_of(text))).path, text)
        return stored


class Cohort(NamedTable):
    """The `image`, `patient` and `digest` of each image. It leads to no label."""

    suffix = ".csv"

    def read(self) -> pd.DataFrame:
        return pd.read_csv(self.checked_path(), dtype=str, keep_default_na=False)

    @classmethod
    def save(cls, domain: str, images: pd.DataFrame) -> Self:
        table = images[["image", "patient", "digest"]]
        return cls.write(domain, table.to_csv(index=False, lineterminator="\n"))


class Labels(NamedTable):
    """A class index for each image of a cohort."""

    suffix = ".labels.txt"

    def read(self) -> NDArray[np.int64]:
        return np.loadtxt(self.checked_path(), dtype=np.int64, ndmin=1)

    @classmethod
    def save(cls, domain: str, classes: NDArray[np.int64]) -> Self:
        return cls.write(domain, "".join(f"{value}\n" for value in classes.tolist()))
