"""How time and memory grow with the data: `python -m benchmarks.scale`. Linux only."""

import argparse
import multiprocessing
import os
import re
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.workload import write_copies
from safeshift.data.cohort import CACHE
from safeshift.data.fingerprint import Fingerprint
from safeshift.data.labels import LabelPolicy, binarize
from safeshift.data.sets.registry import OwnHospital, Whereabouts
from safeshift.files import from_json, read_json, write_json
from safeshift.image_cache import ImageCache
from safeshift.run_folder import Inputs, RunFolder, RunSpec
from safeshift.specs import ModelSettings, TrainingSettings
from safeshift.workflow.preprocess import preprocess

SIDE = 256
MODEL = ModelSettings("small", False, False, SIDE, 224, True, 256, 1024)
IMAGES = ImageCache(CACHE / "site", MODEL, 1, "bilinear", None)


def generate(count):
    write_copies(names := [f"{index // 1000}/{index}.jpg" for index in range(count)])
    pd.DataFrame({"path": names, "edema": np.arange(count) % 2}).to_csv("site.csv", index=False)


def decode_all():
    site = Whereabouts("site", Path(), OwnHospital("site.csv")).open()
    labels = binarize(site.read(), LabelPolicy("positive", "negative", "all", False))
    write_json(Path("site.json"), preprocess(site, labels, IMAGES, os.cpu_count()))


def train_a_run():
    from benchmarks.ours import PARAMS
    from safeshift.training.device import choose_device
    from safeshift.training.run import train

    split = from_json(Fingerprint, read_json(Path("site.json"))).splits["edema"]
    inputs = Inputs(split.cohort, IMAGES.store.folder)
    training = replace(TrainingSettings(**PARAMS["training"]), steps=30, source_holdout=0.002)
    spec = RunSpec(
        "dann", {"joint_pass": True}, MODEL, training, 0, 2, inputs, split.labels, inputs
    )
    train(spec, RunFolder(Path("run")), choose_device(os.cpu_count()), 300, {})


def watched(work, *arguments):
    """Seconds, cores in use, and the peak of the process's own memory, without mapped files."""
    peak = 0

    def watch():
        nonlocal peak
        while True:
            status = Path("/proc/self/status").read_text()
            peak = max(peak, int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
            time.sleep(0.02)

    threading.Thread(target=watch, daemon=True).start()
    started, spent = time.perf_counter(), sum(os.times()[:4])
    work(*arguments)
    seconds = time.perf_counter() - started
    return seconds, (sum(os.times()[:4]) - spent) / seconds, peak / 1e6


def report(name, images, work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        seconds, cores, gigabytes = process.submit(watched, work, *arguments).result()
    print(f"{name},{images},{seconds:.1f},{cores:.2f},{gigabytes:.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000, help="the cache takes 66 kB each")
    largest, home = parser.parse_args().images, Path.cwd()
    os.environ["TQDM_DISABLE"] = "1"
    print("case,images,seconds,cores,own_memory_gb")
    for count in (largest // 10, largest):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            generate(count)
            report("preprocess", count, decode_all)
            report("train", count, train_a_run)
            os.chdir(home)


if __name__ == "__main__":
    main()
