"""A job trains several runs, and each is still stored, resumed and skipped on its own."""

import re
import shutil

from support.project import GROUPED, RUNS, TABLE, wait_for

RESULTS = "results/paper/**/[!.]*"


def test_a_run_has_the_same_bytes_in_a_group_as_alone(project, tmp_path):
    project.configure(rows=["source_only", "mcd", "dca"], seeds=[0, 1])
    grouped = project.copy(tmp_path / "grouped")
    assert project.snakemake().jobs["train"] == 8
    shutil.rmtree(grouped / "results")
    grouped.configure(**GROUPED)
    assert grouped.snakemake().jobs["train"] == 2
    assert grouped.contents(RESULTS, TABLE) == project.contents(RESULTS, TABLE)


def test_a_killed_group_skips_its_finished_runs_and_resumes_the_next(project):
    rows = {"rows": ["st", "dann", "dca"], "methods": {"dann": {"steps": 300}}}
    project.configure(**rows, **GROUPED, checkpoint_seconds=0)
    with project.background("snakemake", "--cores", "1", TABLE):
        wait_for(lambda: project.find("results/paper/*/*/dann/*/checkpoint.safetensors"))
    (finished,) = project.find("results/paper/*/*/st/*/run.json")
    resumed = project.snakemake()
    assert f"{finished.parts[-4]}/st" not in resumed.trained
    assert (len(resumed.trained), resumed.text.count("resuming at step")) == (3, 1)


def test_a_diverged_run_is_named_and_the_rest_of_its_group_finish(project):
    project.configure(rows=["st", "dann"], methods={"st": {"lr": 1e30}}, **GROUPED)
    summary = project.snakemake(ok=False).text.partition("These jobs failed")[2]
    assert len(project.find("results/paper/*/*/dann/*/run.json")) == 2
    assert re.search(r"nih-openi/st/seed0-\w+: Training diverged.*\n +log: ", summary)
    assert project.find("reports/table3.*") == []


def test_one_run_of_a_group_can_be_started_by_hand(project):
    project.configure(seeds=[1], **GROUPED)
    assert project.snakemake("--dry-run", TABLE).jobs["train"] == 2
    requests = project.find("results/jobs/train/paper/atelectasis/nih-openi/dca/seed1-*.json")
    assert project.run("safeshift", "step", "train", *requests).trained == {"nih-openi/dca"}
    assert project.snakemake().trained == RUNS - {"nih-openi/dca"}


def test_a_run_that_two_reports_ask_for_other_targets_trains_once(project):
    project.configure(
        hospitals=["nih", "openi", "mimic"], rows=["source_only"], seeds=[1], **GROUPED
    )
    built = project.snakemake("reports/reliability.png", TABLE)
    assert built.text.count("/source_only/seed1") >= 3
    assert len(re.findall(r": 0/6 steps", built.text)) == 3
    assert project.table().notna().all().all()


def test_no_request_to_train_names_a_label_of_its_target(finished):
    requests = finished.find("results/jobs/train/*/*/nih-openi/**/*.json")
    labels = [path.name.partition(".")[0] for path in finished.find("data/cache/*/cohorts/*.txt")]
    named = {key for key in labels for request in requests if key in request.read_text()}
    assert [len(finished.find(f"data/cache/nih/cohorts/{key}.*")) for key in named] == [1]
