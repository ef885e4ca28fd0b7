"""MIMIC-CXR-JPG, releases 2.0.0 and 2.1.0 (Johnson et al., 2019)."""

from typing import ClassVar

import pandas as pd

from safeshift.data.findings import FINDINGS, View
from safeshift.data.sets.chexpert import COLUMNS, labeller_mentions
from safeshift.data.sets.public import PublicSet, plain_or_gzipped
from safeshift.data.sets.tables import read_table
from safeshift.errors import SafeshiftError

STUDY = ["subject_id", "study_id"]
WHEN = ["StudyDate", "StudyTime"]
# Whole values: AP AXIAL and PA LLD are not plain frontal views.
VIEWS = {"AP": View.FRONTAL, "PA": View.FRONTAL, "LATERAL": View.LATERAL, "LL": View.LATERAL}


class MIMIC(PublicSet):
    how_to_get = (
        "Get PhysioNet credentials, sign the agreement at "
        "https://physionet.org/content/mimic-cxr-jpg/2.1.0/ and download it (500 to 600 GB)."
    )
    contents = "mimic-cxr-2.0.0-metadata.csv.gz, mimic-cxr-2.0.0-chexpert.csv.gz and files/"
    # Release 2.1.0 kept these names.
    table_names: ClassVar = {
        "metadata": plain_or_gzipped("mimic-cxr-2.0.0-metadata.csv"),
        "labels": plain_or_gzipped("mimic-cxr-2.0.0-chexpert.csv"),
    }
    official_folders = ("mimic-cxr-jpg*", "MIMIC-CXR-JPG*", "physionet.org/files/mimic-cxr-jpg")
    inner_folders = ("2.?.0",)

    def layout(self) -> str:
        return "PhysioNet"

    def read(self) -> pd.DataFrame:
        # An inner join, which drops the eight studies that were never labelled.
        rows = self.read_images().merge(self.read_studies(), on=STUDY)
        if rows.empty:
            raise SafeshiftError(
                f"No study of {self.table('labels')} is in {self.table('metadata')}."
            )
        # Study numbers are random, so only the date tells which came first.
        rows = rows.sort_values(["subject_id", *WHEN, "study_id", "image"], ignore_index=True)
        rows["patient"] = f"{self.name}/" + rows["subject_id"].astype(str)
        return rows[["image", "patient", "view", *FINDINGS]]

    def read_images(self) -> pd.DataFrame:
        table = read_table(self.table("metadata"), ["dicom_id", *STUDY, "ViewPosition", *WHEN])
        images = table.text("dicom_id")
        table.require_unique(images, "dicom_id")
        when = {column: pd.to_numeric(table.cells[column], errors="coerce") for column in WHEN}
        for column, numbers in when.items():
            table.refuse(numbers.isna() & (table.cells[column] != ""), column, "is not a number")
        views = table.cells["ViewPosition"].str.upper().map(VIEWS).fillna(View.OTHER).astype(str)
        study = {column: table.integers(column) for column in STUDY}
        return pd.DataFrame({"image": images, "view": views, **study, **when})

    def read_studies(self) -> pd.DataFrame:
        table = read_table(self.table("labels"), [*STUDY, *COLUMNS.values()])
        study = {column: table.integers(column) for column in STUDY}
        table.require_unique(study["study_id"], "study_id")
        return pd.DataFrame({**study, **labeller_mentions(table)})
