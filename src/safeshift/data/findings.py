"""The findings, and what a label file can say about one."""

from enum import StrEnum

FINDINGS = ("atelectasis", "pneumonia", "cardiomegaly", "consolidation", "effusion", "edema")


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
