import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from safeshift.data.cohort import Labels
from safeshift.evaluation import metrics
from safeshift.evaluation.bootstrap import PatientBootstrap
from safeshift.evaluation.calibration import calibrate
from safeshift.evaluation.scores import Scorer
from safeshift.specs import EvaluationSettings

from support.shift import Shift

tied_scores = st.lists(
    st.tuples(st.integers(-3, 3), st.booleans(), st.integers(1, 4)), min_size=2, max_size=40
).filter(lambda rows: len({positive for _, positive, _ in rows}) == 2)


@given(tied_scores)
def test_ranking_metrics_agree_with_scikit_learn(rows):
    scores, positive, weights = map(np.array, zip(*rows, strict=True))
    assert metrics.auroc(scores, positive) == pytest.approx(roc_auc_score(positive, scores))
    weighted = roc_auc_score(positive, scores, sample_weight=weights)
    assert metrics.weighted_auroc(scores, positive, weights[None])[0] == pytest.approx(weighted)
    expected = average_precision_score(positive, scores)
    assert metrics.average_precision(scores, positive) == pytest.approx(expected)


def test_three_of_four_correct_is_exactly_three_quarters():
    assert metrics.accuracy(np.array([0.9, 0.2, 0.5, 0.7]), np.array([1, 0, 0, 0], bool)) == 0.75


@pytest.mark.parametrize("truth", [[], [False] * 3, [True] * 3])
def test_one_class_leaves_ranking_metrics_undefined(truth):
    scores, positive = np.arange(len(truth), dtype=float), np.array(truth, bool)
    assert math.isnan(metrics.auroc(scores, positive))
    assert math.isnan(metrics.average_precision(scores, positive))


def test_calibration_error_by_hand():
    probabilities, positive = np.array([0.02, 0.08, 0.55, 1.0]), np.array([0, 1, 1, 1], bool)
    # Half the images miss by |0.5 - 0.05|, a quarter by |1 - 0.55|, a quarter by 0.
    assert metrics.calibration_error(probabilities, positive) == pytest.approx(0.3375)
    assert metrics.reliability(probabilities, positive)["images"] == [2, 0, 0, 0, 0, 1, 0, 0, 0, 1]


def test_platt_scaling_undoes_overconfidence():
    random = np.random.default_rng(0)
    true_logits = random.normal(-2, 1, 20_000)
    positive = random.random(20_000) < expit(true_logits)
    repaired = calibrate(np.outer(5 * true_logits + 3, [0, 1]), positive * 1, fits_offset=True)
    assert repaired.probabilities(np.array([[0, 3.0], [0, -7.0]]))[:, 1] == pytest.approx(
        [0.5, 0.119], abs=0.03
    )


def test_the_threshold_is_the_highest_that_reaches_the_sensitivity():
    scores = np.arange(10.0)
    positive = np.isin(scores, [1, 4, 6, 8, 9])
    assert metrics.threshold_for(0.8, scores, positive) == 4
    assert metrics.threshold_for(0.81, scores, positive) == 1
    assert metrics.sensitivity_specificity(scores, positive, 4) == (0.8, 0.6)


def test_the_bootstrap_resamples_patients_and_matches_the_known_standard_error():
    random = np.random.default_rng(0)
    positive = np.arange(400) < 100
    scores = random.normal(size=400) + positive
    patients = pd.Series([f"p{index}" for index in range(400)])
    once = PatientBootstrap(patients, 1000).aurocs(scores, positive, np.arange(400))
    wins = scores[positive, None] > scores[~positive]
    delong = math.sqrt(wins.mean(1).var() / 100 + wins.mean(0).var() / 300)
    assert once.std() == pytest.approx(delong, rel=0.1)

    # Five copies of each image tell nothing new, so the interval must not narrow.
    copies = PatientBootstrap(patients.repeat(5), 1000)
    np.testing.assert_allclose(
        copies.aurocs(scores.repeat(5), positive.repeat(5), np.arange(2000)), once
    )


def test_a_score_ignores_unknown_labels_and_takes_its_threshold_from_the_source(scratch):
    shift = Shift(targets=6)
    run = shift.run("source_only", steps=1)

    def write(path, rows, logits):
        pd.DataFrame({"row": rows, "logit_0": 0, "logit_1": logits}).to_csv(path, index=False)

    write(run.source_predictions, [0, 1, 3], [2.0, 1.0, 0.5])  # every third row is positive
    write(run.predictions(shift.target), range(6), [3, 1, -9, 9, -1, -2])
    labels = Labels.save("target", np.array([1, 0, -1, -1, 1, 0]))
    score = Scorer("auroc", shift.target, labels, EvaluationSettings(0.8, 20)).score(run)
    names = "images", "positives", "auroc", "accuracy", "sensitivity", "specificity", "source_auroc"
    assert [score[name] for name in names] == [4, 2, 0.75, 0.5, 0.5, 0.5, 0.5]
