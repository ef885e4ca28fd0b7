"""A domain's pin: the hashes and counts that stand for its data."""

from typing import Any

import pandas as pd

from safeshift.data.cohort import Cohort, Labels
from safeshift.data.findings import FINDINGS
from safeshift.data.labels import count_labels
from safeshift.data.protocols import views
from safeshift.data.splits import joined


def pin_findings(name: str, images: pd.DataFrame) -> dict[str, Any]:
    images = images.sort_values("image")
    # One file under two patients' names would otherwise be on both sides of a split.
    images = images.assign(patient=joined(images["patient"], images["digest"]))
    counts = count_labels(images)
    return {
        "cohort": Cohort.save(name, images).key,
        "patients": images["patient"].nunique(),
        "findings": {
            finding: {"labels": Labels.save(name, images[finding]).key, **counts[finding]}
            for finding in FINDINGS
        },
    }


def pin_classes(name: str, images: pd.DataFrame, classes: int, shared: list[int]) -> dict[str, Any]:
    # A path holds its class, and so would an order by path. Copies of a file stay together.
    images = images.assign(image=images["digest"], patient=images["digest"])
    images = images.sort_values(["image", "label"])
    return {
        "cohort": Cohort.save(name, images).key,
        "views": {
            key: {
                "cohort": Cohort.save(name, images[view.kept]).key,
                "labels": Labels.save(name, pd.Series(view.labels[view.kept])).key,
                "images": int(view.kept.sum()),
                "classes": view.classes,
            }
            for key, view in views(images, classes, shared).items()
        },
    }
