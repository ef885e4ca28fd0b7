"""Every command at its usual size and at ten times that: `python -m benchmarks.commands`.

Linux only. Generated features stand in the cache, since embedding takes as long for each image.
"""

import argparse
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml

from benchmarks.whole import run, weights_of
from benchmarks.workload import CLASSES, Workload, write_copies
from safeshift.adapting.cache import cache_folder, open_cache
from safeshift.adapting.configs import Configs, Training
from safeshift.adapting.inputs import HASH_BYTES, Reader, hash_store
from safeshift.adapting.learning import source_precision, untrained_model
from safeshift.data.row_keys import copies_per_image, disturbed_keys
from safeshift.files import file_digest
from safeshift.models.views import views_of
from safeshift.workflow.scaffold import write_workflow

SOURCE, TARGET, HOSPITAL, LABELS = 2800, 800, 4000, 50
RANDOM = np.random.default_rng(0)


def timed(name, images, *command):
    seconds, gigabytes = run(*command, cwd=Path.cwd())
    print(f"{name},{images},{seconds:.1f},{gigabytes:.2f}", flush=True)


def cached_site(model, name, count, is_source):
    """Write class folders whose features are in the cache, and return their labels."""
    y = np.arange(count) % CLASSES
    paths = [f"{name}/class{label}/{at}.jpg" for at, label in enumerate(y)]
    write_copies(paths)
    digests, width = list(map(file_digest, paths)), views_of(model.model)[-1].stop
    keys = {digest: at for at, digest in enumerate(digests)}
    keys |= disturbed_keys(digests, copies_per_image(count)) if is_source else {}
    means = np.random.default_rng(1).random((CLASSES, width), np.float32)
    device = torch.device("cpu")
    with open_cache() as cache:
        precision = source_precision(Configs(Training(), 0), device) if is_source else "float32"
        images = Reader(model, device, cache, precision).cache
        for group in images.store.missing(keys):
            noise = 2 * RANDOM.random((len(group), width), np.float32)
            images.store.add(group, means[y[[keys[key] for key in group]]] + noise)
        hash_store(images).add(digests, RANDOM.integers(256, size=(count, HASH_BYTES), dtype="u1"))
    return pd.DataFrame({"path": paths, "label": [f"class{label}" for label in y]})


def own_images(model, sources, targets, only_adapt=False):
    source, target, both = f"source{sources}", f"target{targets}", f"{sources} + {targets}"
    if not Path(source).exists():
        cached_site(model, source, sources, is_source=True)
    labels = cached_site(model, target, targets, is_source=False)[:LABELS]
    labels.to_csv("labels.csv", index=False)
    model_out, anew = ("--out", "model", "--overwrite"), "--overwrite"
    timed("adapt", both, "safeshift", "adapt", source, target, *model_out)
    if only_adapt:
        return
    timed("predict", targets, "safeshift", "predict", "model", target, "--out=out.csv", anew)
    timed("evaluate", targets, "safeshift", "evaluate", "out.csv", target, "--report=a.html", anew)
    timed("export", targets, "safeshift", "export", "model", "--out=model.onnx", anew)
    timed("fit", sources, "safeshift", "fit", source, "--out=fitted", anew)
    with_labels = "fitted", target, "--labels=labels.csv", *model_out
    timed("adapt fitted --labels", targets, "safeshift", "adapt", *with_labels)


def workflow(images):
    """Table 3 and its intervals, from very short runs of a small network."""
    hospitals = {name: {"table": f"{name}.csv"} for name in "ab"}
    for name in hospitals:
        write_copies(paths := [f"{name}/{at // 1000}/{at}.jpg" for at in range(images)])
        table = pd.DataFrame({"path": paths, "atelectasis": np.arange(images) % 3 // 2})
        table.to_csv(f"{name}.csv", index=False)
    model = {"backbone": "small", "pretrained": False, "image_size": 16, "crop": 16}
    settings = {"preset": "paper", "presets": {"paper": {"model": model, "training": {"steps": 2}}}}
    settings |= {"own_hospitals": hospitals, "hospitals": list(hospitals)}
    settings |= {"findings": ["atelectasis"], "rows": ["source_only", "dca"]}
    Path("study.yaml").write_text(yaml.safe_dump(settings))
    command = "snakemake", "reports/table3.csv", "reports/intervals.csv", "--cores=all"
    command, both = (*command, "--configfile=study.yaml"), f"{images} + {images}"
    timed("snakemake", both, *command)
    timed("snakemake --dry-run", both, *command, "--dry-run")
    timed("snakemake with nothing to do", both, *command)
    shutil.rmtree("reports")
    timed("snakemake for the reports alone", both, *command)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=100_000, help="a further target for `adapt`")
    largest = parser.parse_args().largest
    print("command,images,seconds,memory_gb")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        weights = weights_of(Workload.on("cpu", Path(folder)))
        Path("cache").mkdir()
        Path("cache/backbones").symlink_to(cache_folder().resolve() / "backbones")
        os.environ |= {"SAFESHIFT_CACHE": f"{folder}/cache", "SAFESHIFT_DEVICE": "cpu"}
        model = untrained_model(Configs(Training(), 0).model, weights)
        for factor in (1, 10):
            own_images(model, factor * SOURCE, factor * TARGET)
            write_workflow(study := Path(f"study{factor}"))
            with chdir(study):
                workflow(factor * HOSPITAL)
        own_images(model, SOURCE, largest, only_adapt=True)


if __name__ == "__main__":
    main()
