"""Every report, on generated sets in the hospitals' own layouts."""

import shutil

import numpy as np
import pytest
from PIL import Image

from safeshift.data.findings import FINDINGS
from safeshift.workflow.catalog import DCA

from support.browser import look_at
from support.paper import compiled
from support.project import GROUPED, TABLE

INSPECTION = """{
  sections: [...document.querySelectorAll("section")].map(section => section.id),
  drawn: [...document.images].filter(image => image.naturalWidth > 500).length,
  dead_links: [...document.links].filter(link => !document.querySelector(link.hash)).length,
  too_wide: document.documentElement.scrollWidth > innerWidth,
  table3: document.querySelector("#table3 tbody tr").innerText.split("\\t"),
}"""


def test_four_hospitals_give_the_twelve_tasks_and_the_papers_600_runs(project):
    project.configure(hospitals=["chexpert", "mimic", "nih", "openi"])
    project.snakemake(TABLE, "--config", "rows=source_only")
    table = project.table()
    assert list(table.columns[:4]) == [
        "chexpert->mimic",
        "chexpert->nih",
        "chexpert->openi",
        "mimic->chexpert",
    ]
    assert table.shape == (1, 13)
    assert table.notna().all().all()

    nine = "rows=[source_only,dann,cdan,mcd,mdd,daln,st,cst,dca]"
    planned = project.snakemake("--dry-run", "reports/table2.csv", "--config", nine, "seeds=[9]")
    assert planned.jobs["train"] == 600


def test_table_1_needs_only_label_files(project, raw):
    shutil.copytree(raw, project / "labels", ignore=shutil.ignore_patterns("*.png", "*.jpg"))
    config = "data_root=labels", "hospitals=[chexpert,mimic,nih,openi]"
    built = project.snakemake("all", "--config", *config, "reports=table1.csv")
    assert {rule for rule in built.jobs if not rule.startswith("report_")} == {"labels", "all"}
    table = project.table("reports/table1.csv")
    assert (table.index.name, *table.index) == ("finding", *FINDINGS)
    assert list(table.columns) == ["chexpert", "mimic", "nih", "openi"]
    lines = next(raw.glob("nih/Data_Entry*")).read_text().splitlines()[1:]
    expected = 100 * sum("Edema" in line for line in lines) / len(lines)
    assert table.loc["edema", "nih"] == pytest.approx(expected, abs=0.001)


@pytest.mark.timeout(1200)
def test_dca_builds_every_report_and_a_page_from_x_rays_alone(project, tmp_path):
    project.configure(sensitivity_analysis={"spectral_weight": [0.0002], "eta": [1]})
    project.configure(**GROUPED)
    project.snakemake("dca")
    assert "Nothing to be done" in project.snakemake("reports/index.html").text
    assert "safeshift download office" in project.snakemake("everything", ok=False).text

    assert list(project.table("reports/table2.csv").columns) == [*FINDINGS, "average"]
    ablation = project.table("reports/table6.csv").reset_index()
    assert len(ablation) == 7
    assert ablation["atelectasis"].iloc[[0, 6]].tolist() == project.table()["openi->nih"].tolist()
    stand_in = "Task: openi->nih, because the paper's chexpert->nih is not in this study."
    assert stand_in in (project / "reports/table7.md").read_text()
    figures = project.find("reports/*.png")
    assert [path.stem for path in figures] == [
        "critical_difference",
        *(f"figure{n}" for n in "1235"),
        "reliability",
    ]
    assert all(np.asarray(Image.open(path).convert("L")).std() > 10 for path in figures)

    paper = compiled(
        project.find("reports/*.tex") + project.find("reports/*.pdf"), tmp_path / "tex"
    )
    assert paper.count("Table ") >= len(project.find("reports/*.csv"))
    assert look_at(project / "reports/index.html", INSPECTION, tmp_path) == {
        "sections": [report.name for report in DCA],
        "drawn": len(figures),
        "dead_links": 0,
        "too_wide": False,
        "table3": ["source_only", *(f"{value:.2f}" for value in project.table().iloc[0])],
    }
