"""`evaluate`, the audit sample, and tables as users save them."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit as sigmoid

from safeshift import SafeshiftError, evaluate
from safeshift.adapting.audit import audit_size
from safeshift.adapting.cells import as_text, as_typed
from safeshift.evaluation.calibration import calibrate

from support.sites import drawing, save

pytestmark = pytest.mark.usefixtures("scratch")


def classes(gained, lost, same, patients=None):
    """Every image is a cat."""
    adapted = ["cat"] * gained + ["dog"] * lost + ["cat"] * same
    unadapted = ["dog"] * gained + ["cat"] * (lost + same)
    table = pd.DataFrame({"path": [f"a/{index}.png" for index in range(len(adapted))]})
    table.assign(prediction=adapted, unadapted_prediction=unadapted).to_csv("p.csv", index=False)
    table.assign(label="Cat", **{"patient": patients} if patients else {}).to_csv(
        "l.csv", index=False
    )
    return evaluate("p.csv", "l.csv")[0]


def test_three_of_four_is_exactly_three_quarters():
    found = classes(2, 1, 1)
    assert (found.adapted, found.unadapted) == (0.75, 0.5)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ((20, 3, 100), "helped"),
        ((3, 20, 100), "harmed"),
        ((8, 5, 100), "no clear difference"),
        ((4, 0, 0), "no clear difference"),
        ((0, 0, 50), "unchanged"),
    ],
)
def test_the_verdict_follows_the_evidence(counts, verdict):
    assert classes(*counts).verdict == verdict


def test_more_labels_are_asked_for_only_while_there_are_images_to_label():
    classes(8, 5, 100)
    pd.read_csv("l.csv")[:-1].to_csv("l.csv", index=False)
    assert evaluate("p.csv", "l.csv")[0].verdict == "too few labels to tell"


def test_twenty_images_of_two_patients_are_two_observations():
    found = classes(20, 3, 100, patients=[index // 10 for index in range(123)])
    assert (found.patients, found.verdict) == (13, "no clear difference")


@pytest.mark.parametrize(("positives", "verdict"), [(40, "helped"), (4, "too few labels to tell")])
def test_aurocs_are_compared_for_each_finding(positives, verdict):
    truth = np.arange(200) < positives
    table = pd.DataFrame({"path": [f"{index}.png" for index in range(200)]})
    scores = {"probability_edema": 0.1 + 0.8 * truth, "unadapted_probability_edema": 0.5}
    answers = {"prediction": "none", "unadapted_prediction": "none", "decision_edema": 0}
    table.assign(**answers, **scores).to_csv("p.csv", index=False, sep=";", decimal=",")
    table.assign(Edema=[*truth[:-2].astype(int), -1, ""]).to_csv("l.csv", index=False)
    (found,) = evaluate("p.csv", "l.csv")
    assert (found.images, found.adapted, found.unadapted, found.verdict) == (198, 1, 0.5, verdict)


def test_class_folders_label_a_flat_target_unless_a_name_is_ambiguous():
    Path("p.csv").write_text("path,prediction,unadapted_prediction\n1.png,cat,dog\n2.png,dog,dog\n")
    for name in ("cat/1.png", "dog/2.png"):
        save(drawing("bar", 0), Path("labels", name))
    assert evaluate("p.csv", "labels")[0].adapted == 1
    save(drawing("bar", 0), Path("labels/dog/1.png"))
    with pytest.raises(SafeshiftError, match=r"cat/1\.png and dog/1\.png both match 1\.png"):
        evaluate("p.csv", "labels")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("path,label\nb.png,cat\n", "No image of l.csv is in p.csv"),
        ("path,label\na/0.png,\n", "no label yet"),
        ("path,label\na/0.png,0\n", "knows none of the labels' classes: 0"),
        ("path,edema\na/0.png,1\n", "needs a `label` column"),
        ("path,label\na/0.png,cat\na/0.png,dog\n", "repeats line 2"),
    ],
)
def test_labels_that_cannot_be_used_are_refused(labels, message):
    classes(1, 1, 1)
    Path("l.csv").write_text(labels)
    with pytest.raises(SafeshiftError, match=message):
        evaluate("p.csv", "l.csv")


def test_labels_are_read_in_the_models_own_words():
    Path("p.csv").write_text("path,prediction,unadapted_prediction\n007,Yes,No\nb,No,No\nc,No,No\n")
    Path("l.csv").write_text("path,label\n7,TRUE\nb,0\nc,unknown\n")
    (found,) = evaluate("p.csv", "l.csv")
    assert (found.images, found.adapted, found.unadapted) == (2, 1, 0.5)


@given(st.text("='+-@1a\t"))
def test_text_for_a_spreadsheet_is_no_formula_and_reads_back(text):
    assert as_typed(as_text(text)) == text
    assert not as_text(text).startswith(("=", "+", "@", "\t", "-a", "-1+"))


@pytest.mark.parametrize(("incidence", "size"), [(0.5, 200), (0.02, 1500), (0.001, 5000)])
def test_the_audit_expects_thirty_positives(incidence, size):
    answers = pd.DataFrame({"probability_edema": [0.5] * 5000})
    assert audit_size(SimpleNamespace(classes=[], findings=["edema"]), answers, [incidence]) == size


def test_calibration_undoes_overconfidence_and_a_wrong_offset():
    random = np.random.default_rng(0)
    z = random.normal(-1, 1.5, 20_000)
    logits = np.stack([0 * z, 4 * z + 3], 1)
    fitted = calibrate(logits, (random.random(len(z)) < sigmoid(z)).astype(int), fits_offset=True)
    assert np.abs(fitted.probabilities(logits)[:, 1] - sigmoid(z)).max() < 0.02
