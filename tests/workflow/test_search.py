"""The settings that `tuning` tries."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeshift.settings import SettingsError, merged
from safeshift.workflow.benchmarks import hospitals
from safeshift.workflow.params import validate
from safeshift.workflow.search import candidates

from support.shift import PARAMS

USUAL = validate(PARAMS)
SPACE = {
    "lr": {"low": 1e-4, "high": 0.1, "log": True},
    "threshold": {"low": 0, "high": 1},
    "batch_size": {"low": 8, "high": 64},
}


def tried(**tuning):
    tuning = type(USUAL.tuning)(**tuning)
    return candidates(hospitals(USUAL.model_copy(update={"tuning": tuning})))


def test_a_users_grid_replaces_the_usual_one():
    params = validate(merged(PARAMS, {"tuning": {"grid": {"floor": [0, 0.1]}}}))
    assert (params.tuning.row, params.tuning.grid) == (["bifine"], {"floor": [0, 0.1]})


def test_a_grid_gives_each_method_the_axes_that_it_has():
    grid = {"lr": [0.1], "margin": [2, 3], "gap_weight": [0.1, 1]}
    assert tried(row=["mdd", "daln"], grid=grid) == {
        "mdd lr=0.1 margin=2": ("mdd", {"snapshots": 1, "lr": 0.1, "margin": 2}),
        "mdd lr=0.1 margin=3": ("mdd", {"snapshots": 1, "lr": 0.1, "margin": 3}),
        "daln lr=0.1 gap_weight=0.1": ("daln", {"snapshots": 1, "lr": 0.1, "gap_weight": 0.1}),
        "daln lr=0.1 gap_weight=1": ("daln", {"snapshots": 1, "lr": 0.1, "gap_weight": 1}),
    }


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(0, 99), st.integers(2, 6))
def test_a_random_search_is_fair_seeded_in_range_and_can_grow(seed, budget):
    search = {"row": "all", "grid": SPACE, "seed": seed}
    rows = tried(**search, budget=budget)
    budgets = Counter(entry for entry, _ in rows.values())
    assert budgets == dict.fromkeys(set(USUAL.methods) - {"safe"}, budget)
    assert rows.items() <= tried(**search, budget=budget + 1).items()
    assert rows != tried(**search | {"seed": seed + 1}, budget=budget)
    of_st, of_dann = ([to for of, to in rows.values() if of == name] for name in ("st", "dann"))
    assert of_st[0] == {"snapshots": 1}
    assert [point["lr"] for point in of_st[1:]] == [point["lr"] for point in of_dann[1:]]
    for point in of_st[1:]:
        assert all(axis["low"] <= point[key] <= axis["high"] for key, axis in SPACE.items())
        assert (type(point["threshold"]), type(point["batch_size"])) == (float, int)


@pytest.mark.parametrize(
    ("tuning", "said"),
    [
        ({"row": ["dann", "st"], "grid": {"threshold": [0.5, 0.9]}}, "differ: dann 1, st 2"),
        ({"row": "st", "grid": SPACE}, "set tuning.budget"),
        ({"row": "st", "grid": {"threshold": [0.5, 0.9]}, "budget": 3}, "only 2 setting"),
        ({"row": "st", "grid": {"treshold": [0.5]}}, "Did you mean 'threshold'"),
        ({"row": "st", "grid": SPACE, "budget": 10**9}, "the limit is"),
        ({"row": "st", "grid": {"snapshots": [0, 1]}}, "snapshots change no result"),
        ({"row": "safe", "grid": {"lr": [0.1]}}, "safe has no checkpoint"),
        ({"row": "bifine", "grid": {"lr": [0.1]}}, "`methods` has no entry 'bifine'"),
    ],
)
def test_a_search_that_cannot_be_run_fairly_is_refused(tuning, said):
    with pytest.raises(SettingsError, match=said):
        tried(**tuning)
