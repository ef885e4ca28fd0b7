"""A few target labels: which to give, what they do, and that they are never scored on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from playwright.sync_api import sync_playwright
from scipy.stats import norm

from safeshift import SafeshiftError, adapt, evaluate, load, predict
from safeshift.evaluation.thresholds import from_labels, positives_needed
from safeshift.training.few_labels import refit, worth_labelling

from support.browser import BROWSER
from support.sites import drawing, findings_table, save

pytestmark = pytest.mark.usefixtures("truth")


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def fill_in(path, truth, rows=None):
    table = read(path)
    table.loc[table.index[:rows], "label"] = table["path"].map(truth)
    table.to_csv(path, index=False)
    return table["path"][:rows].tolist()


@pytest.fixture
def swapped(truth):
    """At this site the names mean the opposite, which only labels can tell."""
    return {name: {"bar": "pillar", "pillar": "bar"}[label] for name, label in truth.items()}


def test_labels_mend_the_model_and_add_up_over_rounds(offline, swapped):
    first = adapt("source", "target", "out", **offline).predictions
    assert list(read("out/to_label.csv")) == list(read("out/audit.csv")) == ["path", "label"]
    given = fill_in("out/to_label.csv", swapped, 12)
    result = adapt("source", "target", "out", labels="out/to_label.csv", overwrite=True, **offline)
    table = result.predictions.set_index("path")
    assert table["prediction"].to_dict() == swapped
    assert table["unadapted_prediction"].tolist() == first["unadapted_prediction"].tolist()
    assert set(table.index[table["fitted_on"] == 1]) == set(given)
    assert not set(read("out/audit.csv")["path"]) & set(given)
    pd.testing.assert_frame_equal(predict("out", "target"), result.predictions)
    (kept,) = Path("out").glob("to_label-*.csv")
    assert (read(kept)["label"] != "").sum() == 12

    more = fill_in("out/to_label.csv", swapped, 5)
    again = adapt("source", "target", "next", labels="out/to_label.csv", **offline).predictions
    assert set(again["path"][again["fitted_on"] == 1]) == {*given, *more}
    assert len({*given, *more}) == 17


def test_no_image_or_patient_that_was_fitted_on_is_scored(offline, truth, capsys):
    names = list(truth)
    listing = pd.DataFrame({"path": names, "patient": [f"p{at // 2}" for at in range(len(names))]})
    listing.to_csv("target/list.csv", index=False)
    listing.assign(label=truth.values())[:9:2][["path", "label"]].to_csv("few.csv", index=False)
    adapt("source", "target/list.csv", "out", labels="few.csv", **offline)
    everything = pd.DataFrame({"path": names, "label": truth.values()})
    everything.to_csv("all.csv", index=False)
    assert evaluate("out/predictions.csv", "all.csv")[0].images == 100
    assert "Left out 10 image(s)" in capsys.readouterr().err
    with pytest.raises(SafeshiftError, match="fitted on every patient"):
        evaluate("out/predictions.csv", "few.csv")

    # The labels' own table may know of more images of those patients.
    everything.assign(patient=["a"] * 20 + names[20:]).to_csv("all.csv", index=False)
    assert evaluate("out/predictions.csv", "all.csv")[0].images == 90
    Path("later").mkdir()
    Path("target", names[0]).rename("later/renamed.png")
    for name in ("new", "other"):
        save(drawing("bar", len(name)), Path(f"later/{name}.png"))
    Path("later/list.csv").write_text("path,patient\nrenamed.png,x\nnew.png,p2\nother.png,y\n")
    assert predict("out", "later/list.csv")["fitted_on"].tolist() == [1, 1, 0]
    assert load("out").predict(["later/renamed.png", "later/other.png"])["fitted_on"].tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\ncase000.png,barr\n", "no class of the source: 'barr'"),
        ("path,label\ncase000.png,\n", "has no label yet"),
        ("path,label\nother.png,bar\n", "No image of labels.csv is in target"),
        ("path,kind\ncase000.png,bar\n", "needs a `label` column"),
        ("path,label\ncase000.png,bar\ntarget/case000.png,cross\n", "both match case000.png"),
    ],
)
def test_bad_labels_are_refused_before_any_embedding(offline, monkeypatch, text, message):
    Path("labels.csv").write_text(text)
    monkeypatch.setattr("safeshift.image_cache.ImageCache.embed", None)
    with pytest.raises(SafeshiftError, match=message):
        adapt("source", "target", "out", labels="labels.csv", **offline)
    assert not Path("out").exists()


def test_labels_as_excel_saves_them_give_the_same_model(offline, swapped):
    rows = list(swapped.items())[:8]
    Path("plain.csv").write_text("path,label\n" + "".join(f"{a},{b}\n" for a, b in rows))
    typed = "".join(f"{a};{b.upper()} \r\n" for a, b in reversed(rows)) + ";\r\ncase099.png;?\r\n"
    Path("excel.csv").write_text(f"My labels\r\nPath;Label\r\n{typed}", encoding="utf-16")
    plain, excel = (
        adapt("source", "target", n, labels=f"{n}.csv", **offline) for n in ("plain", "excel")
    )
    pd.testing.assert_frame_equal(plain.predictions, excel.predictions)


def test_a_finding_says_how_many_more_positives_it_needs(offline, truth):
    findings_table().to_csv("source.csv", index=False)
    table = pd.DataFrame({"path": list(truth)[:40], "Across": [1, 0] * 20})
    table.assign(Upright=[0, 1] * 3 + [0, ""] * 17).to_csv("labels.csv", index=False)
    without = adapt("source.csv", "target", "before", sensitivity=0.9, **offline).predictions
    result = adapt("source.csv", "target", "out", labels="labels.csv", sensitivity=0.9, **offline)
    assert "Upright: The 23 label(s) were not used" in result.summary
    assert "needs 6 more positive" in result.summary
    assert result.predictions["probability_Upright"].equals(without["probability_Upright"])
    assert "Its threshold rests on 20 positives" in result.summary
    assert result.predictions["decision_Across"][40::2].mean() > 0.75
    assert read("out/to_label.csv").tail(2)[["Across", "Upright"]].to_numpy().tolist() == [
        ["1", "0"],
        ["0", ""],
    ]


@pytest.mark.parametrize("sensitivity", [0.8, 0.9, 0.95])
def test_a_threshold_from_the_fewest_positives_is_sensitive_enough_on_average(sensitivity):
    positive = np.arange(200) < positives_needed(sensitivity)
    draws = np.random.default_rng(0).normal(2.0 * positive, size=(1000, 200))
    reached = [norm.sf(from_labels(sensitivity, scores, positive), 2) for scores in draws]
    assert sensitivity - 0.005 < np.mean(reached) < sensitivity + 0.06


def test_the_first_chosen_images_reach_every_cluster_that_has_no_label():
    cluster = np.repeat(np.arange(6), [200, 100, 20, 10, 10, 5])
    noise = torch.randn(len(cluster), 16, generator=torch.Generator().manual_seed(0))
    z = torch.nn.functional.normalize(torch.eye(16)[cluster] + 0.02 * noise)
    chosen = worth_labelling(z, None, np.arange(1, len(z)), np.arange(1), 5, 0)
    assert sorted(cluster[chosen]) == [1, 2, 3, 4, 5]


def test_a_labels_held_out_answer_knows_nothing_of_its_patient():
    random, patients = torch.Generator().manual_seed(0), torch.arange(120) // 3
    z = torch.nn.functional.normalize(torch.randn(40, 64, generator=random))[patients]
    log_p, y = torch.full((120, 3), 1 / 3).log(), patients % 3
    assert (refit(z, log_p, y, torch.arange(120), 0).held_out.argmax(1) == y).float().mean() > 0.9
    assert (refit(z, log_p, y, patients, 0).held_out.argmax(1) == y).float().mean() < 0.55


@pytest.fixture
def browser():
    if not BROWSER:
        pytest.skip("the page needs chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=BROWSER)
        yield chromium.new_context(offline=True).new_page()
        chromium.close()


def saved(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")


def test_the_page_takes_keys_keeps_its_place_and_saves_what_adapt_reads(offline, browser):
    hostile = '=<!--<script>"a", b'
    Path("source/bar").rename(f"source/{hostile}")
    adapt("source", "target", "out", show_images=True, **offline)
    browser.goto(Path("out/label.html").absolute().as_uri())
    assert browser.inner_text("#choices button >> nth=0") == f"1{hostile}"
    assert browser.evaluate("document.getElementById('picture').naturalWidth") == 36
    for key in ("1", "2", "ArrowLeft", "3", "ArrowRight", "z", "2"):
        browser.keyboard.press(key)
    browser.reload()
    assert browser.inner_text("#place") == "Image 5 of 110. 3 labelled."
    table = saved(browser, "saved.csv")
    assert table["path"].equals(read("out/to_label.csv")["path"])
    assert table["label"][:5].tolist() == [f"'{hostile}", "pillar", "", "cross", ""]

    result = adapt("source", "target", "out", labels="saved.csv", overwrite=True, **offline)
    assert result.predictions["fitted_on"].sum() == 3
    assert not Path("out/label.html").exists()  # it holds pixels, and was not asked for


def test_the_page_takes_several_findings_for_an_image(offline, browser):
    findings_table().to_csv("source.csv", index=False)
    adapt("source.csv", "target", "out", show_images=True, **offline)
    browser.goto(Path("out/label.html").absolute().as_uri())
    for key in ("1", "2", "Enter", "Enter", "2", "1", "1", "Enter"):
        browser.keyboard.press(key)
    labels = saved(browser, "saved.csv")[["Across", "Upright"]][:4].to_numpy().tolist()
    assert labels == [["1", "1"], ["0", "0"], ["0", "1"], ["", ""]]
