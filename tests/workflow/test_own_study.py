"""A researcher's own study, from params.yaml alone."""

import json

import pandas as pd
import pytest

from support.objects import picture, write_own_set
from support.paper import compiled
from support.project import GROUPED, Project

PETS = {"Lab A": ["cat", "dog", "hen"], "b": ["Cat", "Dog", "Hen"], "c": ["cat", "dog"]}
ROWS = ["source_only", "dann", "adabn"]


@pytest.fixture
def pets(tmp_path):
    own_sets = {"pets": {"root": write_own_set(tmp_path / "pets", PETS)}}
    return Project.create(tmp_path / "project", own_sets=own_sets, rows=ROWS, **GROUPED)


@pytest.fixture
def eyes(tmp_path):
    """Two clinics' colour images, and a finding that no X-ray has."""
    hospitals = {}
    for name in ("north", "south"):
        table = pd.DataFrame({"path": [f"{n}.jpg" for n in range(60)], "Glaucoma": [0, 0, 1] * 20})
        for path, label in table.to_numpy():
            picture(tmp_path / name / path, label)
        table.to_csv(tmp_path / name / "labels.csv", index=False)
        hospitals[name] = {"table": str(tmp_path / name / "labels.csv"), "colour": True}
    own_sets = {"eyes": {"hospitals": list(hospitals), "findings": ["glaucoma"]}}
    given = {"own_hospitals": hospitals, "own_sets": own_sets, "rows": ROWS}
    return Project.create(tmp_path / "project", **given, **GROUPED)


def scores_in(project, pattern):
    return [json.loads(path.read_text()) for path in project.find(f"results/{pattern}/*/scores/*")]


def test_class_folders_give_every_table_and_they_go_into_a_paper(pets, tmp_path):
    pets.configure(seeds=[0, 1], printed_names={"dann": "Ours", "lab_a": "A"})
    pets.snakemake("reports/pets/index.html")
    table = pets.table("reports/pets/table.csv")
    assert list(table.index) == ROWS
    assert set(table) == {"lab_a->b", "lab_a->c", "b->lab_a", "b->c", "average"}
    scores = scores_in(pets, "paper/closed/pets.lab_a-pets.c/dann")
    assert [score["images"] for score in scores] == [24, 24]
    mean = sum(50 * score["accuracy"] for score in scores)
    assert table.loc["dann", "lab_a->c"] == pytest.approx(mean, abs=1e-3)

    intervals = pets.table("reports/pets/intervals.csv")
    assert (
        intervals["accuracy"].between(intervals["accuracy_low"], intervals["accuracy_high"]).all()
    )
    harm = pets.table("reports/pets/negative_transfer.csv")
    assert harm[["helps", "no_clear_difference", "harms"]].sum(axis=1).tolist() == [4, 4]
    selection = pets.table("reports/pets/selection.csv")
    assert selection["last"].tolist() == pytest.approx(table["average"].tolist(), abs=2e-3)
    assert (selection["oracle"] >= selection["last"]).all()

    caption = (pets / "reports/pets/table.md").read_text()
    assert "c lacks hen, so it is only a target" in caption
    assert "Departures" not in caption and "NOT" not in caption
    paper = compiled(
        pets.find("reports/pets/*.tex") + pets.find("reports/pets/*.pdf"), tmp_path / "p"
    )
    assert "Ours" in paper and "A\N{RIGHTWARDS ARROW}C" in paper
    assert "0 outdated runs" in pets.run("safeshift", "prune", "paper").text


def test_an_own_set_that_is_not_here_holds_up_no_other(pets, tmp_path):
    own_sets = {"remote": {"root": str(tmp_path / "unmounted")}, "pets": {"root": "../pets"}}
    pets.configure(own_sets=None)  # so that the absent one comes first
    pets.configure(own_sets=own_sets, rows=["source_only"], object_tasks=["b->c"])
    assert "Left out: own_sets.remote" in pets.snakemake("inputs", "reports/pets/table.csv").text
    pets.configure(partial_methods={"source_only": {"momentum": 0.5}})
    assert "1 outdated run" in pets.run("safeshift", "prune", "paper").text


def test_own_findings_get_a_table_a_search_and_a_sweep(eyes):
    sweeps = {"dann": {"lr": [0.001, 0.1]}}
    eyes.configure(tuning={"study": "eyes", "validator": "infomax", "row": ["dann", "adabn"]})
    eyes.configure(sensitivity_analysis={"sweeps": sweeps})
    reports = ["table.csv", "selection.csv", "sensitivity.csv", "sensitivity_curves.pdf"]
    grid = "tuning={grid: {lr: [0.001, 0.1]}}"  # in place of the file's, which dann could not take
    eyes.snakemake("tune", *(f"reports/eyes/{name}" for name in reports), "--config", grid)
    assert list(eyes.table("reports/eyes/table.csv")) == ["north->south", "south->north", "average"]
    assert eyes.table("reports/eyes/selection.csv")["oracle"].notna().tolist() == [True] * 3

    tuned, scores = eyes.table("reports/eyes/tuned.csv"), scores_in(eyes, "*/*/north-south/adabn")
    scores = [score for score in scores if score["run"]["spec"]["training"]["lr"] in (0.001, 0.1)]
    best = max(scores, key=lambda score: score["snapshots"][-1]["validators"]["infomax"])
    assert tuned.loc["adabn", "north->south"] == pytest.approx(100 * best["auroc"], abs=1e-3)
    assert (tuned["oracle"] >= tuned["average"]).all()
    swept = eyes.table("reports/eyes/sensitivity.csv").loc["dann"]
    assert swept["value"].tolist() == [0.001, 0.1]
    assert swept["auroc"].max() <= tuned.loc["dann", "oracle"] + 1e-3


def test_dvc_tracks_an_own_set_and_a_colleague_needs_none_of_its_images(pets, tmp_path):
    pets.configure(reports=["pets/table.csv"], rows=["source_only", "dann"])
    pets.commit()
    pets.run("dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
    pets.run("dvc", "repro")
    pets.commit()
    pets.configure(partial_methods={"dann": {"momentum": 0.5}}, object_tasks=["lab_a->c"])
    assert pets.run("dvc", "repro").trained == {"pets.lab_a-pets.c/dann"}
    assert "paper.pets_closed.dann.accuracy" in pets.run("dvc", "metrics", "diff").text
    assert not pets.find("artifacts/**/*.npy") + pets.find("artifacts/**/*.safetensors")

    pets.commit()
    pets.run("dvc", "push")
    pets.run("git", "clone", "--quiet", ".", tmp_path / "colleague")
    (tmp_path / "pets").rename(tmp_path / "gone")
    colleague = Project(tmp_path / "colleague")
    colleague.run("dvc", "pull")
    assert colleague.run("dvc", "repro").trained == set()
    assert colleague.contents("reports/pets/*") == pets.contents("reports/pets/*")
