"""NIH ChestX-ray14 (Wang et al., 2017)."""

from typing import ClassVar

import numpy as np
import pandas as pd

from safeshift.data.findings import FINDINGS, Mention, View
from safeshift.data.sets.public import PublicSet, plain_or_gzipped
from safeshift.data.sets.tables import read_table, simplified

OTHER_LABELS = (
    "No Finding",
    "Emphysema",
    "Fibrosis",
    "Hernia",
    "Infiltration",
    "Mass",
    "Nodule",
    "Pleural_Thickening",
    "Pneumothorax",
)
LABELS = {*FINDINGS, *map(simplified, OTHER_LABELS)}


class NIH(PublicSet):
    shareable = True
    how_to_get = (
        "Run `safeshift download nih` or `snakemake --cores 1 download_nih` (45 GB), or get it "
        "by hand from https://nihcc.app.box.com/v/ChestXray-NIHCC."
    )
    contents = "Data_Entry_2017_v2020.csv and the unpacked image archives"
    table_names: ClassVar = {
        "labels": plain_or_gzipped("Data_Entry_2017_v2020.csv", "Data_Entry_2017.csv")
    }
    official_folders = ("CXR8", "ChestXray-NIHCC")

    def layout(self) -> str:
        by_archive = any(self.table("labels").parent.glob("images_0??/images"))
        return "a folder for each archive" if by_archive else "one images folder"

    def read(self) -> pd.DataFrame:
        table = read_table(self.table("labels"), ["Image Index", "Finding Labels", "Patient ID"])
        images = table.text("Image Index").map(self.image_key)
        table.require_unique(images, "Image Index")
        cells = table.text("Finding Labels")
        labels = cells.map(
            {cell: frozenset(map(simplified, cell.split("|"))) for cell in set(cells)}
        )
        # A misspelt label would otherwise count as a negative.
        table.refuse(
            ~labels.map(LABELS.issuperset),
            "Finding Labels",
            "is not a list of NIH's labels with | between them",
        )
        mentions = {
            finding: np.where(
                [finding in row for row in labels], Mention.POSITIVE, Mention.NEGATIVE
            )
            for finding in FINDINGS
        }
        patients = f"{self.name}/" + table.integers("Patient ID").astype(str)
        rows = pd.DataFrame(
            {"image": images, "patient": patients, "view": View.FRONTAL, **mentions}
        )
        return rows.sort_values("image", ignore_index=True)  # names end in the visit's number
