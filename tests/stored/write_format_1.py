"""How the files here were written. Run it in this folder, with commit 3c91992 on PYTHONPATH."""

import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import safeshift
from safeshift.adapting import designs

from support.shift import FROZEN, Shift
from support.sites import write_sites

HERE = Path(__file__).parent.resolve()
KEPT = ("model.json", "model.safetensors", "predictions.csv")


def main():
    os.chdir(work := Path(tempfile.mkdtemp()))
    os.environ["SAFESHIFT_CACHE"] = str(work / "cache")
    designs.SIZES = {"small": (18, 16)}
    write_sites(work)
    paths = sorted(Path("source").glob("*/*"))
    across = [int(path.parent.name != "pillar") for path in paths]
    pd.DataFrame({"path": paths, "across": across}).to_csv("findings.csv", index=False)
    for name, source, method in (("classes", "source", "safe"), ("finding", "findings.csv", "dca")):
        safeshift.adapt(source, "target", name, method=method, backbone="small", steps=40)
        (folder := HERE / "model_format_1" / name).mkdir(parents=True, exist_ok=True)
        for file in KEPT:
            shutil.copy(Path(name, file), folder)
    shift = Shift(FROZEN)
    shutil.copytree(shift.run("pada", snapshots=1).path, HERE / "run_format_1" / "run")
    shutil.copytree(
        "data",
        HERE / "run_format_1" / "data",
        ignore=shutil.ignore_patterns("pixels", "features", "digests.json"),
    )


if __name__ == "__main__":
    main()
