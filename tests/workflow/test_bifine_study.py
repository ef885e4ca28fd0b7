"""The BiFine study's reports, on generated sets in their own layouts."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from safeshift.workflow.catalog import BIFINE

from support.browser import look_at
from support.objects import write_class_folders, write_imageclef_lists
from support.project import GROUPED, Project

ROWS = ["source_only", "bifine", "safe_unadapted", "safe"]
TABLE = "reports/bifine/table3.csv"


@pytest.fixture
def objects(tmp_path):
    """It has no X-rays."""
    write_class_folders(tmp_path / "raw/office31", "office31", "{domain}/images/{label}")
    settings = {"rows": ["source_only", "bifine", "safe"], "data_root": str(tmp_path / "raw")}
    return Project.create(tmp_path / "project", **settings, **GROUPED)


@pytest.mark.timeout(1200)
def test_bifine_builds_what_the_listed_sets_allow(objects, tmp_path):
    write_imageclef_lists(tmp_path / "raw/imageclef")
    write_class_folders(tmp_path / "raw/office_caltech", "office_caltech")
    tasks = ["amazon->webcam", "dslr->webcam", "caltech->amazon", "imagenet->pascal"]
    objects.configure(object_sets=["office31", "office_caltech", "imageclef"], object_tasks=tasks)
    objects.snakemake("bifine")

    table = objects.table(TABLE)
    assert (list(table.index), list(table.columns)) == (ROWS, [*tasks[:2], "average"])
    assert table.loc["safe", "average"] > 50  # a class is a colour; chance is 3%
    both = objects.table("reports/bifine/table1.csv")
    assert both["setting"].tolist() == ["closed-set"] * 4 + ["partial"] * 4
    ablation = objects.table("reports/bifine/table4.csv")
    assert list(ablation.index) == ["bifine_neither", "bifine_spw", "bifine_csd", "bifine"]
    assert ablation.loc["bifine"].equals(objects.table("reports/bifine/table2.csv").loc["bifine"])

    selection = objects.table("reports/bifine/selection.csv").loc["office31"].set_index("method")
    assert selection["last"].tolist() == pytest.approx(table["average"][:2].tolist(), abs=2e-3)
    assert (selection["oracle"] >= selection.max(axis=1)).all()
    published = objects.table("reports/bifine/published.csv").loc[3].set_index(["task", "method"])
    ours, printed = published.loc[("amazon->webcam", "bifine"), ["ours", "published"]]
    assert (ours, printed) == (table.loc["bifine", "amazon->webcam"], 97.22)
    assert pd.isna(published.loc[("amazon->webcam", "darl"), "ours"])
    assert "average" not in published.index  # two tasks of six are not the paper's average

    figures = objects.find("reports/bifine/*.png")
    assert [path.stem for path in figures] == [
        "class_weights",
        "critical_difference",
        "figure3",
        "figure4",
    ]
    assert all(np.asarray(Image.open(path).convert("L")).std() > 10 for path in figures)
    sections = "[...document.querySelectorAll('section')].map(section => section.id)"
    expected = [r.name.replace("/", "-") for r in BIFINE if r.object_set != "office_home"]
    assert look_at(objects / "reports/index.html", sections, tmp_path) == expected


def test_plan_counts_what_is_left_and_upkeep_knows_object_runs(objects):
    objects.configure(object_tasks=["dslr->webcam"], reports=["bifine/table3.csv"])
    assert "Runs: 3 left of 3" in objects.run("safeshift", "plan").text
    objects.snakemake("all")
    metrics = json.loads((objects / "reports/metrics.json").read_text())["paper"][
        "office31_partial"
    ]
    expected = objects.table(TABLE).loc["bifine", "average"]
    assert metrics["bifine"]["accuracy"] == pytest.approx(expected, abs=0.01)
    assert "the same bytes" in objects.run("safeshift", "verify", "--match", "bifine").text

    objects.configure(partial_methods={"bifine": {"entropy_weight": 0.3}})
    planned = objects.run(
        "safeshift",
        "plan",
        "--config",
        "presets={paper: {partial_methods: {bifine: {steps: 1000000}}}}",
    ).text
    assert "Runs: 1 left of 3" in planned
    assert float(re.search(r"about ([\d.]+) hours", planned)[1]) > 0
    assert "entropy_weight 0.2 -> 0.3" in objects.run("safeshift", "prune", "paper").text


def test_tune_lets_each_validator_choose_from_the_grid(objects):
    objects.configure(object_tasks=["dslr->webcam"], closed_set=True)
    objects.snakemake("tune")
    table = objects.table("reports/bifine/tuning.csv").set_index("rule")
    assert list(table.index) == [
        "iwcv",
        "dev",
        "entropy",
        "infomax",
        "bnm",
        "snd",
        "class_ami",
        "oracle",
    ]
    scores = [
        json.loads(path.read_text()) for path in objects.find("results/paper/closed/*/*/*/scores/*")
    ]
    assert (len(scores), scores[0]["images"]) == (4, 93)
    best = max(scores, key=lambda score: score["snapshots"][-1]["validators"]["iwcv"])["run"][
        "spec"
    ]
    chosen = f"lr={best['training']['lr']} separation_weight={best['options']['separation_weight']}"
    assert table.loc["iwcv", "settings"] == chosen


def test_safety_puts_each_method_beside_its_baseline_on_every_kind_of_task(objects, raw):
    for name in ("nih", "openi"):
        shutil.copytree(raw / name, objects.path.with_name("raw") / name)
    objects.configure(object_sets=["office31"], object_tasks=["dslr->webcam", "digits->mnist"])
    objects.configure(findings=["edema"], rows=["safe"], demo_domains=["digits", "mnist"])
    objects.configure(presets={"demo": {"partial_training": {"steps": 6, "snapshots": 0}}})
    objects.snakemake("safety")
    tasks = objects.table("reports/safety_tasks.csv")
    assert tasks.index.value_counts().to_dict() == {"office31": 9, "digits10": 9, "findings": 2}
    assert set(tasks["baseline"]) == {"safe_unadapted"}
    later = tasks.query("problem == 'later_images'").loc["office31"]
    assert later["images"] == 3 * (31 - 10)
    by_protocol = objects.table("reports/safety.csv").set_index("protocol")
    assert by_protocol.loc["later_images", "tasks"] == 2
    summary = by_protocol.loc["all"]
    assert summary["ece"] == pytest.approx(tasks["ece"].mean(), abs=0.001)
    assert (summary["tasks"], summary["harmed"]) == (20, (tasks["difference"] < -1).sum())
    assert summary["mean_gain"] == pytest.approx(tasks["difference"].mean(), abs=0.001)
    sets = objects.table("reports/safety_sets.csv")
    assert sets.loc["office31"].set_index("protocol").loc["later_images", "score"] == later["score"]
    gap = (tasks.loc["findings", "sensitivity"] - 80).abs().mean()
    assert sets.loc["nih and openi", "sensitivity_gap"] == pytest.approx(
        gap, abs=0.001, nan_ok=True
    )


def test_the_ablation_of_safe_runs_on_several_views_and_on_disturbed_copies(objects, raw):
    for name in ("nih", "openi"):
        shutil.copytree(raw / name, objects.path.with_name("raw") / name)
    model = {"backbone": "test_vit", "beside": ["test_resnet"], "views": True, "frozen": True}
    model |= {"pretrained": False, "image_size": 32, "crop": 32}
    objects.configure(preset="frozen", presets={"frozen": {"model": model}}, findings=["edema"])
    objects.configure(object_sets=["office31"], object_tasks=["dslr->webcam"])
    objects.snakemake("reports/safe_ablation.csv")
    table = objects.table("reports/safe_ablation.csv").loc["office31"]
    closed = table.query("protocol == 'closed'").set_index("method")
    assert closed.loc["without_bias", "unadapted"] == closed.loc["safe", "unadapted"]
    # A class is a colour, which the copies change, so they must be left out. Chance is 3%.
    assert closed.loc["safe", "unadapted"] == closed.loc["without_copies", "unadapted"] > 50
    (record,) = objects.find("results/frozen/closed/*/safe/*/run.json")[:1]
    assert json.loads(record.read_text())["spec"]["disturbed"] == 4


def test_few_labels_draws_accuracy_against_chosen_and_random_labels(objects):
    objects.configure(object_sets=["office31"], object_tasks=["dslr->webcam"])
    objects.snakemake("few_labels")
    table = objects.table("reports/few_labels.csv")
    assert table["labels"].tolist() == [0, 10, 20, 25, 40, 50]
    assert table["chosen"].iloc[0] == table["random"].iloc[0]
    # With three images to a class, neighbours mislead, and the labels must not spread that.
    assert table[["chosen", "random"]].min(axis=None) > table["chosen"].iloc[0] - 10 > 50
    assert Image.open(objects / "reports/few_labels_curves.png").width > 500
