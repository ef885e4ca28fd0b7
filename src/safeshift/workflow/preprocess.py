"""From a data set's label files and images to its cache and fingerprint."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from safeshift.data.cohort import UNKNOWN, Cohort
from safeshift.data.findings import findings_among
from safeshift.data.fingerprint import Fingerprint, Split
from safeshift.data.labels import LabelPolicy, binarize, count_labels
from safeshift.data.protocols import View, views
from safeshift.data.sets.base import DataSet
from safeshift.data.splits import joined
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, key_of, write_json, write_text
from safeshift.image_cache import ImageCache, named
from safeshift.progress import say


def write_labels(data_set: DataSet, policy: LabelPolicy, path: Path) -> None:
    """The table, and a summary beside it."""
    table = data_set.read() if data_set.classes else binarize(data_set.read(), policy)
    if table.empty:
        raise SafeshiftError(f"{data_set.name} has no image under the label policy {vars(policy)}.")
    write_text(path, table.to_csv(index=False))
    summary = {"listed": len(table), "label_counts": count_labels(table), "note": data_set.note}
    write_json(path.with_suffix(".json"), summary | {"table_sha256": file_digest(path)})
    say(f"{data_set.name}: {len(table)} images")


def read_labels(path: Path) -> pd.DataFrame:
    findings = findings_among(pd.read_csv(path, nrows=0))
    kinds: dict[str, Any] = {"image": str, "patient": str} | dict.fromkeys(findings, "Int8")
    blank = dict.fromkeys(findings, "")
    return pd.read_csv(path, dtype=kinds, keep_default_na=False, na_values=blank)


def preprocess(
    data_set: DataSet,
    labels: pd.DataFrame,
    cache: ImageCache,
    threads: int,
    skip_broken: bool = False,
    shared_classes: list[int] | None = None,
    reading: str = "",
) -> Fingerprint:
    name = data_set.name
    found = labels.assign(path=labels["image"].map(data_set.image_files)).dropna(subset="path")
    if found.empty:
        raise SafeshiftError(
            f"None of the {len(labels)} images that {name}'s labels list is in {data_set.folder}.\n"
            + data_set.instructions
        )
    if missing := len(labels) - len(found):
        say(f"{name}: {missing} of {len(labels)} listed images have no file and are left out.")
    found["digest"], faults = cache.add(name, found["path"].tolist(), threads)
    is_broken = found["digest"].isin(faults)
    if faults:
        reasons = {image.path: faults[image.digest] for image in found[is_broken].itertuples()}
        message = f"{name}: {len(reasons)} of its image files cannot be decoded:\n{named(reasons)}"
        if not skip_broken or is_broken.all():
            raise SafeshiftError(
                f"{message}\nReplace them, or set skip_broken_images: true to leave them out."
            )
        say(message)

    images, by_name = in_order(found[~is_broken], len(data_set.classes), shared_classes or [])
    cohort, checksums = Cohort.save(name, images), cache.pixels.checksums()
    write_text(cache.pixels.receipt(cohort.key), "")
    return Fingerprint(
        reading=reading,
        cohort=cohort,
        pixels=key_of([checksums[digest] for digest in images["digest"]]),
        splits={key: Split.save(name, images, view) for key, view in by_name.items()},
        images=len(images),
        patients=images["patient"].nunique(),
        missing=missing,
        broken=int(is_broken.sum()),
        note=data_set.note,
        listed=len(labels),
        label_counts=count_labels(labels),
    )


def in_order(
    images: pd.DataFrame, classes: int, shared: list[int]
) -> tuple[pd.DataFrame, dict[str, View]]:
    """The cohort, and each view that a task may take of it."""
    if classes:
        # A path holds its class, and so would an order by path. Copies of a file stay together.
        images = images.assign(image=images["digest"], patient=images["digest"])
        images = images.sort_values(["image", "label"])
        return images, views(images, classes, shared)
    images = images.sort_values("image")
    # One file under two patients' names would otherwise be on both sides of a split.
    images = images.assign(patient=joined(images["patient"], images["digest"]))
    every, labels = np.ones(len(images), dtype=bool), images[findings_among(images)].fillna(UNKNOWN)
    return images, {finding: View(every, y.to_numpy(np.int64), 2) for finding, y in labels.items()}
