"""What a release stored still opens. stored/write_format_1.py says how the files were made."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from safeshift import predict
from safeshift.data.cohort import Labels
from safeshift.evaluation.class_scores import ClassScorer
from safeshift.run_folder import RunFolder
from safeshift.specs import RunSpec
from safeshift.training.feed import Feed
from safeshift.training.network import load_method

from support.shift import CPU
from support.sites import write_sites

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("name", ["classes", "finding"])
def test_a_model_of_format_1_answers_its_target_as_it_did(scratch, name):
    write_sites(scratch)
    folder = STORED / "model_format_1" / name
    expected = pd.read_csv(folder / "predictions.csv")
    pd.testing.assert_frame_equal(predict(folder, "target"), expected, rtol=1e-2, atol=1e-7)


def test_a_model_of_format_1_sees_a_class_that_its_target_lacked(scratch):
    write_sites(scratch)
    table = predict(STORED / "model_format_1" / "classes", "source/cross")
    np.testing.assert_allclose(
        table["probability_cross"], table["unadapted_probability_cross"], 1e-4
    )


def test_a_run_of_format_1_opens_and_is_scored(scratch):
    shutil.copytree(STORED / "run_format_1", scratch, dirs_exist_ok=True)
    run = RunFolder(Path("run"))
    spec = RunSpec.from_json(run.read_record()["spec"])
    score = ClassScorer(spec.target, Labels("target", "9c5b603041c455c8")).score(run)
    assert (score["images"], score["snapshots"][0]["accuracy"]) == (45, score["accuracy"])
    method = load_method(spec, Feed(np.zeros((1, 32), "f"), spec.model, CPU), run.weights)
    assert method.head.weight.shape == (1, 16)
