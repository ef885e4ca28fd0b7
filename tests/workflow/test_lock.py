"""A release that changes no number finds its runs again, and any other edit does not."""

import json

import pandas as pd
import pytest

from safeshift.lock import locked
from safeshift.registry import built_in
from safeshift.workflow import reference
from safeshift.workflow.lock import current_code

from support.project import RUNS
from support.shift import CPU

DCA_RUNS = {"nih-openi/dca", "openi-nih/dca"}


def test_the_lock_is_that_of_the_code():
    """A method that it does not know yet is no fault."""
    now, stale = current_code(), "run `safeshift lock`, and commit lock.json with the code"
    for part in ("code", "traits"):
        assert {name: now[part].get(name) for name in locked()[part]} == locked()[part], stale


@pytest.mark.parametrize("method", built_in())
def test_the_reference_runs_exercise_every_term(method, scratch):
    runs = list(reference.runs_of(method, CPU))
    terms = pd.concat([pd.read_csv(run.curve) for run in runs]).abs().max()
    assert (terms > 0).all()
    if method == "safe":
        adapted, unadapted = sorted(runs[-1].path.glob("predictions/target*"))
        assert adapted.read_bytes() != unadapted.read_bytes()


def test_renewing_the_lock_keeps_the_runs_whose_numbers_are_the_same(project):
    source = (project / "src/safeshift/methods/st.py").read_text().replace("class ST", "class Mine")
    project.commit()
    project.edit("training/loop.py", "saved_at", "last_saved")
    assert project.due() == RUNS
    assert "New versions: none." in project.run("safeshift", "lock").text
    assert project.due() == set()

    project.edit("methods/dca.py", "confidence > tau", "confidence < tau")
    (project / "src/safeshift/methods/mine.py").write_text(source)
    assert project.snakemake().trained == DCA_RUNS
    told = project.run("safeshift", "lock", "--changed", "source_only").text
    assert "New versions: dca, mine, shared code, source_only." in told
    assert project.due() == RUNS - DCA_RUNS  # those made before the renewal still count
    assert "mine" in json.loads((project / "src/safeshift/lock.json").read_text())["traits"]


def test_a_decoder_outdates_runs_only_if_it_gives_other_pixels(project):
    project.edit("data/images.py", "pixels", "smaller")
    again = project.snakemake()
    assert (again.jobs["preprocess"], again.trained) == (2, set())
    project.edit("data/images.py", "smaller.reshape(", "(smaller // 2).reshape(")
    project.snakemake("inputs")
    assert project.due() == RUNS
