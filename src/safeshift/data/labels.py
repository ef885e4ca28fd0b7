"""The label policy: from what the files say to 1, 0 or unknown."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from safeshift.data.findings import Mention, View, findings_among

VALUES = {"positive": 1, "negative": 0}  # anything else is no label


@dataclass(frozen=True)
class LabelPolicy:
    uncertain: Literal["positive", "negative", "left_out"]
    blank: Literal["negative", "left_out"]
    views: Literal["frontal", "lateral", "all"]
    one_image_per_patient: bool

    def labels(self, mentions: pd.Series) -> pd.Series:
        chosen = {Mention.UNCERTAIN: self.uncertain, Mention.BLANK: self.blank}
        return mentions.replace(chosen).map(VALUES).astype("Int8")


def binarize(mentions: pd.DataFrame, policy: LabelPolicy) -> pd.DataFrame:
    """Apply the policy to a reader's table, giving `image`, `patient` and the findings."""
    if policy.views != "all":
        mentions = mentions[mentions["view"] == View(policy.views)]
    if policy.one_image_per_patient:
        # Whole rows: groupby().first() would mix the labels of different studies.
        mentions = mentions.drop_duplicates("patient")
    labels = {finding: policy.labels(mentions[finding]) for finding in findings_among(mentions)}
    return mentions[["image", "patient"]].assign(**labels).reset_index(drop=True)


def count_labels(labels: pd.DataFrame) -> dict[str, dict[str, int]]:
    return {
        finding: {"labelled": int(labels[finding].count()), "positive": int(labels[finding].sum())}
        for finding in findings_among(labels)
    }
