"""How the files here were written. Run it here, with 3c91992's src and tests on the path."""

import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd

import safeshift
from safeshift.adapting import designs

from support.layouts import write_hospital
from support.project import Project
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
    for name, source, method in (
        ("classes", "source", "safe"),
        ("finding", "findings.csv", "dca"),
        ("one_network", "source", "source_only"),
    ):
        safeshift.adapt(source, "target", name, method=method, backbone="small", steps=40)
        (folder := HERE / "model_format_1" / name).mkdir(parents=True, exist_ok=True)
        for file in KEPT:
            shutil.copy(Path(name, file), folder)
    for name in ("nih", "openi"):
        write_hospital(name, work / "study/raw", 10)
    study = Project.create(work / "study", data_root="raw", methods={"dca": {"snapshots": 1}})
    study.snakemake()
    for unwanted in ("src", "docs", "logs", ".snakemake", "results/jobs", "experiments"):
        shutil.rmtree(study / unwanted)
    for memo in study.find("data/cache/*/digests.json"):  # it holds this machine's paths
        memo.unlink()
    shutil.make_archive(HERE / "study_format_1", "zip", study.path)


if __name__ == "__main__":
    main()
