"""`safeshift verify` and `safeshift prune`."""

import json
import re

import pytest

from support.project import RUNS, TABLE


def test_verify_finds_a_run_repeatable_and_says_how_another_differs(project):
    assert "the same bytes" in project.run("safeshift", "verify", "--sample", "1").text

    project.edit("methods/parts/schedules.py", "** -0.75", "** -0.25")
    (path,) = project.find("results/paper/*/nih-openi/dca/*/run.json")
    record = json.loads(path.read_text())
    record["versions"]["torch"] = "1.0"
    record["hardware"]["device"] = "another machine"
    path.write_text(json.dumps(record))
    told = project.run("safeshift", "verify", "--keep", "--match", "nih-openi/dca", ok=False).text
    gaps = re.search(r"DIFFERENT: weights by up to (\S+); logits by up to (\S+)\. ", told)
    assert all(float(gap) > 0 for gap in gaps.groups())
    for cause in (
        "code: safeshift/methods/parts/schedules.py",
        "torch 1.0 ->",
        "another machine ->",
    ):
        assert cause in told
    assert "Kept 0 of 1" in told
    assert project.due() == RUNS


def test_runs_can_be_kept_after_a_harmless_change_to_shared_code(project):
    before = project.contents(TABLE)
    project.edit("training/loop.py", "saved_at", "last_saved")
    planned = project.snakemake("--dry-run", TABLE)
    assert planned.jobs["train"] == len(RUNS)
    assert "Changed code: safeshift/training/loop.py" in planned.text

    kept = project.run("safeshift", "verify", "--keep", "--sample", "1")
    assert {name.split("/")[1] for name in kept.trained} == {"source_only", "dca"}
    assert "Kept 4 of 4" in kept.text
    assert project.snakemake().jobs == {"evaluate": 2, "report_table3": 1}
    assert project.contents(TABLE) == before


@pytest.mark.parametrize("pattern", ["snapshots/*", "predictions/*-unadapted.csv"])
def test_nothing_is_kept_that_did_not_repeat(project, pattern):
    row = "safe" if "unadapted" in pattern else "dca"
    project.configure(rows=[row], methods={"dca": {"snapshots": 1}})
    project.snakemake()
    project.edit("training/loop.py", "saved_at", "last_saved")
    (path,) = project.find(f"results/paper/*/nih-openi/{row}/*/{pattern}")
    path.write_bytes(path.read_bytes()[:-2] + b"1\n")
    told = project.run(
        "safeshift", "verify", "--keep", "--match", f"nih-openi/{row}", ok=False
    ).text
    assert f"Files: {path.parent.name}/{path.name}." in told
    assert "Kept 0 of 1" in told


def test_prune_spares_the_runs_that_an_experiment_asks_for(project):
    impossible = "sensitivity_analysis: {sweeps: {dca: {threshold: [7]}}}"
    (project / "experiments/mine.yaml").write_text(
        f"methods: {{dca: {{threshold: 0.9}}}}\n{impossible}"
    )
    project.configure(methods={"dca": {"threshold": 0.5}})
    assert "0 outdated runs" in project.run("safeshift", "prune", "paper").text
    project.edit("methods/dca.py", "confidence", "certainty")
    assert "2 outdated runs" in project.run("safeshift", "prune", "paper").text


def test_prune_lists_then_removes_only_outdated_runs_of_the_named_preset(project):
    frozen = "--config", "preset=frozen", "rows=dca"
    project.snakemake(TABLE, *frozen)
    everything = project.contents("results/paper/**/*", "results/frozen/**/*")
    project.configure(seeds=[7], rows=["source_only"], preset="demo")
    assert "0 outdated runs" in project.run("safeshift", "prune", "paper", "--remove").text

    project.configure(methods={"dca": {"threshold": 0.5}})
    listed = project.run("safeshift", "prune", "paper").text
    assert "2 outdated runs of paper" in listed
    assert "settings: threshold 0.9 -> 0.5" in listed
    assert project.contents("results/paper/**/*", "results/frozen/**/*") == everything

    project.run("safeshift", "prune", "paper", "--remove")
    left = {
        name: value for name, value in everything.items() if not re.match(".*paper.*/dca/", name)
    }
    assert project.contents("results/paper/**/*", "results/frozen/**/*") == left
