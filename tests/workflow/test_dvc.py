"""DVC, with a folder as its remote. nih is shareable and openi is not."""

import hashlib
import json
import shutil

import pytest

from support.project import RUNS, TABLE, Project


@pytest.fixture
def repository(project, tmp_path):
    project.commit()
    project.run("dvc", "remote", "add", "--default", "lab", tmp_path / "remote")
    return project


def colleague_of(repository, path):
    repository.commit()
    repository.run("dvc", "push")
    repository.run("git", "clone", "--quiet", ".", path)
    colleague = Project(path)
    colleague.configure(data_root="nowhere")
    colleague.run("dvc", "pull")
    return colleague


def digests(paths):
    return {hashlib.md5(path.read_bytes()).hexdigest() for path in paths if path.is_file()}


def test_repro_retrains_nothing_and_the_diffs_show_a_change(repository):
    assert repository.run("dvc", "repro").trained == set()
    before = json.loads((repository / "reports/metrics.json").read_text())["paper"]["atelectasis"]
    assert set(before["dca"]) == {"auroc", "ece", "accuracy"}
    assert before["dca"]["auroc"] == pytest.approx(
        repository.table().loc["dca", "average"], abs=0.01
    )
    repository.commit()

    repository.configure(methods={"dca": {"lr": 0.1}})
    assert repository.run("dvc", "repro").trained == {"nih-openi/dca", "openi-nih/dca"}
    assert "Nothing to be done" in repository.snakemake("all").text
    metrics = repository.run("dvc", "metrics", "diff").text
    assert "paper.atelectasis.dca.auroc" in metrics
    assert "source_only" not in metrics
    assert "methods.dca.lr" in repository.run("dvc", "params", "diff").text
    plots = json.loads(repository.run("dvc", "plots", "diff", "--json").text)["data"]
    for name in ("learning_curves", "reliability"):
        points = plots[name][0]["content"]["data"]["values"]
        assert {(point["rev"], point["method"]) for point in points} == {
            (rev, method) for rev in ("HEAD", "workspace") for method in ("source_only", "dca")
        }


def test_a_colleague_without_images_gets_the_same_reports_and_nothing_private(repository, tmp_path):
    repository.configure(reports=["table1.csv", "table3.csv", "negative_transfer.csv"])
    repository.configure(findings=["atelectasis"])
    repository.run("dvc", "repro")
    colleague = colleague_of(repository, tmp_path / "colleague")
    rebuilt = colleague.snakemake("all")
    assert all(rule == "all" or rule.startswith("report_") for rule in rebuilt.jobs)
    assert colleague.contents("reports/**/*") == repository.contents("reports/**/*")
    colleague.run("dvc", "repro")
    assert colleague.contents("artifacts/**/*") == repository.contents("artifacts/**/*")

    published = digests(tmp_path.glob("remote/**/*"))
    published |= digests(
        repository / name for name in repository.run("git", "ls-files").text.split()
    )
    private = [
        *repository.find("data/cache/openi/**/*"),
        *repository.find("results/paper/*/*openi*/**/*.safetensors"),
        *repository.find("results/paper/*/*openi*/**/predictions/*"),
        *repository.find("results/paper/**/predictions/openi-*"),
    ]
    private = [p for p in private if p.stat().st_size and not p.name.startswith("fingerprint-")]
    assert len(private) > 15
    assert digests(private) & published == set()
    shareable = ["data/cache/nih/*/shard-*.npy", "results/paper/*/nih/source_only/*/*.safetensors"]
    for pattern in shareable:
        assert set() < digests(repository.find(pattern)) <= published

    refused = colleague.snakemake(TABLE, "--config", "seeds=[1]", ok=False)
    assert "making them takes the data" in refused.text


def test_a_private_remote_takes_everything_and_a_colleague_can_train(repository, tmp_path):
    repository.configure(share="everything")
    repository.run("dvc", "repro")
    colleague = colleague_of(repository, tmp_path / "colleague")
    verified = colleague.run("safeshift", "verify", "--match", "openi-nih/dca")
    assert "the same bytes" in verified.text
    more = colleague.snakemake(TABLE, "--config", "seeds=[0,1]", "rows=source_only")
    assert more.trained == {"nih/source_only", "openi/source_only"}

    repository.configure(share="shareable")
    repository.run("safeshift", "share")
    assert repository.find("artifacts/data/cache/openi") == []


def test_an_image_removed_from_a_set_is_not_shared_from_its_cache(project, raw):
    shutil.copytree(raw, project / "raw")
    removed = project.find("raw/nih/images/*.png")[0]
    digest = hashlib.sha256(removed.read_bytes()).hexdigest()
    removed.unlink()
    project.configure(data_root="raw", rows=["source_only"])
    project.snakemake()
    project.run("safeshift", "share")
    local = b"".join(project.contents("data/cache/nih/*/shard-*.txt").values())
    shared = b"".join(project.contents("artifacts/data/cache/nih/*/shard-*.txt").values())
    assert set(local.split()[::2]) - set(shared.split()[::2]) == {digest.encode()}


def test_an_experiment_loses_no_uncommitted_run(repository):
    repository.run("dvc", "repro")
    repository.commit()
    repository.snakemake(TABLE, "--config", "seeds=[1]", "rows=source_only")
    before = repository.contents("results/paper/**/*")
    assert len(repository.find("results/paper/**/run.json")) == len(RUNS) + 2

    experiment = repository.run("dvc", "exp", "run", "-S", "methods.dca.threshold=0.5")
    assert experiment.trained == {"nih-openi/dca", "openi-nih/dca"}
    assert before.items() <= repository.contents("results/paper/**/*").items()
    shown = repository.run("dvc", "exp", "show", "--only-changed", "--csv").text
    assert "methods.dca.threshold" in shown
    assert "paper.atelectasis.dca." in shown
