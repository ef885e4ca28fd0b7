"""Open-i, the Indiana University collection (Demner-Fushman et al., 2016)."""

import re
from pathlib import Path
from typing import ClassVar

import pandas as pd

from safeshift.data.findings import Mention, View
from safeshift.data.sets.openi_reports import read_headings, report_files
from safeshift.data.sets.public import PublicSet, plain_or_gzipped
from safeshift.data.sets.tables import read_table, simplified

HEADINGS = {
    "atelectasis": "Pulmonary Atelectasis",
    "pneumonia": "Pneumonia",
    "cardiomegaly": "Cardiomegaly",
    "consolidation": "Consolidation",
    "effusion": "Pleural Effusion",
    "edema": "Pulmonary Edema",
}
KAGGLE = "https://www.kaggle.com/datasets/raddar/chest-xrays-indiana-university"
SUBSTITUTE_VIEWS = "nlmcxr_tsne_pa.csv"
# NLM's names begin with CXR, and those of report 1 alone give its number twice.
NLM_PREFIX = re.compile(r"^CXR(1_(?=1_))?")


class OpenI(PublicSet):
    how_to_get = (
        "Run `safeshift download openi` or `snakemake --cores 1 download_openi` (1.4 GB), or get "
        f"it by hand from https://openi.nlm.nih.gov/imgs/collections/ or {KAGGLE}."
    )
    contents = (
        "the reports (NLMCXR_reports.tgz or indiana_reports.csv), the unpacked images, and "
        "Kaggle's indiana_projections.csv"
    )
    table_names: ClassVar = {
        "reports": (
            "NLMCXR_reports.tgz",
            "ecgen-radiology",
            *plain_or_gzipped("indiana_reports.csv"),
        ),
        "views": plain_or_gzipped("indiana_projections.csv", SUBSTITUTE_VIEWS),
    }
    official_folders = ("NLMCXR", "chest-xrays-indiana-university")
    inner_folders = ("NLMCXR_reports",)

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name, folder)
        if self.uses_substitute_views():
            self.note = (
                f"Open-i's views come from TorchXRayVision's {SUBSTITUTE_VIEWS}.gz, which finds "
                "fewer frontal images than the hand-classified indiana_projections.csv."
            )

    def uses_substitute_views(self) -> bool:
        views = self.find_table("views")
        return views is not None and views.name.startswith(SUBSTITUTE_VIEWS)

    def layout(self) -> str:
        return "Kaggle" if ".csv" in self.table("reports").suffixes else "NLM"

    def label_files(self) -> list[Path]:
        tables = super().label_files()
        return [
            file for path in tables for file in (report_files(path) if path.is_dir() else [path])
        ]

    def image_key(self, path: str) -> str:
        return NLM_PREFIX.sub("", super().image_key(path))

    def read(self) -> pd.DataFrame:
        reports = read_headings(self.table("reports"))
        # Reports give no view, so an image that the view table omits is left out.
        rows = self.read_views().sort_values(["uid", "image"], ignore_index=True)
        uids = rows.pop("uid")
        rows.insert(1, "patient", f"{self.name}/" + uids.astype(str))
        for finding, heading in HEADINGS.items():
            rows[finding] = [mention(heading, reports.get(uid, set())).value for uid in uids]
        return rows

    def read_views(self) -> pd.DataFrame:
        if self.uses_substitute_views():
            name, view, codes = "imageid", "tsne-view", ("pa", "l")
        else:
            name, view, codes = "filename", "projection", ("frontal", "lateral")
        table = read_table(self.table("views"), [name, view])
        images = table.text(name).map(self.image_key)
        uids = images.str.extract(r"^(\d+)_IM-", expand=False)
        table.refuse(uids.isna(), name, "is not a name such as 1_IM-0001-3001.dcm.png")
        table.require_unique(images, name)
        views = table.coded(view, dict(zip(codes, (View.FRONTAL, View.LATERAL), strict=True)))
        return pd.DataFrame({"image": images, "view": views, "uid": uids.astype(int)})


def mention(heading: str, headings: set[str]) -> Mention:
    if not headings or simplified("No Indexing") in headings:
        return Mention.UNKNOWN
    return Mention.POSITIVE if simplified(heading) in headings else Mention.NEGATIVE
