"""NIH ChestX-ray14 (Wang et al., 2017)."""

from pathlib import Path

import numpy as np
import pandas as pd

from safeshift.data.findings import FINDINGS, Mention, View
from safeshift.data.sets.base import DataSet


class NIH(DataSet):
    shareable = True
    instructions = (
        "Get Data_Entry_2017_v2020.csv and the image archives from "
        "https://nihcc.app.box.com/v/ChestXray-NIHCC and unpack them there."
    )

    def label_files(self) -> list[Path]:
        return sorted(self.folder.glob("Data_Entry_2017*.csv*"))[-1:]

    def read(self) -> pd.DataFrame:
        table = pd.read_csv(self.label_files()[0], dtype=str)
        tokens = table["Finding Labels"].str.lower().str.get_dummies("|")
        present = tokens.reindex(columns=FINDINGS, fill_value=0)
        mentions = {f: np.where(present[f], Mention.POSITIVE, Mention.NEGATIVE) for f in FINDINGS}
        return pd.DataFrame(
            {
                "image": table["Image Index"].map(self.image_key),
                "patient": f"{self.name}/" + table["Patient ID"],
                "view": View.FRONTAL,
                **mentions,
            }
        )
