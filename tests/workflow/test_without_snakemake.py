"""`safeshift run`, and the page of results."""

import re

import pytest

from safeshift.workflow import catalog, results_page
from safeshift.workflow.params import load_params

from support.project import FEW_STEPS, ROOT, SMALL, TABLE, Project


def test_run_builds_the_table_that_snakemake_does_and_then_has_nothing_to_do(
    finished, raw, tmp_path
):
    project = Project.create(tmp_path / "new", data_root=str(raw))
    (project / "src/snakemake.py").write_text("raise ImportError")
    project.run("safeshift", "run")
    assert project.table().stack().tolist() == pytest.approx(
        finished.table().stack().tolist(), abs=2
    )
    assert [path.name for path in project.find("results/paper/*/*/*/*")] == [
        path.name for path in finished.find("results/paper/*/*/*/*")
    ]
    assert "Job" not in project.run("safeshift", "run").text


def test_a_stretch_ends_on_time_and_the_next_goes_on_from_its_checkpoint(project):
    project.configure(rows=["dca"], methods={"dca": {"steps": 40_000}})
    project.edit("training/loop.py", "CURVE_POINTS = 50", "CURVE_POINTS = 4000")
    for _ in range(6):  # on a busy machine a stretch may end before training starts
        stretch = project.run("safeshift", "run", "--minutes", "0.15", ok=False)
        assert stretch.code == 4, stretch.text
        if "resuming at step" in stretch.text:
            break
    assert "resuming at step" in stretch.text
    assert not (project / TABLE).exists()


def test_tail_runs_through_the_workflow_and_a_rule_writes_its_table_into_the_page(project):
    project.configure(presets={"tail": {"model": SMALL, **FEW_STEPS}})
    (project / "mine.yaml").write_text("preset: tail\n")
    page = "One.\n\n<!-- mine: table3 -->\n| old |\n\nTwo.\n\n<!-- other: table3 -->\n| kept |\n"
    (project / "docs/results.md").write_text(page)
    assert project.snakemake("results_page", "--configfile", "mine.yaml").jobs["embed"] == 2
    written = (project / "docs/results.md").read_text()
    table = re.search(r"(\|.*\n)+", written)[0]
    assert written.replace(table, "| old |\n") == page
    assert f"{project.table().loc['dca', 'average']:.2f}" in table.splitlines()[-1]
    assert "its last stage trained" in (project / "reports/table3.md").read_text()
    assert "Name an experiment" in project.snakemake("results_page", ok=False).text
    assert (
        "Runs: 4 left"
        in project.run("safeshift", "plan", "--config", "preset=tail", "seeds=1").text
    )


def test_every_table_of_the_results_page_has_its_rule(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = results_page.PAGE.read_text(encoding="utf-8")
    for experiment in set(re.findall(r"^<!-- (\w+):", page, re.MULTILINE)):
        params = load_params(files=[ROOT / f"experiments/{experiment}.yaml"])
        built = {file for report in catalog.listed(params) for file in report.files}
        assert set(results_page.tables_of(experiment)) <= built
        page = results_page.blocks_of(experiment).sub("", page)
    assert not re.search(r"^\|", page, re.MULTILINE)
