"""What every method is given: domains of cached images, and a task between two of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.data.store import Indices, Rows, take


@dataclass(frozen=True, eq=False)
class Disturbed:
    """The features of some of a domain's images, as another site might have taken them."""

    rows: Rows
    originals: Indices  # each one's image

    def of(self, indices: Indices) -> "Disturbed":
        originals = pd.Index(indices).get_indexer(self.originals)
        return Disturbed(take(self.rows, np.flatnonzero(originals >= 0)), originals[originals >= 0])


@dataclass(frozen=True, eq=False)
class Domain:
    """One site's images, as pixels or frozen features. Their labels are a separate value."""

    name: str
    rows: Rows
    patients: pd.Series
    disturbed: Disturbed | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, indices: Indices) -> "Domain":
        disturbed = self.disturbed and self.disturbed.of(indices)
        return Domain(self.name, take(self.rows, indices), self.patients.iloc[indices], disturbed)


@dataclass(frozen=True, eq=False)
class Task:
    """A labelled source and an unlabelled target. Target labels have no place here."""

    source: Domain
    labels: Indices  # a class for each source image, or UNKNOWN
    classes: int  # a finding has two
    target: Domain | None
    other_findings: Sequence[Indices] = ()  # of the source
    names: NDArray[np.float32] | None = None  # each class's, from a text model

    def subset(self, indices: Indices) -> "Task":
        """With only these of the source's images."""
        others = [labels[indices] for labels in self.other_findings]
        source, labels = self.source.subset(indices), self.labels[indices]
        return replace(self, source=source, labels=labels, other_findings=others)
