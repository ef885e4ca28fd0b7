"""What bfloat16 would cost `adapt`, on real images: docs/performance.md.

python -m benchmarks.precision DATA_ROOT
"""

import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

import safeshift
from benchmarks.new_site import hospital, listed
from safeshift.adapting.answers import Answerer
from safeshift.adapting.cache import open_cache
from safeshift.adapting.inputs import Reader, decoded
from safeshift.adapting.listing import list_images
from safeshift.adapting.model import Model
from safeshift.training.device import borrowed_device

X_RAYS = 1200  # of each hospital


def answers_in_bfloat16(folder, images):
    """Which no command gives."""
    model = Model.load(folder)
    with open_cache() as cache, borrowed_device() as device:
        listing = decoded("the target", list_images(Path(images)), model, cache, False)
        site = Reader(model, device, cache, "bfloat16").open("the target", listing)
        answerer = Answerer(model, device)
        return answerer.table(listing.images, answerer.features(site.domain), None)["prediction"]


def compare(task, source, target):
    scores = []
    for is_allowed in "01":
        os.environ["SAFESHIFT_BFLOAT16"] = is_allowed
        answers = safeshift.adapt(source, target, "model", overwrite=True).predictions
        found = safeshift.evaluate("model/predictions.csv", target)
        scores.append(100 * np.mean([comparison.adapted for comparison in found]))
    same = (answers["prediction"] == answers_in_bfloat16(Path("model"), target)).mean()
    print(f"{task},{scores[0]:.2f},{scores[1]:.2f},{100 * same:.2f}", flush=True)


def main(root):
    print("task,float32,source_in_bfloat16,same_answer_with_the_target_too")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        tables = {name: listed(hospital(root, name)[:X_RAYS], name) for name in ("nih", "openi")}
        for sites in (
            {name: root / "office31" / name / "images" for name in ("amazon", "webcam")},
            {name: root / "wbc" / name for name in ("pbc_barcelona", "bccd")},
            tables,
        ):
            for source, target in list(sites), list(sites)[::-1]:
                compare(f"{source}->{target}", sites[source], sites[target])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
