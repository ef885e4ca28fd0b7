"""A finished run is never trained twice, and a stale one is never reported."""

import json
import os
import re
import shutil

import pandas as pd
from PIL import Image

from support.project import RUNS, TABLE

DCA_RUNS = {"nih-openi/dca", "openi-nih/dca"}


def test_a_folder_without_git_builds_the_table(finished):
    assert not (finished / ".git").exists()
    table = finished.table()
    assert table.index.name == "method"
    assert list(table.index) == ["source_only", "dca"]
    assert list(table.columns) == ["nih->openi", "openi->nih", "average"]
    assert (table["average"] - table.iloc[:, :2].mean(axis=1)).abs().max() < 0.002
    caption = (finished / "reports/table3.md").read_text()
    for fact in (
        "NOT the paper's",
        "Backbone: small",
        "Seeds: 0",
        "the last",
        "6 steps, not 10,000",
    ):
        assert fact in caption


def test_a_run_records_how_it_was_made(finished):
    (folder,) = finished.find("results/paper/atelectasis/nih-openi/dca/*")
    record = json.loads((folder / "run.json").read_text())
    assert record["format"] == 2
    assert record["spec"]["seed"] == 0
    assert record["spec"]["options"]["threshold"] == 0.9
    assert record["spec"]["training"]["balanced"] is True
    assert {"python", "torch", "safeshift"} <= set(record["versions"])
    (pin,) = finished.find("data/cache/nih/pixels-*/fingerprint-*.json")
    counts = record["counts"]
    images = json.loads(pin.read_text())["images"]
    assert sum(counts["source_by_class"]) + counts["source_holdout"] == images
    assert pd.read_csv(folder / "curve.csv")["step"].tolist() == [1, 2, 3, 4, 5, 6]


def test_a_second_call_runs_nothing_even_with_fresh_file_times(project):
    for path in sorted([*project.find("results/paper/**/*"), *project.find("data/**/*")]):
        os.utime(path)
    shutil.rmtree(project / ".snakemake")
    assert "Nothing to be done" in project.snakemake().text


def test_changing_a_parameter_and_changing_it_back(project):
    before = project.contents("reports/*")
    project.configure(methods={"dca": {"spectral_weight": 0.5}})
    changed = project.snakemake()
    assert changed.trained == DCA_RUNS
    reason = "2 finished dca run(s) are due again. Changed settings: spectral_weight 0.0002 -> 0.5"
    assert reason in changed.text.partition("Execute")[0]
    assert project.contents("reports/*") != before

    project.configure(methods={"dca": {"spectral_weight": 0.0002}})
    assert project.snakemake().jobs == {"report_table3": 1}
    assert project.contents("reports/*") == before


def test_switching_preset_and_back_restores_the_table(project):
    before = project.contents("reports/*")
    frozen = project.snakemake(TABLE, "--config", "preset=frozen", "rows=source_only")
    assert frozen.jobs["embed"] == 2
    assert "FROZEN preset, NOT the paper's" in frozen.text
    assert "FROZEN preset, NOT the paper's" in (project / "reports/table3.md").read_text()
    assert project.snakemake().jobs == {"report_table3": 1}
    assert project.contents("reports/*") == before


def test_editing_evaluation_or_report_code_trains_nothing(project):
    before = project.table()
    project.edit("evaluation/metrics.py", ".sum(1) / 2", ".sum(1) / 4")
    assert project.snakemake().jobs == {"evaluate": 2, "report_table3": 1}
    assert (project.table() - before / 2).abs().max().max() < 0.002

    project.edit("reporting/paper_tables.py", "AUROC (%) for", "Area for")
    assert project.snakemake().jobs == {"report_table3": 1}
    assert (project / "reports/table3.md").read_text().startswith("# Area for")


def test_a_report_that_was_overwritten_is_built_again(project):
    before = project.contents(TABLE)
    (project / TABLE).write_text("method,average\nfrom_another_commit,99\n")
    assert project.snakemake().jobs == {"report_table3": 1}
    assert project.contents(TABLE) == before


def test_editing_a_method_retrains_it_and_those_built_on_it(project):
    project.configure(rows=["source_only", "dann", "cdan", "dca"])
    project.snakemake()
    project.edit("methods/dca.py", "    def loss(", "    # Only a comment.\n    def loss(")
    project.edit("methods/dca.py", "Eq. 10.", "the tenth equation.")
    project.edit("methods/dann.py", "return domain_loss(", "return 2 * domain_loss(")
    tasks = ("nih-openi", "openi-nih")
    assert project.due() == {f"{task}/{method}" for task in tasks for method in ("dann", "cdan")}


def test_a_new_method_seed_or_domain_trains_only_its_own_runs(project):
    source = (project / "src/safeshift/methods/st.py").read_text().replace("class ST", "class Mine")
    (project / "src/safeshift/methods/mine.py").write_text(source)
    project.configure(methods={"mine": {"joint_pass": True, "threshold": 0.6}})
    added = project.snakemake(TABLE, "--config", "rows=[source_only,dca,mine]")
    assert added.trained == {"nih-openi/mine", "openi-nih/mine"}
    assert list(project.table().index) == ["source_only", "dca", "mine"]

    seeds = project.snakemake("--dry-run", TABLE, "--config", "seeds=[0,1]")
    assert seeds.jobs["train"] == len(RUNS)
    assert "logs/train/paper/atelectasis/nih/source_only/seed0" not in seeds.text

    more = project.snakemake(TABLE, "--config", "hospitals=[nih,openi,mimic]", "rows=source_only")
    assert more.trained == {"mimic/source_only"}
    assert project.table().notna().sum().sum() == 6 + 1


def test_changed_data_retrains_the_runs_that_read_it(project, raw):
    shutil.copytree(raw, project / "raw")
    project.configure(data_root="raw")
    assert project.snakemake().trained == set()  # moved, not changed

    (listing,) = project.find("raw/nih/Data_Entry*")
    listing.write_text(listing.read_text().replace("No Finding", "Atelectasis", 1))
    relabelled = project.snakemake()
    assert relabelled.trained == {
        "nih/source_only",
        "nih-openi/dca",
    }  # none reads a target's labels
    assert relabelled.jobs["evaluate"] == 2
    assert "Changed data: the source's labels" in relabelled.text
    assert relabelled.jobs["preprocess"] == 1 and "Decoding" not in relabelled.text

    picture = project.find("raw/nih/images/*.png")[0]
    times = picture.stat()
    Image.open(picture).rotate(90).save(picture)
    os.utime(picture, ns=(times.st_atime_ns, times.st_mtime_ns))
    redrawn = project.snakemake()
    assert redrawn.trained == RUNS - {"openi/source_only"}
    assert "Decoding nih: 0/1 " in redrawn.text


def test_new_images_alone_are_embedded_and_a_new_label_policy_decodes_nothing(project, raw):
    shutil.copytree(raw, project / "raw")
    project.configure(data_root="raw", preset="frozen")
    picture = project.find("raw/nih/images/*.png")[0]
    shutil.rmtree(project / "data/cache")
    picture.rename(project / "later.png")
    project.snakemake("inputs")
    (project / "later.png").rename(picture)
    added = project.snakemake("inputs").text
    assert re.findall(r"(Decoding|Embedding) (\w+): 0/(\d+)", added) == [
        ("Decoding", "nih", "1"),
        ("Embedding", "nih", "1"),
    ]
    project.configure(labels={"one_image_per_patient": True})
    narrowed = project.snakemake("inputs")
    assert narrowed.jobs["preprocess"] == 2 and not re.search("Decoding|Embedding", narrowed.text)


def test_deleting_everything_and_starting_again_gives_the_same_bytes(project):
    before = project.contents("reports/*", "results/paper/**/*")
    for folder in ("results", "reports", "data/cache"):
        shutil.rmtree(project / folder)
    assert project.snakemake().trained == RUNS
    assert project.contents("reports/*", "results/paper/**/*") == before


def test_several_new_reports_can_be_named_at_once(project):
    targets = "reports/table2.csv", "reports/gain_by_source.csv"
    built = project.snakemake(*targets, "--config", "findings=atelectasis")
    assert built.jobs == {"report_table2": 1, "report_gain_by_source": 1}
