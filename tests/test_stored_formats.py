"""What a release stored still opens. stored/write_format_1.py says how the files were made."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from safeshift import predict

from support.project import RUNS, TABLE, Project
from support.sites import write_sites

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("name", ["classes", "finding", "one_network"])
def test_a_model_of_format_1_answers_its_target_as_it_did(scratch, name):
    write_sites(scratch)
    folder = STORED / "model_format_1" / name
    expected = pd.read_csv(folder / "predictions.csv")
    pd.testing.assert_frame_equal(
        predict(folder, "target").drop(columns="review"), expected, rtol=1e-2, atol=1e-7
    )


def test_a_model_of_format_1_sees_a_class_that_its_target_lacked(scratch):
    write_sites(scratch)
    table = predict(STORED / "model_format_1" / "classes", "source/cross")
    np.testing.assert_allclose(
        table["probability_cross"], table["unadapted_probability_cross"], 1e-4
    )


def test_retuning_safe_changes_no_answer_of_a_stored_model(scratch, monkeypatch):
    write_sites(scratch)
    before = predict(STORED / "model_format_1" / "classes", "target")
    monkeypatch.setattr("safeshift.methods.safe.NEIGHBOURS", 3)
    monkeypatch.setattr("safeshift.methods.parts.neighbours.DISTRUSTED_BELOW", 0.1)
    pd.testing.assert_frame_equal(predict(STORED / "model_format_1" / "classes", "target"), before)


@pytest.fixture
def upgraded(tmp_path):
    """A study folder as that release left it, with its Snakefile, beside today's source."""
    project = Project.create(tmp_path / "study")
    shutil.unpack_archive(STORED / "study_format_1.zip", project.path)
    return project


def test_runs_of_format_1_are_found_again_and_never_pruned_unasked(upgraded):
    table, runs = upgraded.contents(TABLE), upgraded.contents("results/paper/**/*")
    assert upgraded.snakemake().trained == set()
    assert upgraded.contents(TABLE) == table
    assert len(upgraded.find("results/paper/*/*-*/dca/*/snapshots/*")) == 4

    told = upgraded.run("safeshift", "prune", "paper", "--remove").text
    assert "4 runs of an earlier format are spared" in told
    assert runs.items() <= upgraded.contents("results/paper/**/*").items()
    upgraded.run("safeshift", "prune", "paper", "--remove", "--earlier-formats")
    assert not any((upgraded / name).exists() for name in runs)
    assert "Nothing to be done" in upgraded.snakemake().text


def test_a_run_of_format_1_is_not_reused_after_its_code_or_its_pixels_changed(upgraded):
    upgraded.edit("methods/dca.py", "confidence > tau", "confidence < tau")
    (shard,) = upgraded.find("data/cache/nih/pixels-*/*.npy")
    np.save(shard, 255 - np.load(shard))  # as if that release had decoded them in another way
    upgraded.snakemake("inputs")
    assert upgraded.due() == RUNS - {"openi/source_only"}
