"""A domain's fingerprint: the hashes and counts that stand for its data."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from safeshift.data.cohort import UNKNOWN, Cohort, Labels
from safeshift.data.protocols import View


@dataclass(frozen=True)
class Split:
    """The images that a task takes from a domain, and their labels."""

    cohort: Cohort
    labels: Labels
    images: int
    counts: list[int]  # of each class

    @classmethod
    def save(cls, name: str, images: pd.DataFrame, view: View) -> "Split":
        y = view.labels[view.kept]
        counts = np.bincount(y[y != UNKNOWN], minlength=view.classes).tolist()
        return cls(Cohort.save(name, images[view.kept]), Labels.save(name, y), len(y), counts)


@dataclass(frozen=True)
class Fingerprint:
    reading: str  # a hash of the settings by which labels were read
    cohort: Cohort
    pixels: str  # a hash of the decoded images
    splits: dict[str, Split]
    images: int
    patients: int
    missing: int
    broken: int
    note: str
    listed: int  # this and the next count the label files' rows, with an image or without
    label_counts: dict[str, dict[str, int]]
    backbones: dict[str, str | None] = field(default_factory=dict)  # behind shared results
