"""Unfamiliar images, drift and thresholds from labels, on real images: docs/new_site.md.

python -m benchmarks.new_site DATA_ROOT
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import safeshift
from benchmarks.ours import PARAMS
from safeshift.data.findings import FINDINGS
from safeshift.data.labels import LabelPolicy, binarize
from safeshift.data.sets.registry import Whereabouts

BATCHES, BATCH = 40, 50
RANDOM = np.random.default_rng(0)


def hospital(root, name, views="frontal"):
    """One image for each patient, in a random order."""
    data_set = Whereabouts(name, root).open()
    table = binarize(data_set.read(), LabelPolicy(**PARAMS["labels"] | {"views": views}))
    table = table.assign(path=table["image"].map(data_set.image_files)).dropna(subset="path")
    return table.sample(frac=1, random_state=0).drop_duplicates("patient")[["path", *FINDINGS]]


def class_folders(folder):
    paths = sorted(folder.glob("*/*.jpg"))
    table = pd.DataFrame({"path": paths, "label": [path.parent.name for path in paths]})
    return table.sample(frac=1, random_state=0)


def listed(table, name="images"):
    table.to_csv(f"{name}.csv", index=False)
    return f"{name}.csv"


def marked(what, model, images):
    table = safeshift.predict(model, listed(images))
    shares = {word: (table["review"] == word).mean() for word in ("unfamiliar", "unsure")}
    found = ", ".join(f"{share:.1%} {word}" for word, share in shares.items())
    print(f"{what}: {found}, of {len(images)}; drift {table.attrs['drift'].found}", flush=True)
    return table


def alarms(what, model, batch):
    tables = (safeshift.predict(model, listed(batch())) for _ in range(BATCHES))
    print(
        f"{what}: drift in {sum(t.attrs['drift'].found for t in tables)} of {BATCHES}", flush=True
    )


def x_rays(root, photographs):
    nih, openi = hospital(root, "nih")[:1200], hospital(root, "openi")[:1200]
    laterals, later = hospital(root, "openi", "lateral"), openi[700:]
    safeshift.fit(listed(nih), "nih", sensitivity=0.9)
    safeshift.adapt("nih", listed(openi[:700]), "to_openi")
    marked("Open-i, later images", "to_openi", later)
    marked("Office photographs", "to_openi", photographs[:300])
    marked("Open-i, lateral views", "to_openi", laterals)
    marked("NIH", "to_openi", nih[:300])

    def batch(lateral=0):
        parts = (later, BATCH - lateral), (laterals, lateral)
        return pd.concat(table.sample(count, random_state=RANDOM) for table, count in parts)

    alarms("Clean batches", "to_openi", batch)
    alarms("Batches with 40% laterals", "to_openi", lambda: batch(lateral=BATCH * 2 // 5))

    safeshift.fit(listed(openi), "openi", sensitivity=0.9)
    for source, target in ("nih", openi), ("openi", nih):
        images = listed(target, "target")
        safeshift.adapt(source, images, "before", overwrite=True)
        wanted = pd.read_csv("before/to_label.csv")[["path"]]
        labels = listed(wanted.merge(target.astype({"path": str})), "labels")
        print(safeshift.adapt(source, images, "after", labels=labels, overwrite=True).summary)
        rest = listed(target[~target["path"].astype(str).isin(wanted["path"])], "rest")
        for model in ("before", "after"):
            for found in safeshift.evaluate(f"{model}/predictions.csv", rest):
                figures = found.validation.overall
                told = [
                    f"{n} {figures[n].value:.1%}" for n in ("AUROC", "Sensitivity", "Specificity")
                ]
                print(f"From {source}, {model} 200 labels, {found.finding}: {', '.join(told)}")


def objects(amazon, webcam):
    is_known = webcam["label"].isin(known := sorted(set(webcam["label"]))[:21])
    safeshift.adapt(
        listed(amazon, "source"), listed(webcam[is_known][:350]), "to_webcam", classes=known
    )
    later = webcam[is_known][350:]
    table = marked("Webcam, later images", "to_webcam", later)
    right = table["prediction"] == later["label"].to_numpy()
    print(right.groupby(table["review"]).mean().round(3).to_dict(), "right, by review")
    marked("Webcam, unknown classes", "to_webcam", webcam[~is_known])


def main(root):
    amazon, webcam = (class_folders(root / "office31" / d / "images") for d in ("amazon", "webcam"))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        x_rays(root, webcam)
        objects(amazon, webcam)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
