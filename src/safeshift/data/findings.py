"""The findings, and what a label file can say about one."""

from collections.abc import Iterable
from enum import StrEnum

FINDINGS = ("atelectasis", "pneumonia", "cardiomegaly", "consolidation", "effusion", "edema")
DIGIT_OF = dict(zip(FINDINGS, (3, 5, 8, 9, 2, 4), strict=True))  # in the demo
OTHER_COLUMNS = ("image", "patient", "view", "path", "digest", "label")


def findings_among(columns: Iterable[str]) -> list[str]:
    """Of a table of labels. An own hospital can have more than the usual six."""
    return [column for column in columns if column not in OTHER_COLUMNS]


class Mention(StrEnum):
    POSITIVE = "positive"
    NEGATIVE = "negative"
    UNCERTAIN = "uncertain"  # the report hedges
    BLANK = "blank"  # the report was read and does not mention the finding
    UNKNOWN = "unknown"  # nobody labelled it; no policy makes this a negative


class View(StrEnum):
    FRONTAL = "frontal"
    LATERAL = "lateral"
    OTHER = "other"
