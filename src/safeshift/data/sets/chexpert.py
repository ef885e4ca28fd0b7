"""CheXpert (Irvin et al., 2019), whose labeller MIMIC-CXR-JPG uses too."""

from typing import ClassVar

import pandas as pd

from safeshift.data.findings import FINDINGS, Mention, View
from safeshift.data.sets.public import PublicSet, plain_or_gzipped
from safeshift.data.sets.tables import Table, read_table

COLUMNS = {finding: finding.title() for finding in FINDINGS} | {"effusion": "Pleural Effusion"}
CODES = {"1": Mention.POSITIVE, "0": Mention.NEGATIVE, "-1": Mention.UNCERTAIN, "": Mention.BLANK}
VIEWS = {"frontal": View.FRONTAL, "lateral": View.LATERAL}


class CheXpert(PublicSet):
    how_to_get = (
        "Register at https://stanfordmlgroup.github.io/competitions/chexpert/ and unpack what "
        "your personal link gives (11 GB for CheXpert-v1.0-small)."
    )
    contents = "train.csv and the patient folders, as in train/patient00001/study1/*.jpg"
    table_names: ClassVar = {"labels": plain_or_gzipped("train.csv")}
    official_folders = ("CheXpert-v1.0-small", "CheXpert-v1.0", "chexpertchestxrays-u20210408")
    inner_folders = ("CheXpert-v1.0*",)

    def layout(self) -> str:
        home = self.table("labels").parent.name
        if "batch 1" in home:
            return "Stanford AIMI batches"
        return home if home in self.official_folders else "no top folder, as on Kaggle"

    def image_key(self, path: str) -> str:
        """patient/study/view: the arrangements differ in everything above those."""
        return "/".join(path.replace("\\", "/").rsplit("/", 3)[-3:]).partition(".")[0]

    def read(self) -> pd.DataFrame:
        # The AP/PA column is no guide to the view: some frontal images are marked LL or RL.
        table = read_table(self.table("labels"), ["Path", "Frontal/Lateral", *COLUMNS.values()])
        images = table.text("Path").map(self.image_key)
        parts = images.str.extract(r"^(?P<patient>patient\d+)/study(?P<study>\d+)/")
        table.refuse(parts["study"].isna(), "Path", "does not end in patientN/studyN/FILE")
        table.require_unique(images, "Path")
        rows = pd.DataFrame(
            {
                "image": images,
                "patient": f"{self.name}/" + parts["patient"],
                "view": table.coded("Frontal/Lateral", VIEWS),
                **labeller_mentions(table),
                "study": parts["study"].astype(int),
            }
        )
        ordered = rows.sort_values(["patient", "study", "image"], ignore_index=True)
        return ordered.drop(columns="study")


def labeller_mentions(table: Table) -> dict[str, pd.Series]:
    return {finding: table.coded(column, CODES) for finding, column in COLUMNS.items()}
