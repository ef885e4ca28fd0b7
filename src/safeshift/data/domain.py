"""What every method is given: domains of cached images, and a task between two of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from safeshift.data.store import Indices, Rows, take


@dataclass(frozen=True, eq=False)
class Domain:
    """One site's images, as pixels or frozen features. Their labels are a separate value."""

    name: str
    rows: Rows
    patients: pd.Series

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, indices: Indices) -> "Domain":
        return Domain(self.name, take(self.rows, indices), self.patients.iloc[indices])


@dataclass(frozen=True, eq=False)
class Task:
    """A labelled source and an unlabelled target. Target labels have no place here."""

    source: Domain
    labels: Indices  # a class for each source image, or UNKNOWN
    classes: int  # a finding has two
    target: Domain | None
    other_findings: Sequence[Indices] = ()  # of the source

    def subset(self, indices: Indices) -> "Task":
        """With only these of the source's images."""
        others = [labels[indices] for labels in self.other_findings]
        source, labels = self.source.subset(indices), self.labels[indices]
        return replace(self, source=source, labels=labels, other_findings=others)
