"""Installing outside the checkout, and running the demo in a folder that `init` wrote."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from safeshift.errors import SafeshiftError
from safeshift.workflow.scaffold import WORKFLOW, write_workflow

from support.objects import write_own_set
from support.project import ROOT, TABLE, Project

UV = [sys.executable, "-m", "uv"]


def install(route, folder):
    """A new environment with only safeshift in it. It borrows the dependencies, which are 6 GB."""
    source = folder / "source"
    for name in (*WORKFLOW, "src", "pyproject.toml", "README.md", "LICENSE"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if route == "wheel":
        subprocess.run([*UV, "build", "--quiet", "--out-dir", folder, source], check=True)
        (package,) = folder.glob("*.whl")
    else:
        Project(source).commit()
        package = f"git+{source.as_uri()}"
    python = folder / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    subprocess.run([*UV, "pip", "install", "--python", python, "--no-deps", package], check=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    return python


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_builds_the_demo_table(route, tmp_path):
    python = install(route, tmp_path)
    project = Project(tmp_path / "study")
    project.env |= {"PYTHONPATH": "", "PATH": os.defpath}
    subprocess.run([python.with_name("safeshift"), "init", project.path], check=True)
    origin = project.run(python, "-c", "import safeshift; print(safeshift.__file__)").text
    assert Path(origin.strip()).is_relative_to(tmp_path / "venv")
    write_workflow(tmp_path / "checkout")
    assert project.contents("**/*") == Project(tmp_path / "checkout").contents("**/*")

    config = "--config", "demo_domains=[mnist,digits]", "rows=source_only"
    built = project.run(python, "-m", "snakemake", "--cores", "all", TABLE, *config)
    assert "DEMO preset, NOT the paper's results" in built.text
    own = write_own_set(tmp_path / "pets", dict.fromkeys("ab", ("cat", "dog")))
    config = *config, f"own_sets={{pets: {{root: {own}}}}}"
    project.run(python, "-m", "snakemake", "--cores", "all", "reports/pets/table.csv", *config)
    assert project.table("reports/pets/table.csv").loc["source_only", "average"] > 90
    assert project.table().loc["source_only", ["mnist->digits", "digits->mnist"]].min() > 75


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    with pytest.raises(SafeshiftError, match=r"already has params\.yaml"):
        write_workflow(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
