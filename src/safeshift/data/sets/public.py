"""What the four public sets share: finding their folder and their label files."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Self

from safeshift.data.sets.base import DataSet
from safeshift.errors import SafeshiftError


class PublicSet(DataSet):
    how_to_get: ClassVar[str]
    contents: ClassVar[str]
    # The names that each table goes by, the preferred one first.
    table_names: ClassVar[Mapping[str, tuple[str, ...]]]
    # Patterns for the folders that the set is delivered in, and for those within that hold tables.
    official_folders: ClassVar[tuple[str, ...]]
    inner_folders: ClassVar[tuple[str, ...]] = ()

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name, folder)
        self.instructions = f"{self.how_to_get}\n{folder} must hold {self.contents}."

    @classmethod
    def under(cls, data_root: Path, name: str) -> Self:
        """The copy in `data_root/name`, or else one that kept its official folder name."""
        official = [path for pattern in cls.official_folders for path in data_root.glob(pattern)]
        copies = [cls(name, folder) for folder in (data_root / name, *sorted(official))]
        present = [copy for copy in copies if copy.folder.is_dir()]
        return next((copy for copy in present if copy.has_labels()), (present or copies)[0])

    @abstractmethod
    def layout(self) -> str: ...

    def find_table(self, table: str) -> Path | None:
        places = [
            f"{outer}/{inner}"
            for outer in (".", *self.official_folders)
            for inner in (".", *self.inner_folders)
        ]
        for name in self.table_names[table]:
            for place in places:
                if found := sorted(self.folder.glob(f"{place}/{name}")):
                    return found[-1]  # the later release
        return None

    def table(self, table: str) -> Path:
        if found := self.find_table(table):
            return found
        wanted = " or ".join(self.table_names[table])
        raise SafeshiftError(f"{self.name}: {self.folder} has no {wanted}.\n{self.instructions}")

    def missing_label_files(self) -> list[str]:
        absent = [table for table in self.table_names if not self.find_table(table)]
        return [" or ".join(self.table_names[table]) for table in absent]

    def label_files(self) -> list[Path]:
        return [] if self.missing_label_files() else list(map(self.table, self.table_names))


def plain_or_gzipped(*names: str) -> tuple[str, ...]:
    return tuple(name + suffix for name in names for suffix in ("", ".gz"))
