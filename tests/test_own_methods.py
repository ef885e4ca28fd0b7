"""A researcher's own method: in a file of the checkout, or in another package."""

import re

import pandas as pd
import pytest

from support.layouts import write_hospital
from support.project import ROOT, Project
from support.sites import write_sites

ADAPT = "safeshift", "adapt", "source", "target", "--backbone", "small", "--steps", "4"
PACKAGE = """
import torch
from safeshift.kinds import Positive
from safeshift.methods.parts.fitted import Fitted
from .distances import distances

class Centroids(Fitted):
    sharpness: Positive = 2.0

    def build(self, setup):
        self.register_buffer("means", torch.empty(0))
        self.register_buffer("drift", torch.empty(0))

    def fit(self, evidence):
        x, y = evidence.x_s, evidence.y_s
        self.means = torch.stack([x[y == k].mean(0) for k in range(self.setup.classes)])
        self.drift = evidence.x_t.mean(0) - x.mean(0)
        return -self.sharpness * distances(x[evidence.unseen_s], self.means)

    def unadapted(self, x):
        return -self.sharpness * distances(self.backbone(x), self.means)

    def forward(self, x):
        return -self.sharpness * distances(self.backbone(x) - self.drift, self.means)
"""


@pytest.fixture
def project(tmp_path):
    for name in ("nih", "openi"):
        write_hospital(name, tmp_path / "project/raw", 12)
    write_sites(tmp_path / "project")
    return Project.create(tmp_path / "project", data_root="raw")


def test_the_example_of_the_docs_is_a_row_and_a_method_of_adapt(project):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    (project / "src/safeshift/methods/entmin.py").write_text(example[1])
    project.configure(methods={"entmin": {"weight": 0.1}}, rows=["entmin"])
    assert project.snakemake().trained == {"nih-openi/entmin", "openi-nih/entmin"}
    assert "Training entmin" in project.run(*ADAPT, "--method", "entmin", "--out", "out").text

    project.configure(methods={"entmin": {"weight": -1}})
    assert "methods.entmin.weight" in project.snakemake(ok=False).text


def test_a_studys_settings_change_nothing_in_adapt(project):
    project.run(*ADAPT, "--method", "dca", "--out", "before")
    changes = {"methods": {"dca": {"lr": 0.5}}, "training": {"momentum": 0}}
    project.configure(**changes, presets={"demo": {"model": {"bottleneck_width": 3}}})
    project.run(*ADAPT, "--method", "dca", "--out", "after")
    assert list(project.contents("before/*").values()) == list(project.contents("after/*").values())


def test_a_method_of_another_package_is_found_by_its_entry_point(project):
    files = {
        "lab/__init__.py": PACKAGE,
        "lab/distances.py": "def distances(x, c): return (x[:, None] - c).square().sum(2)",
        "lab-1.0.dist-info/METADATA": "Name: lab\nVersion: 1.0",
        "lab-1.0.dist-info/entry_points.txt": "[safeshift.methods]\ncentroids = lab:Centroids",
    }
    for name, text in files.items():
        (project / "src" / name).parent.mkdir(exist_ok=True)
        (project / "src" / name).write_text(text)
    project.run(*ADAPT, "--method", "centroids", "--out", "out")
    project.configure(methods={"centroids": {}}, rows=["centroids"])
    project.snakemake()
    assert list(project.table().index) == ["centroids_unadapted", "centroids"]
    project.edit("../lab/distances.py", "square()", "abs()")
    assert len(project.due()) == 2

    (project / "src/lab/__init__.py").unlink()  # its saved model needs it no more
    project.run("safeshift", "predict", "out", "target", "--out", "again.csv")
    answers = pd.read_csv(project / "again.csv")
    assert answers.equals(pd.read_csv(project / "out/predictions.csv"))
    assert (answers["probability_bar"] != answers["unadapted_probability_bar"]).any()
