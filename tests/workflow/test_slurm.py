"""Submitting to the real single-node Slurm that .ci/slurm starts."""

import os
import re
import shutil
import subprocess

import pytest

from support.objects import write_own_set
from support.project import TABLE, wait_for

pytestmark = pytest.mark.skipif(
    not os.environ.get("SAFESHIFT_TEST_SLURM"),
    reason="submits jobs: start a test cluster with .ci/slurm and set SAFESHIFT_TEST_SLURM=1",
)

ONE_SHORT_RUN_EACH = {"rows": ["source_only"], "seeds": [1]}


@pytest.fixture
def cluster(project):
    profile = project / "profiles/slurm/config.yaml"
    polling = "slurm-init-seconds-before-status-checks: 1\nseconds-between-status-checks: 1\n"
    profile.write_text(profile.read_text() + polling)
    project.configure(presets={"paper": {"resources": {"mem_mb": 3000, "minutes": 7}}})
    yield project
    for job in submitted(project):
        subprocess.run(["scancel", job["JobId"]], capture_output=True)


def submitted(project):
    lines = subprocess.check_output(["scontrol", "--oneliner", "show", "job"], text=True)
    jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines.splitlines()]
    return [job for job in jobs if job.get("WorkDir") == str(project.path)]


def test_dvc_submits_each_run_with_its_requests_and_nothing_small(cluster):
    cluster.configure(**ONE_SHORT_RUN_EACH)
    profile = cluster / "profiles/slurm/config.yaml"
    settings = profile.read_text().replace("# default-resources", "default-resources")
    settings = settings.replace("#   slurm_", "  slurm_").replace(
        "partition: gpu", "partition: other"
    )
    profile.write_text(settings + "set-resources:\n  train:\n    runtime: 9\n")
    shutil.rmtree(cluster / "data/cache/openi")
    cluster.commit()
    cluster.env["SNAKEMAKE_PROFILE"] = "profiles/slurm"
    cluster.run("dvc", "repro")
    preprocessing, *jobs = submitted(cluster)
    assert "rule_preprocess" in preprocessing["Comment"]
    assert "TresPerJob" not in preprocessing
    assert len(jobs) == 2
    for job in jobs:
        assert "rule_train" in job["Comment"]
        assert job["JobState"] == "COMPLETED"
        assert job["TresPerJob"].endswith("gpu:1")
        assert (job["MinMemoryNode"], job["TimeLimit"]) == ("3000M", "00:09:00")
        assert (job["Partition"], job["Account"], job["NumTasks"]) == ("other", "my_account", "1")
    for log in cluster.find("logs/train/**/seed1-*.log"):
        assert log.read_text().count(": 0/6 steps") == 1
    assert cluster.table().notna().all().all()


def test_an_own_set_trains_on_the_cluster(cluster, tmp_path):
    root = write_own_set(tmp_path / "pets", {"a": ["cat", "dog"], "b": ["cat"]})
    cluster.configure(own_sets={"pets": {"root": root}}, rows=["dann"])
    cluster.run("snakemake", "--profile", "profiles/slurm", "reports/pets/table.csv")
    assert ["rule_train" in job["Comment"] for job in submitted(cluster)] == [False, False, True]
    assert cluster.table("reports/pets/table.csv")["a->b"].notna().tolist() == [True]


# Logs each step, and waits after the third until the test opens the gate.
GATE = """
                with open(checkpoints.path.with_name("steps.log"), "a") as log:
                    print(steps.stop, file=log)
                while steps.stop == 3 and not Path("gate").exists():
                    time.sleep(0.1)
"""
COMMAND = "snakemake", "--profile", "profiles/slurm", TABLE


@pytest.fixture
def gated(cluster):
    line = "save_checkpoint(checkpoints.path, method, optimiser, curve, device)"
    cluster.edit("training/loop.py", f"{line}\n", line + GATE)
    cluster.configure(**ONE_SHORT_RUN_EACH, checkpoint_seconds=0)
    return cluster


def steps_taken(project):
    return ["".join(path.read_text().split()) for path in project.find("results/**/steps.log")]


def finish(project, controller):
    (project / "gate").touch()
    assert controller.wait(timeout=400) == 0, (project / "background.log").read_text()
    assert steps_taken(project) == ["123456"] * 2
    assert project.table().notna().all().all()


def test_a_restarted_controller_waits_for_the_runs_that_are_still_going(gated):
    with gated.background(*COMMAND):
        wait_for(lambda: steps_taken(gated) == ["123"] * 2)
    orphans = {job["JobId"] for job in submitted(gated)}
    with gated.background(*COMMAND) as controller:
        wait_for(lambda: len(submitted(gated)) == 4)
        waiting = [job for job in submitted(gated) if job["JobId"] not in orphans]
        assert {re.search(r"afterany:(\d+)", job["Dependency"])[1] for job in waiting} == orphans
        finish(gated, controller)


def test_a_timed_out_and_a_pre_empted_run_are_retried_from_their_checkpoints(gated):
    with gated.background(*COMMAND) as controller:
        wait_for(lambda: steps_taken(gated) == ["123"] * 2)
        first, second = (job["JobId"] for job in submitted(gated))
        subprocess.run(["scontrol", "update", f"JobId={first}", "EndTime=now+2"], check=True)
        subprocess.run(["scancel", second], check=True)  # what PreemptMode=CANCEL does
        wait_for(lambda: len(submitted(gated)) == 4)
        finish(gated, controller)
    assert [job["JobState"] for job in submitted(gated)][:2] == ["TIMEOUT", "CANCELLED"]
