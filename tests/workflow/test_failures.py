"""Kills, failed runs and bad input."""

import re
import shutil

import pandas as pd

from support.layouts import write_own
from support.project import TABLE, wait_for

LONG = {
    "checkpoint_seconds": 0,
    "methods": {"source_only": {"steps": 400}},
    "rows": ["source_only"],
}


def test_a_killed_workflow_goes_on_to_the_same_bytes(project, tmp_path):
    project.configure(**LONG)
    undisturbed = project.copy(tmp_path / "undisturbed")
    with project.background("snakemake", "--cores", "2", TABLE):
        wait_for(lambda: project.find("results/paper/**/checkpoint.safetensors"))
    assert not (project / TABLE).exists()

    resumed = project.snakemake()
    assert 0 < int(re.search(r"resuming at step (\d+)", resumed.text)[1]) < 400
    undisturbed.snakemake()
    products = "reports/*", "results/paper/**/weights.safetensors", "results/paper/**/[!.]*.csv"
    assert project.contents(*products) == undisturbed.contents(*products)


def test_a_second_workflow_in_the_folder_is_refused(project):
    project.configure(methods={"dca": {"steps": 1_000_000}})
    with project.background("snakemake", "--cores", "1", TABLE):
        wait_for(lambda: "Execute" in (project / "background.log").read_text())
        assert "Another workflow is running" in project.snakemake(ok=False).text


def test_a_diverged_run_is_named_and_hidden_by_no_table(project):
    project.configure(rows=["source_only", "st", "dca"], methods={"dca": {"lr": 1e30}})
    failed = project.snakemake(ok=False)
    assert len(project.find("results/paper/atelectasis/*/st/*/run.json")) == 2
    assert project.find("reports/table3.*") == []
    summary = failed.text.partition("These jobs failed")[2]
    assert re.search(
        r"train paper/atelectasis/nih-openi/dca/seed0-\w+: .*diverged at step", summary
    )
    logs = re.findall(r"log: (\S+)", summary)
    assert len(logs) == 2
    assert "diverged" in (project / logs[0]).read_text()


def test_a_missing_data_set_is_reported_before_anything_runs(project, raw):
    shutil.copytree(raw / "nih", project / "some/nih")
    shutil.copytree(raw / "openi", project / "some/openi")
    config = "data_root=some", "hospitals=[chexpert,nih,openi]"
    refused = project.snakemake(TABLE, "--config", *config, ok=False)
    for fact in ("some/chexpert", "stanford", "'hospitals=[nih,openi]'"):
        assert fact in refused.text
    assert "Traceback" not in refused.text
    assert "Execute" not in refused.text
    assert (project / TABLE).exists()


def test_a_misspelt_key_is_refused_by_name(project):
    refused = project.snakemake(TABLE, "--config", "hospitls=[nih,openi]", ok=False)
    assert "hospitls: there is no such setting" in refused.text
    assert "Traceback" not in refused.text


def test_a_broken_image_stops_the_study_before_any_training(project, raw):
    shutil.copytree(raw, project / "raw")
    picture = project.find("raw/nih/images/*.png")[3]
    picture.write_bytes(picture.read_bytes()[:200])
    refused = project.snakemake(TABLE, "--config", "data_root=raw", "seeds=[1]", ok=False)
    assert picture.name in refused.text
    assert refused.trained == set()


def test_an_unlabelled_hospital_is_adapted_to_and_has_no_score(project):
    write_own(project / "clinic")
    listing = pd.read_csv(project / "clinic/table.csv")
    listing[["path"]].to_csv(project / "clinic/table.csv", index=False)
    project.configure(own_hospitals={"clinic": {"table": "clinic/table.csv"}})
    built = project.snakemake(TABLE, "--config", "hospitals=[nih,clinic]", "rows=dca")
    assert built.trained == {"nih-clinic/dca"}
    (predictions,) = project.find("results/paper/*/nih-clinic/dca/*/predictions/clinic-*")
    assert len(pd.read_csv(predictions)) == len(listing)
    assert project.table().isna().all().all()
    caption = (project / "reports/table3.md").read_text()
    assert "clinic has no labels for atelectasis" in caption

    listing[["path", "edema"]].to_csv(project / "clinic/table.csv", index=False)
    config = "--config", "hospitals=[nih,clinic]", "rows=dca", "seeds=1"
    assert project.snakemake(TABLE, *config).trained == set()


def test_a_job_refuses_code_that_changed_while_it_was_queued(project):
    project.snakemake("--dry-run", TABLE, "--config", "seeds=[5]")
    request = project.find("results/jobs/train/*/*/nih-openi/dca/seed5-*.json")[0]
    project.edit("methods/dca.py", "confidence > tau", "confidence < tau")
    assert "code changed" in project.run("safeshift", "step", "train", request, ok=False).text
    assert project.find("results/paper/**/seed5-*/run.json") == []

    request = project.find("results/jobs/evaluate/**/*.json")[0]
    project.edit("evaluation/metrics.py", "BINS = 10", "BINS = 20")
    assert "code changed" in project.run("safeshift", "step", "evaluate", request, ok=False).text
