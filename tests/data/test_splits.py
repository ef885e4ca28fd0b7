import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from safeshift.data.splits import held_out, split_target

images = st.lists(st.tuples(st.integers(0, 25), st.integers(0, 1)), min_size=1, max_size=80)


@given(images, st.floats(0.01, 0.99), st.integers(0, 99))
def test_no_patient_is_on_both_sides_and_a_positive_stays_to_train_on(rows, share, seed):
    patients, labels = pd.Series([f"p{p}" for p, _ in rows]), np.array([y for _, y in rows])
    held = held_out(patients, share, seed, labels)
    assert not set(patients[held]) & set(patients[~held])
    assert labels[~held].max() == labels.max()


def test_a_tenth_of_each_stratum_is_held_out():
    patients = pd.Series([f"p{index // 3}" for index in range(300)])
    labels = (np.arange(300) % 15 == 0).astype(int)  # one image of every fifth patient
    splits = [held_out(patients, 0.1, seed, labels) for seed in range(3)]
    for held in splits:
        assert (patients[held].nunique(), held.sum(), labels[held].sum()) == (10, 30, 2)
    assert not np.array_equal(splits[0], splits[1])


def test_the_target_is_whole_unless_patients_are_held_out():
    patients = pd.Series([f"p{index // 3}" for index in range(30)])
    assert all(part.all() for part in split_target(patients, 0))
    adapted, scored = split_target(patients, 0.3)
    assert (adapted.sum(), scored.sum()) == (21, 9)
    assert not set(patients[adapted]) & set(patients[scored])
