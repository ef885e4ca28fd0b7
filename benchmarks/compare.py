"""`make benchmark`: safeshift and each baseline in turn.

Each side has a process of its own, since safeshift changes how its process keeps memory.
"""

import argparse
import csv
import importlib
import importlib.util
import multiprocessing
import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

from benchmarks.workload import Workload

TIMM = {
    "timm in float32": ["plain.features"],
    "timm at its best": ["plain.features channels_last", "plain.features channels_last autocast"],
}
PEERS = ["peers.skada", "peers.pytorch_adapt"]
# A side is a function and its arguments. A baseline is the fastest of its sides.
CASES = {
    "features": ("ours.features float32", TIMM),
    "features_bfloat16": ("ours.features bfloat16", TIMM),
    "features_int8": ("ours.features int8", TIMM),
    "finetune": (
        "ours.finetune",
        {
            "a plain loop in float32": ["plain.finetune"],
            "the faster peer in float32": PEERS,
            "the faster peer at its best": [*PEERS, *(f"{peer} autocast" for peer in PEERS)],
        },
    ),
    "dca_step": ("ours.dca_step", {"a full SVD for each term": ["plain.dca_step"]}),
    "preprocess": ("ours.preprocess radiographs", {"Pillow": ["plain.preprocess radiographs"]}),
    "preprocess_256": ("ours.preprocess many", {"Pillow": ["plain.preprocess many"]}),
    "adapt": ("whole.adapt", {"a plain float32 script": ["whole.adapt_by_script"]}),
    "predict_one": ("whole.predict_one", {"that script": ["whole.predict_one_by_script"]}),
    "study": ("whole.study", {"safeshift at 3c91992": ["whole.study 3c91992"]}),
}
ONCE = ("whole.adapt", "whole.study")  # each takes minutes


def call(side, work):
    multiprocessing.set_start_method(None, force=True)  # loaders start workers as they usually do
    name, *arguments = side.split()
    module, function = name.split(".")
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(work, *arguments)


def measure(side, work):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        rate = process.submit(call, side, work).result()
    print(f"{side}: {rate:,.2f}", flush=True)
    return rate


def is_installed(side):
    module, function = side.split()[0].split(".")
    found = module != "peers" or importlib.util.find_spec(function) is not None
    if not found:
        print(f"{function} is not installed, and is not measured. `make benchmark` installs it.")
    return found


def compare(cases, work, repeats):
    wanted = [[ours, *chain(*baselines.values())] for ours, baselines in cases.values()]
    rates = {side: [] for side in filter(is_installed, dict.fromkeys(chain(*wanted)))}
    for again in range(repeats):
        for side, found in rates.items():
            if not (again and side.startswith(ONCE)):
                found.append(measure(side, work))
    rates = {side: statistics.median(found) for side, found in rates.items()}
    for case, (ours, baselines) in cases.items():
        for baseline, sides in baselines.items():
            if theirs := max(rates.get(side, 0) for side in sides):
                figures = rates[ours], theirs, rates[ours] / theirs
                yield [case, baseline, *(f"{figure:.4g}" for figure in figures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="by default, all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    parser.add_argument("--office31", type=Path, help="its folder: `adapt` takes real images")
    parser.add_argument("--out", type=Path, default=Path("reports/benchmark.csv"))
    arguments = parser.parse_args()

    import torch

    device = os.environ.get("SAFESHIFT_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    os.environ |= {"SAFESHIFT_DEVICE": device, "TQDM_DISABLE": "1"}
    multiprocessing.set_forkserver_preload(["timm"])
    with tempfile.TemporaryDirectory() as folder:
        work = Workload.on(device, Path(folder), arguments.quick, arguments.office31)
        cases = {case: CASES[case] for case in arguments.case or CASES}
        rows = list(compare(cases, work, arguments.repeats))
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with arguments.out.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [["case", "baseline", "ours", "theirs", "speedup"], *rows]
        )
    print(f"Images a second, or runs a minute, on {device} with {work.threads} threads:")
    print(arguments.out.read_text())


if __name__ == "__main__":
    main()
