"""A copy of the workflow with a tiny configuration, driven as a user drives it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import yaml

from safeshift.settings import merged
from safeshift.workflow.scaffold import write_workflow

ROOT = Path(__file__).parents[2]
TABLE = "reports/table3.csv"
SMALL = {"backbone": "small", "pretrained": False, "image_size": 16, "crop": 16}
SMALL |= {"bottleneck_width": 8, "hidden_width": 8}
FEW_STEPS = {"training": {"steps": 6, "batch_size": 8}, "resources": {"threads": 1}}
FEW_STEPS |= {"partial_training": {"steps": 6, "batch_size": 8, "snapshots": 2}}
FEW_STEPS |= {"partial_methods": {"bifine": {"steps": 6}}}
GROUPED = {"presets": {"paper": {"resources": {"runs_per_job": 99}}}}
TINY = {
    "preset": "paper",
    "hospitals": ["nih", "openi"],
    "rows": ["source_only", "dca"],
    "reports": ["table3.csv"],
    "evaluation": {"resamples": 50},
    "sensitivity_analysis": {"sweeps": {}},
    "presets": {"paper": {"model": SMALL, **FEW_STEPS}, "frozen": {"model": SMALL, **FEW_STEPS}},
}
RUNS = {"nih/source_only", "openi/source_only", "nih-openi/dca", "openi-nih/dca"}


class Outcome:
    def __init__(self, process):
        self.code = process.returncode
        self.text = process.stdout

    @property
    def trained(self):
        """Task and method of each run whose loop began, as its own progress lines tell."""
        return set(re.findall(r"\w+/([\w.-]+/\w+)/seed\d+-\w+: \d+/\d+ steps", self.text))

    @property
    def jobs(self):
        """How many jobs of each rule ran, or would run."""
        return Counter(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):$", self.text, re.M))


class Project:
    def __init__(self, path):
        self.path = path
        path_variable = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = os.environ | {"PYTHONPATH": str(path / "src"), "PATH": path_variable}
        self.env |= {"DVC_SITE_CACHE_DIR": str(path.with_name(f"{path.name}-dvc"))}
        for role in ("AUTHOR", "COMMITTER"):
            self.env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}

    @classmethod
    def create(cls, path, **settings):
        """With its own copy of the source, which a test may edit."""
        write_workflow(path)
        shutil.copytree(ROOT / "src", path / "src", ignore=shutil.ignore_patterns("__pycache__"))
        project = cls(path)
        project.configure(**merged(TINY, settings))
        return project

    def copy(self, path):
        shutil.copytree(self.path, path)
        return Project(path)

    def __truediv__(self, name):
        return self.path / name

    def configure(self, **settings):
        params = yaml.safe_load((self / "params.yaml").read_text())
        (self / "params.yaml").write_text(yaml.safe_dump(merged(params, settings), sort_keys=False))

    def edit(self, module, old, new):
        path = self / "src/safeshift" / module
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def run(self, *command, ok=True):
        process = subprocess.run(
            list(map(str, command)),
            cwd=self.path,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (process.returncode == 0) == ok, process.stdout
        return Outcome(process)

    def snakemake(self, *arguments, ok=True):
        return self.run("snakemake", "--cores", "2", *(arguments or [TABLE]), ok=ok)

    def due(self, *arguments):
        """The runs that a dry run would train."""
        text = self.snakemake("--dry-run", *(arguments or [TABLE])).text
        return set(re.findall(r"log: logs/train/\w+/\w+/([\w-]+/\w+)/seed", text))

    @contextmanager
    def background(self, *command):
        """Leaving the block kills the command and all its children with SIGKILL."""
        with open(self / "background.log", "w") as log:
            process = subprocess.Popen(
                command, cwd=self.path, env=self.env, stdout=log, stderr=log, start_new_session=True
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def find(self, pattern):
        return sorted(self.path.glob(pattern))

    def contents(self, *patterns):
        files = [path for pattern in patterns for path in self.find(pattern) if path.is_file()]
        assert files
        return {str(path.relative_to(self.path)): path.read_bytes() for path in files}

    def table(self, name=TABLE):
        return pd.read_csv(self / name, index_col=0)

    def commit(self):
        if not (self / ".git").exists():
            self.run("git", "init", "--quiet")
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--allow-empty", "--message", "results")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
