"""`make benchmark`: safeshift and each baseline in turn, several times.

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
from pathlib import Path

from benchmarks.workload import Workload

BASELINES = {
    "features": {"plain.features": "timm and DataLoader"},
    "finetune": {
        "plain.finetune": "plain loop with PIL transforms",
        "peers.skada": "SKADA",
        "peers.pytorch_adapt": "pytorch-adapt",
    },
    "dca_step": {"plain.dca_step": "a full SVD for each term"},
    "preprocess": {"plain.preprocess": "Pillow open and resize"},
}


def call(side, work):
    multiprocessing.set_start_method(None, force=True)  # loaders start workers as they usually do
    module, function = side.split(".")
    return getattr(importlib.import_module(f"benchmarks.{module}"), function)(work)


def measure(side, work):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        rate = process.submit(call, side, work).result()
    print(f"{side}: {rate:,.2f} images/s", flush=True)
    return rate


def is_installed(side):
    module, function = side.split(".")
    found = module != "peers" or importlib.util.find_spec(function) is not None
    if not found:
        print(f"{function} is not installed, and is not measured: pip install '.[peers]'")
    return found


def compare(case, work, repeats):
    ours = f"ours.{case}"
    sides = [ours, *filter(is_installed, BASELINES[case])]
    rounds = [[measure(side, work) for side in sides] for _ in range(repeats)]
    rates = dict(zip(sides, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    slower_peers = sorted((side for side in sides if side.startswith("peers.")), key=rates.get)[:-1]
    return [
        [
            case,
            BASELINES[case][side],
            *(f"{x:.2f}" for x in (rates[ours], rate, rates[ours] / rate)),
        ]
        for side, rate in rates.items()
        if side not in (ours, *slower_peers)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=BASELINES, help="by default, all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    parser.add_argument("--out", type=Path, default=Path("reports/benchmark.csv"))
    arguments = parser.parse_args()

    import torch

    device = os.environ.get("SAFESHIFT_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    os.environ |= {"SAFESHIFT_DEVICE": device, "TQDM_DISABLE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        work = Workload.on(device, Path(folder), arguments.quick)
        work.generate()
        cases = arguments.case or BASELINES
        rows = [row for case in cases for row in compare(case, work, arguments.repeats)]
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with arguments.out.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [["case", "baseline", "ours", "theirs", "speedup"], *rows]
        )
    print(
        f"Images per second on {device}, with {work.threads} threads:\n{arguments.out.read_text()}"
    )


if __name__ == "__main__":
    main()
