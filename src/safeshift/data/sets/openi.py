"""Open-i, the Indiana University collection (Demner-Fushman et al., 2016)."""

from pathlib import Path

import numpy as np
import pandas as pd

from safeshift.data.findings import Mention
from safeshift.data.sets.base import DataSet

HEADINGS = {
    "atelectasis": "Pulmonary Atelectasis",
    "pneumonia": "Pneumonia",
    "cardiomegaly": "Cardiomegaly",
    "consolidation": "Consolidation",
    "effusion": "Pleural Effusion",
    "edema": "Pulmonary Edema",
}


class OpenI(DataSet):
    instructions = (
        "Get indiana_reports.csv, indiana_projections.csv and the images from "
        "https://www.kaggle.com/datasets/raddar/chest-xrays-indiana-university."
    )

    def label_files(self) -> list[Path]:
        files = [self.folder / "indiana_reports.csv", self.folder / "indiana_projections.csv"]
        return files if all(file.exists() for file in files) else []

    def read(self) -> pd.DataFrame:
        reports, views = (pd.read_csv(file, dtype=str) for file in self.label_files())
        table = views.merge(reports, on="uid")
        headings = [{term.split("/")[0].strip() for term in t.split(";")} for t in table["MeSH"]]
        unknown = ["No Indexing" in terms for terms in headings]
        mentions = {
            finding: np.select(
                [unknown, [heading in terms for terms in headings]],
                [Mention.UNKNOWN, Mention.POSITIVE],
                Mention.NEGATIVE,
            )
            for finding, heading in HEADINGS.items()
        }
        return pd.DataFrame(
            {
                "image": table["filename"].map(self.image_key),
                "patient": f"{self.name}/" + table["uid"],
                "view": table["projection"].str.lower(),
                **mentions,
            }
        )
