"""The commands of docs/adapting.md, as they are printed, on a few of the real blood cells."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from support.real import fetch_default_backbones, real_data
from support.shift import ROOT


@pytest.mark.timeout(1200)
def test_the_walk_through_runs(scratch, monkeypatch):
    for lab, count in ("cellavision_blog", 4), ("pbc_barcelona", 12):
        for folder in real_data("wbc").joinpath(lab).iterdir():
            (copy := Path("wbc", lab, folder.name)).mkdir(parents=True)
            for image in sorted(folder.iterdir())[:count]:
                shutil.copy(image, copy)
    fetch_default_backbones(monkeypatch)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    walk = (
        (ROOT / "docs/adapting.md")
        .read_text()
        .split("\n## From start to finish")[1]
        .split("\n## ")[0]
    )
    blocks = re.findall(r"```(sh|python)\n(.*?)```", walk, re.DOTALL)
    for language, block in blocks:
        # As the reader does by eye, between the commands.
        for path in re.findall(r"\w+/to_label\.csv", block):
            table = pd.read_csv(path, dtype=str)
            table.loc[:15, "label"] = table["path"].str.split("/").str[0]
            table.to_csv(path, index=False)
        for path in re.findall(r"\w+/audit\.csv", block):
            table = pd.read_csv(path, dtype=str)
            table.assign(label=table["path"].str.split("/").str[0]).to_csv(path, index=False)
        subprocess.run(
            [*{"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language], block],
            check=True,
        )
    assert len(blocks) >= 5
    assert pd.read_csv("labelled/predictions.csv")["fitted_on"].sum() == 16
    assert all(
        map(os.path.exists, ["validation.html", "drift.html", "model.onnx", "adapted/label.html"])
    )
