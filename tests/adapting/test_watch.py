"""Unfamiliar images, drift, and the figures of a validation."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from safeshift import DriftError, SafeshiftError, adapt, evaluate, load, predict
from safeshift.adapting.validation import proportion

from support.browser import look_at
from support.sites import drawing, findings_table, save

STORED = Path(__file__).parents[1] / "stored/model_format_1/classes"
IS_CLIPPED = """document.documentElement.scrollWidth > innerWidth ||
  [...document.querySelectorAll("table")].some(table => {
    const inner = table.getBoundingClientRect(), outer = table.parentNode.getBoundingClientRect();
    return inner.right > outer.right + 1 || inner.bottom > outer.bottom + 1;
  })"""

pytestmark = pytest.mark.usefixtures("truth")


def later(count, start=2000, background=73):
    return [drawing(("bar", "pillar")[at % 2], start + at, background) for at in range(count)]


def strangers(count):
    return list(np.random.default_rng(0).integers(256, size=(count, 6, 6, 3), dtype=np.uint8))


def test_later_images_pass_and_images_of_another_kind_do_not(offline):
    adapt("source", "target", "out", **offline)
    model = load("out")
    assert (model.predict(later(400))["review"] == "unfamiliar").mean() <= 0.05
    assert (model.predict(strangers(100))["review"] == "unfamiliar").mean() >= 0.95
    alarms = [model.predict(later(30, 3000 + 30 * at)).attrs["drift"].found for at in range(40)]
    assert sum(alarms) <= 1
    assert model.predict(later(30) + strangers(20)).attrs["drift"].found
    assert model.predict(later(30, background=85)).attrs["drift"].found
    assert "too small to say" in str(model.predict(later(2)).attrs["drift"])


def test_an_image_between_two_classes_is_marked(offline, monkeypatch):
    adapt("source", "source", "out", **offline)
    model = load("out")
    monkeypatch.setattr(model.model, "watch", None)
    bar, pillar = (drawing(label, 1).astype(float) for label in ("bar", "pillar"))
    blends = [(w * bar + (1 - w) * pillar).astype(np.uint8) for w in np.linspace(0, 1, 60)]
    review = model.predict(blends)["review"]
    assert (review.iloc[0], review.iloc[-1], set(review)) == ("", "", {"", "unsure"})


def test_drift_gives_a_scheduler_its_own_status_after_all_is_written(offline, scratch):
    adapt("source", "target", "out", **offline)
    for at, picture in enumerate(later(15) + strangers(15)):
        save(picture, Path(f"batch/{at:02d}.png"))
    command = [sys.executable, "-m", "safeshift", "predict", "out", "batch", "--out", "batch.csv"]
    ended = subprocess.run(
        [*command, "--fail-on-drift", "--report", "batch.html"], capture_output=True, text=True
    )
    assert ended.returncode == 3
    assert "does not look like the site" in ended.stderr
    assert pd.read_csv("batch.csv")["review"][15:].eq("unfamiliar").all()
    seen = f"[...['rect', 'tbody tr'].map(s => document.querySelectorAll(s).length), {IS_CLIPPED}]"
    assert look_at(Path("batch.html"), seen, scratch) == [10, 3, False]
    with pytest.raises(DriftError):
        predict("out", "batch", fail_on_drift=True)
    assert not predict("out", "target", fail_on_drift=True).attrs["drift"].found
    with pytest.raises(SafeshiftError, match="exists"):
        predict("out", "batch", report="batch.html")


def test_a_model_that_cannot_notice_drift_says_so():
    assert predict(STORED, "target").attrs["drift"] is None
    with pytest.raises(SafeshiftError, match="Drift cannot be checked"):
        predict(STORED, "target", fail_on_drift=True)


def test_the_report_leads_with_the_verdict_and_shows_thresholds_and_chance(offline, scratch):
    findings_table().rename(columns={"Across": "A" * 90}).to_csv("source.csv", index=False)
    result = adapt("source.csv", "target", "out", **offline)
    seen = f"""[[...document.querySelectorAll("#summary, section")].slice(0, 3).map(e => e.id),
      document.querySelector("#checked tbody tr:last-child").innerText.split("\\t"),
      {IS_CLIPPED}]"""
    order, row, is_clipped = look_at(result.report, seen, scratch)
    assert (order, is_clipped) == (["summary", "next", "checked"], False)
    assert (row[0], row[2]) == ("Upright", "50.0%")
    assert float(row[-1]) == pytest.approx(load("out").thresholds["Upright"], rel=0.01)


def test_a_finding_gets_the_figures_of_a_clinical_validation(scratch):
    random = np.random.default_rng(0)
    y = random.random(400) < 0.3
    p = (0.3 * y + 0.7 * random.random(400)).round(4)
    paths = pd.DataFrame({"path": [f"{at}.png" for at in range(400)]})
    answers = {"prediction": "", "unadapted_prediction": "", "decision_x": (flagged := p > 0.5) * 1}
    paths.assign(**answers, probability_x=p, unadapted_probability_x=p).to_csv("p.csv", index=False)
    paths.assign(x=y * 1).to_csv("l.csv", index=False)
    (found,) = evaluate("p.csv", "l.csv", report="validation.html")
    figures = found.validation.overall
    expected = {
        "AUROC": roc_auc_score(y, p),
        "Sensitivity": flagged[y].mean(),
        "Specificity": (~flagged[~y]).mean(),
        "Positive predictive value": y[flagged].mean(),
        "Negative predictive value": (~y[~flagged]).mean(),
        "ECE": np.abs(np.bincount((10 * p).astype(int).clip(max=9), y - p)).sum() / 400,
    }
    assert {name: figure.value for name, figure in figures.items()} == pytest.approx(expected)
    assert all(f.value - 0.1 < f.low < f.value < f.high < f.value + 0.1 for f in figures.values())
    seen = f"""[[".roc", ".reliability"]
      .map(kind => document.querySelector(kind + " polyline").getTotalLength() > 280),
      {IS_CLIPPED}]"""
    assert look_at(Path("validation.html"), seen, scratch) == [[True, True], False]


def test_classes_get_their_recalls_and_confusions(offline, truth, scratch):
    adapt("source", "target", "out", **offline)
    labels = ["cross"] * 6 + list(truth.values())[6:]
    pd.DataFrame({"path": list(truth), "label": labels}).to_csv("l.csv", index=False)
    found = evaluate("out/predictions.csv", "l.csv", report="validation.html")[0].validation
    assert {name: row["Recall"].value for name, row in found.by_class.items()} == {
        "bar": 1,
        "cross": 0,
        "pillar": 1,
    }
    assert sorted(found.confusions) == [("cross", "bar", 3), ("cross", "pillar", 3)]
    seen = f"[document.querySelectorAll('.roc polyline').length, {IS_CLIPPED}]"
    assert look_at(Path("validation.html"), seen, scratch) == [3, False]


@pytest.mark.parametrize(("hits", "count"), [(0, 7), (5, 5), (12, 40)])
def test_a_proportions_interval_is_wilsons_and_copies_of_a_patient_add_nothing(hits, count):
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    for copies in (1, 4):
        flags, patients = (
            np.repeat(v, copies) for v in (np.arange(count) < hits, np.arange(count))
        )
        found = proportion(flags, np.ones_like(flags), pd.Series(patients))
        assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-9)
