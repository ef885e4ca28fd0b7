"""The label policy: from what the files say to 1, 0 or unknown."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from safeshift.data.findings import FINDINGS, Mention, View

VALUES = {"positive": 1, "negative": 0, "left_out": pd.NA}


@dataclass(frozen=True)
class LabelPolicy:
    uncertain: Literal["positive", "negative", "left_out"]
    blank: Literal["negative", "left_out"]
    views: Literal["frontal", "lateral", "all"]
    one_image_per_patient: bool


def binarize(mentions: pd.DataFrame, policy: LabelPolicy) -> pd.DataFrame:
    """Apply the policy to a reader's table, giving `image`, `patient` and the findings."""
    if policy.views != "all":
        mentions = mentions[mentions["view"] == View(policy.views)]
    if policy.one_image_per_patient:
        # Whole rows: groupby().first() would mix the labels of different studies.
        mentions = mentions.drop_duplicates("patient")
    meaning = {
        Mention.POSITIVE: 1,
        Mention.NEGATIVE: 0,
        Mention.UNCERTAIN: VALUES[policy.uncertain],
        Mention.BLANK: VALUES[policy.blank],
        Mention.UNKNOWN: pd.NA,
    }
    labels = {finding: mentions[finding].map(meaning).astype("Int8") for finding in FINDINGS}
    return mentions[["image", "patient"]].assign(**labels).reset_index(drop=True)


def count_labels(labels: pd.DataFrame) -> dict[str, dict[str, int]]:
    return {
        finding: {"labelled": int(labels[finding].count()), "positive": int(labels[finding].sum())}
        for finding in FINDINGS
        if finding in labels
    }
