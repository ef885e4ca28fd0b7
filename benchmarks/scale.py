"""How time and memory grow with the data: `python -m benchmarks.scale`. Linux only."""

import argparse
import io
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
from PIL import Image

from safeshift.data.cohort import CACHE, Cohort, Labels
from safeshift.data.preprocess import preprocess
from safeshift.data.sets.registry import OwnHospital, open_data_set
from safeshift.data.store import RowStore
from safeshift.files import read_json, write_json

SIDE = 256
STORE = RowStore(CACHE / "site" / "pixels")


def generate(count):
    """Distinct files of one picture: a JPEG ignores what follows its end."""
    picture, random = io.BytesIO(), np.random.default_rng(0)
    coarse = Image.fromarray(random.integers(256, size=(24, 24), dtype=np.uint8))
    coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(picture, "JPEG")
    names = [f"{index // 1000}/{index}.jpg" for index in range(count)]
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(picture.getvalue() + name.encode())
    pd.DataFrame({"path": names, "edema": np.arange(count) % 2}).to_csv("site.csv", index=False)


def decode_all():
    from safeshift.data.labels import LabelPolicy, binarize

    site = open_data_set("site", Path(), {"site": OwnHospital("site.csv")})
    labels = binarize(site.read(), LabelPolicy("positive", "negative", "all", False))
    write_json(Path("pin.json"), preprocess(site, labels, STORE, SIDE, False, os.cpu_count()))


def train_a_run():
    from benchmarks.ours import PARAMS
    from safeshift.run_folder import RunFolder
    from safeshift.specs import Inputs, ModelSettings, RunSpec, TrainingSettings
    from safeshift.training.device import choose_device
    from safeshift.training.run import train

    pin = read_json(Path("pin.json"))
    inputs = Inputs(Cohort("site", pin["cohort"]), str(STORE.folder))
    model = ModelSettings(
        **PARAMS["presets"]["paper"]["model"] | {"backbone": "small", "pretrained": False}
    )
    training = replace(TrainingSettings(**PARAMS["training"]), steps=30, source_holdout=0.002)
    labels = Labels("site", pin["findings"]["edema"]["labels"])
    spec = RunSpec("dann", {"joint_pass": True}, 0, 2, model, training, inputs, labels, inputs)
    train(spec, RunFolder(Path("run")), choose_device(os.cpu_count()), 300, {})


def fit_safe(targets):
    from benchmarks.ours import PARAMS
    from safeshift.specs import Design, ModelSettings, TrainingSettings
    from safeshift.training.batches import Pool
    from safeshift.training.device import choose_device
    from safeshift.training.feed import Feed
    from safeshift.training.learn import Learner, Source, predict

    random, device = np.random.default_rng(0), choose_device(os.cpu_count())
    model, means = (
        ModelSettings(**PARAMS["presets"]["frozen"]["model"]),
        random.random((31, 384), np.float32),
    )
    y_s, y_t = np.arange(3000) % 31, np.arange(targets) % 10
    source, target = (
        Feed(means[y] + random.random((len(y), 384), np.float32), model, device) for y in (y_s, y_t)
    )
    design = Design(
        "safe", {"train_backbone": False}, 0, 31, model, TrainingSettings(**PARAMS["training"])
    )
    rows = np.arange(targets)
    learner = Learner(design, Source("", source, y_s, pd.Series(range(3000))), Pool(target, rows))
    learner.finish()
    assert learner.method.trust == 1, "it fell back, so the adaptation was not measured"
    predict(learner.method, design, target, rows, learner.shift, "the target")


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
    parser.add_argument("--images", type=int, default=250_000, help="the cache takes 66 kB each")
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
        report("safe", count * 2 // 5, fit_safe, count * 2 // 5)


if __name__ == "__main__":
    main()
