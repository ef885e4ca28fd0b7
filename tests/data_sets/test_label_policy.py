from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeshift.data.findings import FINDINGS, Mention, View
from safeshift.data.labels import LabelPolicy, binarize, count_labels

PAPER = LabelPolicy("positive", "negative", "frontal", one_image_per_patient=False)


def table(*rows):
    """Each row is a patient, a view and what is said of all six findings."""
    return pd.DataFrame(
        {"image": f"i{index}", "patient": patient, "view": view, **dict.fromkeys(FINDINGS, said)}
        for index, (patient, view, said) in enumerate(rows)
    )


def values(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("uncertain", "blank", "expected", "labelled", "positive"),
    [
        ("positive", "negative", [1, 0, 1, 0, None], 4, 2),
        ("positive", "left_out", [1, 0, 1, None, None], 3, 2),
        ("negative", "negative", [1, 0, 0, 0, None], 4, 1),
        ("negative", "left_out", [1, 0, 0, None, None], 3, 1),
        ("left_out", "negative", [1, 0, None, 0, None], 3, 1),
        ("left_out", "left_out", [1, 0, None, None, None], 2, 1),
    ],
)
def test_uncertain_and_blank(uncertain, blank, expected, labelled, positive):
    said = ("positive", "negative", "uncertain", "blank", "unknown")
    mentions = table(*((word, "frontal", word) for word in said))
    labels = binarize(mentions, replace(PAPER, uncertain=uncertain, blank=blank))
    for finding in FINDINGS:
        assert values(labels[finding]) == expected
        assert count_labels(labels)[finding] == {"labelled": labelled, "positive": positive}


@pytest.mark.parametrize(
    ("views", "one", "images"),
    [
        ("frontal", False, ["i1", "i2", "i4"]),
        ("lateral", False, ["i0"]),
        ("all", False, ["i0", "i1", "i2", "i3", "i4"]),
        ("frontal", True, ["i1", "i4"]),
        ("lateral", True, ["i0"]),
        ("all", True, ["i0", "i3"]),
    ],
)
def test_views_are_chosen_before_one_image_per_patient(views, one, images):
    rows = [("a", "lateral"), ("a", "frontal"), ("a", "frontal"), ("b", "other"), ("b", "frontal")]
    mentions = table(*((*row, "negative") for row in rows))
    labels = binarize(mentions, replace(PAPER, views=views, one_image_per_patient=one))
    assert labels["image"].tolist() == images


def test_one_image_per_patient_borrows_no_label_from_a_later_study():
    mentions = table(("a", "frontal", "blank"), ("a", "frontal", "positive"))
    labels = binarize(mentions, replace(PAPER, blank="left_out", one_image_per_patient=True))
    assert values(labels.iloc[0]) == ["i0", "a", *[None] * 6]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from(View), st.sampled_from(Mention)),
        min_size=1,
        max_size=8,
    ),
    st.builds(LabelPolicy),
)
def test_no_policy_changes_a_definite_or_unknown_label(rows, policy):
    mentions = table(*rows)
    labels = binarize(mentions, policy)
    said = mentions.set_index("image")["edema"]
    fixed = {"positive": 1, "negative": 0, "unknown": None}
    for image, value in zip(labels["image"], values(labels["edema"]), strict=True):
        assert value == fixed.get(said[image], value)
    eligible = [patient for patient, view, _ in rows if policy.views in ("all", view)]
    kept = list(dict.fromkeys(eligible)) if policy.one_image_per_patient else eligible
    assert labels["patient"].tolist() == kept
