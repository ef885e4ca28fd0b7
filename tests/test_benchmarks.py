"""The benchmarks run. No test reads a time."""

import subprocess
import sys

import pandas as pd
import pytest

from benchmarks.compare import CASES

from support.project import ROOT


def test_the_comparison_writes_a_ratio_for_each_case(tmp_path):
    out = tmp_path / "benchmark.csv"
    command = [sys.executable, "-m", "benchmarks.compare", "--quick", "--repeats=1", f"--out={out}"]
    subprocess.run(command, cwd=ROOT, check=True)
    table = pd.read_csv(out)
    assert list(table.columns) == ["case", "baseline", "ours", "theirs", "speedup"]
    assert set(table["case"]) == set(CASES)
    assert table["speedup"].tolist() == pytest.approx(table["ours"] / table["theirs"], rel=0.01)
