"""Whole commands, as a user runs them, and what they are compared with."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import timm
import yaml
from PIL import Image
from safetensors.torch import save_file

import safeshift
from benchmarks.script import Script
from benchmarks.workload import CLASSES, SMALL, write_pictures
from safeshift.adapting.cache import cache_folder, fetched, open_cache
from safeshift.adapting.configs import BESIDE_IT, DEFAULT_BACKBONE
from safeshift.workflow.scaffold import write_workflow

ROOT = Path(__file__).parents[1]
TINY = "test_vit"
ROWS = "source_only dann cdan mcd mdd daln st cst dca source_only_unbalanced safe"  # of 3c91992


def run(*command, cwd=ROOT, **variables):
    """The seconds that `python -m` takes with those arguments, and on Linux its peak gigabytes."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path} | {name: str(value) for name, value in variables.items()}
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", *map(str, command)]
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(OSError, TypeError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = int(re.search(r"VmHWM:\s+(\d+)", status)[1])
            time.sleep(0.02)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read()[-3000:])
    return time.perf_counter() - started, peak / 1e6


def seconds_of(*command, **how):
    return run(*command, **how)[0]


def weights_of(work):
    if not work.quick:
        with open_cache() as cache:
            return {name: fetched(name, cache) for name in (DEFAULT_BACKBONE, *BESIDE_IT)}
    save_file(timm.create_model(TINY).state_dict(), file := work.folder / "tiny.safetensors")
    return {TINY: file}


def sites(work):
    folders = work.site("amazon"), work.site("webcam")
    return folders, sum(len(list(folder.glob("*/*"))) for folder in folders)


def adapt(work):
    """From a cache that holds the weights alone."""
    (folders, images), weights, cache = sites(work), weights_of(work), work.folder / "cache"
    options = ["--backbone", TINY, "--weights", weights[TINY]] if work.quick else []
    cache.mkdir()
    (cache / "backbones").symlink_to(cache_folder().resolve() / "backbones")
    command = "safeshift", "adapt", *folders, "--out", work.folder / "model", *options
    return images / seconds_of(*command, SAFESHIFT_CACHE=cache)


def adapt_by_script(work):
    folders, images = sites(work)
    weights = [f"{name}={file}" for name, file in weights_of(work).items()]
    return images / seconds_of("benchmarks.script", *folders, work.folder / "out.csv", *weights)


def one_by_one(work, predict):
    files, count = iter(sorted(work.site("webcam").glob("*/*"))), 2 if work.quick else 40
    return work.rate(lambda: predict(next(files)), 3, count, 1)


def predict_one(work):
    if not (work.folder / "model").exists():
        adapt(work)
    return one_by_one(work, safeshift.load(work.folder / "model").predict)


def predict_one_by_script(work):
    script = Script(weights_of(work))
    width = sum(model.num_features for model in script.models)
    script.head.fit(np.eye(CLASSES, width), range(CLASSES))

    def predict(file):
        inputs = script.inputs(Image.open(file).convert("RGB"))
        return script.head.predict_proba(script.features([x[None] for x in inputs]))

    return one_by_one(work, predict)


def hospital(folder, images):
    if not folder.exists():
        write_pictures(folder, images, SMALL, 1)
        paths = sorted(path.name for path in folder.iterdir())
        table = pd.DataFrame({"path": paths, "atelectasis": np.arange(images) % 3 // 2})
        table.to_csv(folder / "labels.csv", index=False)
    return {"table": str(folder / "labels.csv")}


def study_folder(work, commit, images):
    """With the settings of Table 3 under `frozen`, for two generated hospitals, in study.yaml."""
    folder = work.folder / f"study-{commit}-{images}"
    if commit:
        archive = subprocess.check_output(["git", "archive", "--format=zip", commit], cwd=ROOT)
        ZipFile(BytesIO(archive)).extractall(folder)
    else:
        write_workflow(folder)
        shutil.copytree(ROOT / "src", folder / "src")
    hospitals = {name: hospital(work.folder / f"{name}{images}", images) for name in "ab"}
    preset = {"model": {"pretrained": False, "backbone": work.backbone}}
    preset |= {"training": {"steps": 2}} if work.quick else {}
    settings = {"preset": "frozen", "presets": {"frozen": preset}, "own_hospitals": hospitals}
    settings |= {"hospitals": list(hospitals), "rows": ROWS.split()[: 1 if work.quick else None]}
    (folder / "study.yaml").write_text(yaml.safe_dump(settings))
    return folder


def snakemake(folder, *targets):
    command = "snakemake", *targets, "--cores", "all", "--configfile", "study.yaml"
    return seconds_of(*command, cwd=folder, PYTHONPATH=folder / "src")


def study(work, commit=""):
    """Runs a minute, with the features cached."""
    snakemake(folder := study_folder(work, commit, 40 if work.quick else 256), "inputs")
    seconds = snakemake(folder, "reports/table3.csv")
    return 60 * len(list(folder.glob("results/frozen/**/run.json"))) / seconds
