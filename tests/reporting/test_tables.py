"""Tables from invented scores, against values worked by hand."""

import json
import re
from dataclasses import fields, replace
from pathlib import Path

import pandas as pd
import pytest

from safeshift.data.cohort import Cohort
from safeshift.data.fingerprint import Fingerprint, Split
from safeshift.reporting.build import build
from safeshift.reporting.captions import headline
from safeshift.reporting.manifest import Manifest, Result
from safeshift.reporting.results import METRICS, Results
from safeshift.workflow.catalog import DCA_TERMS
from safeshift.workflow.departures import shipped

from support.paper import compiled

PARAMS = shipped("frozen")

pytestmark = pytest.mark.usefixtures("scratch")

# AUROC for the two seeds of each task. None: the target has no positive.
AUROCS = {
    ("source_only", "atelectasis"): {
        ("nih", "openi"): (0.50, 0.50),
        ("openi", "nih"): (0.78, 0.82),
    },
    ("dca", "atelectasis"): {("nih", "openi"): (0.59, 0.61), ("openi", "nih"): (0.76, 0.76)},
    ("source_only", "edema"): {("nih", "openi"): (None, None), ("openi", "nih"): (0.70, 0.70)},
    ("dca", "edema"): {("nih", "openi"): (None, None), ("openi", "nih"): (0.707, 0.707)},
}
# Resamples move both methods by up to 20 points together, and DCA by 2 points on its own.
TOGETHER, ALONE = [-0.2, 0.2] * 20, [-0.02, -0.02, 0.02, 0.02] * 10


def manifest(findings=("atelectasis", "edema")):
    results = []
    for (row, finding), tasks in AUROCS.items():
        for (source, target), values in tasks.items() if finding in findings else []:
            for seed, value in enumerate(values):
                pairs = zip(TOGETHER, ALONE, strict=True)
                score = dict.fromkeys(METRICS, value) | {
                    "images": 100,
                    "positives": 10 if value else 0,
                    "replicates": [value and value + a + b * (row == "dca") for a, b in pairs],
                    "reliability": {
                        "images": [60, 20, 0, 0, 0, 0, 0, 0, 0, 20],
                        "observed": [2, 2, 0, 0, 0, 0, 0, 0, 0, 6],
                        "expected": [3, 3, 0, 0, 0, 0, 0, 0, 0, 19],
                    },
                    "run": {"hardware": {"device": "cpu", "precision": "float32"}},
                }
                path = Path(f"{len(results)}.json")
                path.write_text(json.dumps(score))
                task = finding, source, target
                results.append(Result(row, "findings", "auroc", *task, seed, path, None))
    counts = {finding: {"positive": 10, "labelled": 100} for finding in findings}
    Path("counts.json").write_text(json.dumps({"label_counts": counts}))
    splits = dict.fromkeys(findings, Split(None, None, 100, [90, 10]))
    domain = Fingerprint("", Cohort("nih", ""), "", splits, 100, 90, 0, 0, "", 100, counts)
    configs = {row: PARAMS.config("methods", row) for row in ("source_only", "dca")}
    given = {
        "name": "study/t",
        "preset": "frozen",
        "seeds": [0, 1],
        "model": PARAMS.active.model,
        "target_holdout": 0,
        "configs": configs,
        "training": [configs["dca"].training],
        "fingerprints": {"nih": domain, "openi": domain},
        "label_counts": {"nih": Path("counts.json")},
        "results": results,
        "arguments": {},
        "printed_names": {},
        "files": ["t.csv", "t.md", "t.tex"],
    }
    return Manifest(**{field.name: [] for field in fields(Manifest)} | given)


def table(builder, findings=("atelectasis", "edema"), **arguments):
    build(replace(manifest(findings), builder=builder, arguments=arguments))
    return pd.read_csv("t.csv")


def test_an_auroc_table_averages_seeds_then_tasks():
    frame = table("paper_tables.auroc", ["atelectasis"], finding="atelectasis")
    assert frame.values.tolist() == [["source_only", 50, 80, 65], ["dca", 60, 76, 68]]
    caption = Path("t.md").read_text().replace("\N{RIGHTWARDS ARROW}", "->")
    assert "Largest gain: DCA on NIH->Open-i, from 50.0 to 60.0." in caption
    assert "Worst negative transfer: DCA on Open-i->NIH, from 80.0 to 76.0." in caption


def test_latex_has_printed_names_deviations_the_best_in_bold_a_label_and_a_short_caption():
    table("paper_tables.auroc", ["atelectasis"], finding="atelectasis")
    latex = re.sub(r" +", " ", Path("t.tex").read_text())
    lines = latex.replace(r"\,{\scriptsize$\pm$\,", " {").splitlines()
    assert r" Method & NIH$\to$Open-i & Open-i$\to$NIH & Average \\" in lines
    assert r" Source-only & 50.00 {0.00} & \textbf{80.00} {2.83} & 65.00 {1.41} \\" in lines
    assert r" DCA & \textbf{60.00} {1.41} & 76.00 {0.00} & \textbf{68.00} {0.71} \\" in lines
    assert (
        r"\caption{AUROC (\%) for atelectasis. Mean $\pm$ standard deviation over 2 seeds; the "
        r"best in each column is in bold.}\label{tab:study-t}"
    ) in lines
    assert "NOT the paper's results" in latex.partition(r"\end{tabular}")[2]


def test_any_printed_name_stays_text_and_a_long_table_keeps_every_line(tmp_path):
    odd = r"[A&B] 50% #1_{x}^~$ <\input{/etc/passwd}> *|"
    given = replace(manifest(), printed_names={"dca": odd})
    results = [replace(r, source=f"s{n}") for n in range(15) for r in given.results if r.seed]
    results = [r for r in results if r.target == "nih"]
    fingerprints = dict.fromkeys(["nih", *(r.source for r in results)], given.fingerprints["nih"])
    changed = {"results": results, "fingerprints": fingerprints}
    build(replace(given, builder="transfer_tables.intervals", **changed))
    assert len(pd.read_csv("t.csv")) == 60
    printed = compiled([Path("t.tex")], tmp_path / "paper")
    assert printed.count("[A&B] 50% #1") == 30
    assert "Table 1, continued" in printed


def test_average_ranks_leave_out_an_undefined_task():
    assert table("ranks.table").values.tolist() == [
        ["dca", 1.333, 68.9],
        ["source_only", 1.667, 66.667],
    ]


def test_a_figures_bytes_repeat_as_png_and_as_pdf():
    given = replace(manifest(), builder="ranks.diagram", files=["f.png", "f.pdf", "f.md"])
    made = []
    for _ in range(2):
        build(given)
        made.append([Path(file).read_bytes() for file in given.files])
    assert made[0] == made[1]
    assert made[0][1].startswith(b"%PDF") and b"/Type3" not in made[0][1]


def test_a_mean_says_which_undefined_task_it_omits():
    frame = table("paper_tables.auroc", ["edema"], finding="edema")
    assert frame["nih->openi"].isna().all()
    assert frame["average"].tolist() == [70, 70.7]
    assert "undefined for edema on nih->openi, and means omit it" in Path("t.md").read_text()


def test_table_2_is_the_mean_of_ratios():
    # (+20% - 5%) / 2. The ratio of the means would be +4.6%.
    frame = table("paper_tables.gains", baseline="source_only")
    assert frame.values.tolist() == [["dca", 7.5, 1.0, 4.25]]


def test_differences_are_paired_and_small_ones_are_called_unclear():
    frame = table("transfer_tables.intervals").query("method == 'dca'")
    columns = ["auroc_low", "auroc_high", "difference_low", "difference_high", "verdict"]
    assert frame[columns].values.tolist() == [
        [38, 82, 8, 12, "helps"],
        [54, 98, -6, -2, "harms"],
        [48.7, 92.7, -1.3, 2.7, "no_clear_difference"],
    ]


def test_negative_transfer_counts_verdicts_and_names_the_worst_loss():
    (line,) = table("transfer_tables.negative_transfer").values.tolist()
    assert line[:8] == ["source_only", "dca", 1, 1, 1, 4, "atelectasis openi->nih", 5.333]


def test_gain_by_source():
    assert table("transfer_tables.gain_by_source").values.tolist() == [
        ["source_only", "dca", 20, -2]
    ]


def test_table_7_merges_bins_and_leaves_empty_ones_undefined():
    frame = table("paper_tables.calibration", ["atelectasis"]).fillna(-1)
    assert frame.values.tolist()[:2] == [
        ["source_only", "calibration_error", 0.025, -1, -1, -1, 0.65],
        ["source_only", "images", 80, 0, 0, 0, 20],
    ]


def test_published_figures_stand_only_beside_the_same_task():
    frame = table("published.comparison")
    assert set(frame["preset"]) == {"frozen"}
    assert set(frame["table"]) == {1, 3, 6}  # 2 needs all twelve tasks, and 7 CheXpert
    ours = frame.query("table == 3 and method == 'dca'")[["source", "target", "ours", "published"]]
    assert ours.values.tolist() == [["nih", "openi", 60, 86.992], ["openi", "nih", 76, 70.8]]


def test_each_row_of_the_ablation_has_its_terms_and_its_published_figure():
    given = manifest(["atelectasis"])
    result = next(result for result in given.results if result.source == "openi")
    results = [replace(result, row=row) for row in DCA_TERMS]
    configs = {row: PARAMS.config("methods", of, **to) for row, (of, to) in DCA_TERMS.items()}
    for name, builder in {"t": "paper_tables.ablation", "p": "published.comparison"}.items():
        files = [f"{name}.csv", f"{name}.md", f"{name}.tex"]
        build(replace(given, builder=builder, files=files, results=results, configs=configs))
    terms = pd.read_csv("t.csv").filter(like="l_").to_dict("records")
    named = ["_".join(term[2:] for term, is_on in row.items() if is_on) for row in terms]
    assert named == ["", "csd", "dsd", "st", "st_csd", "st_dsd", "st_csd_dsd"]
    compared = pd.read_csv("p.csv").query("table == 6")["method"].tolist()
    assert compared == ["source_only", *(f"dca_{terms}" for terms in named[1:-1]), "dca"]


def test_only_the_full_setting_passes_as_the_papers():
    full = replace(manifest(), preset="paper")
    assert "NOT" not in headline(Results(full))
    for change in ({"preset": "frozen"}, {"departures": ["fewer"]}, {"changed_settings": ["lr"]}):
        assert "NOT the paper's results" in headline(Results(replace(full, **change)))
