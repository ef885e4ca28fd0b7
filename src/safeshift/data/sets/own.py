"""A hospital that the user describes in a table of images and labels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import pandas as pd

from safeshift.data.findings import FINDINGS, Mention, View
from safeshift.data.sets.base import DataSet
from safeshift.data.sets.image_table import ImageTable, mentions_in, read_image_table
from safeshift.errors import SafeshiftError

SYNONYMS = {
    "view": ("view position", "projection", "frontal/lateral"),
    "effusion": ("pleural effusion",),
    "edema": ("oedema", "pulmonary edema", "pulmonary oedema"),
}
VIEWS = {
    **dict.fromkeys(("frontal", "pa", "ap"), View.FRONTAL),
    **dict.fromkeys(("lateral", "lat", "ll", "rl"), View.LATERAL),
    "other": View.OTHER,
}


@dataclass(frozen=True)
class OwnHospital:
    """An entry of `own_hospitals` in params.yaml."""

    table: str
    shareable: bool = False
    # Unset, an empty cell is unknown, unless its column suggests that it stands for "no".
    empty_cells: Literal["unknown", "negative"] | None = None
    colour: bool = False  # X-rays need only one channel


class Own(DataSet):
    def __init__(self, name: str, entry: OwnHospital, own_findings: Sequence[str] = ()) -> None:
        self.table_path = Path(entry.table).expanduser()
        super().__init__(name, self.table_path.parent)
        self.shareable = entry.shareable
        self.channels = 3 if entry.colour else 1
        self.own_findings, self.findings = own_findings, (*FINDINGS, *own_findings)
        self.empty_cells = entry.empty_cells
        self.instructions = (
            f"own_hospitals in params.yaml names {self.table_path}. It must be a CSV or Excel "
            "table whose `path` column leads to each image, from the table's folder or absolutely."
        )

    @cached_property
    def listing(self) -> ImageTable:
        return read_image_table(self.table_path, ["view", *self.findings], SYNONYMS)

    @cached_property
    def image_files(self) -> dict[str, str]:
        if not self.has_labels():
            return {}
        listed = zip(self.listing.images, self.listing.paths, strict=True)
        return {image: path for image, path in listed if os.path.isfile(path)}

    def label_files(self) -> list[Path]:
        return [self.table_path] if self.table_path.is_file() else []

    def missing_label_files(self) -> list[str]:
        return [] if self.has_labels() else [str(self.table_path)]

    def label_stamps(self) -> list[str]:
        return [f"{stamp} {self.empty_cells}" for stamp in super().label_stamps()]

    def layout(self) -> str:
        table = self.listing.table
        ignored = f" (ignored: {', '.join(table.others)})" if len(table.others.columns) else ""
        return f"own table with {', '.join(table.cells.columns)}{ignored}"

    def read(self) -> pd.DataFrame:
        table, patients = self.listing.table, self.listing.patients
        return pd.DataFrame(
            {
                "image": self.listing.images,
                "patient": f"{self.name}/" + patients.mask(patients == "", self.listing.images),
                "view": table.coded("view", VIEWS) if "view" in table else View.FRONTAL,
                **{finding: self.mentions(finding) for finding in self.findings},
            }
        ).reset_index(drop=True)

    def mentions(self, finding: str) -> pd.Series:
        table = self.listing.table
        if finding not in table and finding in self.own_findings:
            raise SafeshiftError(
                f"{self.table_path} has no column for {finding}, which `own_sets` asks of it."
            )
        if finding not in table:
            return pd.Series(Mention.UNKNOWN.value, index=table.cells.index)
        remedy = f"Set empty_cells to negative or unknown for {self.name} in params.yaml"
        return mentions_in(table, finding, remedy, self.empty_cells)
