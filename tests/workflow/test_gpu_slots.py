"""Jobs on a machine with several GPUs. The devices are only names here."""

import subprocess
import sys

import pytest

from safeshift.workflow.gpu_slots import visible_gpus

from support.project import TABLE, wait_for

HOLDER = """
import os, sys, pathlib
from safeshift.workflow.gpu_slots import claim_gpu
slot = claim_gpu(2)
pathlib.Path(f"holding-{os.getpid()}-{os.environ['CUDA_VISIBLE_DEVICES']}").touch()
sys.stdin.read()
"""

# Notes each training job's device while it holds it, and lingers so that jobs would overlap.
WITNESS = """
    import time
    with open("devices.log", "a") as log:
        print("+", os.environ["CUDA_VISIBLE_DEVICES"], file=log, flush=True)
        time.sleep(3)
        print("-", os.environ["CUDA_VISIBLE_DEVICES"], file=log, flush=True)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(threads)
"""


@pytest.fixture
def two_gpus(scratch, monkeypatch):
    monkeypatch.delenv("SAFESHIFT_DEVICE")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setenv("TMPDIR", str(scratch))


def test_the_workflow_spreads_runs_and_keeps_to_the_slots(two_gpus, project):
    project.edit("training/device.py", "\n    torch.set_num_threads(threads)\n", WITNESS)
    project.configure(presets={"paper": {"resources": {"gpu_slots": 1}}})
    project.run("snakemake", "--cores", "4", TABLE)
    events = [line.split() for line in (project / "devices.log").read_text().splitlines()]
    assert len(events) == 8
    assert {device for _, device in events} == {"3", "5"}
    for device in "35":
        signs = "".join(sign for sign, name in events if name == device)
        assert signs == "+-" * (len(signs) // 2)


def test_slots_fill_evenly_and_a_killed_job_frees_its_own(two_gpus, scratch):
    def holders():
        return dict(path.name.split("-")[1:] for path in scratch.glob("holding-*"))

    jobs = []
    try:
        for count in range(1, 6):
            jobs.append(subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE))
            wait_for(lambda count=count: len(holders()) == min(count, 4))
        assert [holders()[str(job.pid)] for job in jobs[:4]] == ["3", "5", "3", "5"]
        jobs[1].kill()
        assert wait_for(lambda: holders().get(str(jobs[4].pid))) == "5"
    finally:
        for job in jobs:
            job.kill()
            job.communicate()


@pytest.mark.parametrize(
    ("allowed", "seen"), [("", []), ("-1", []), ("GPU-ab, 2", ["GPU-ab", "2"])]
)
def test_a_schedulers_choice_of_devices_is_respected(two_gpus, monkeypatch, allowed, seen):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert visible_gpus() == seen
