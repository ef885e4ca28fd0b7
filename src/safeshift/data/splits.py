"""Holding out whole patients."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


def held_out(
    patients: pd.Series, share: float, seed: int, labels: NDArray[np.int64] | None = None
) -> NDArray[np.bool_]:
    """Mark the images of `share` of the patients.

    With labels, patients are stratified by their highest one: for a finding, by whether they
    ever had it. A stratum of two or more patients is on both sides; a lone patient stays in.
    """
    if share == 0:
        return np.zeros(len(patients), dtype=bool)
    classes = np.zeros(len(patients), dtype=np.int64) if labels is None else labels
    strata = pd.Series(classes).groupby(patients.to_numpy()).max()
    random = np.random.default_rng(seed)
    chosen: list[str] = []
    for _, members in strata.groupby(strata):
        count = min(max(round(share * len(members)), 1), len(members) - 1)
        chosen.extend(members.index[random.permutation(len(members))[:count]])
    return patients.isin(chosen).to_numpy()


def joined(patients: pd.Series, copies: ArrayLike) -> pd.Series:
    """Patients who share a value of `copies` become one, under the first of their ids."""
    (patient, ids), (copy, _) = pd.factorize(patients), pd.factorize(np.asarray(copies))
    if copy.max(initial=-1) + 1 == len(copy):
        return patients
    group = components(np.stack([patient, len(ids) + copy]), len(ids) + len(copy))[patient]
    return patients.groupby(group).transform("first")


def components(pairs: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """A number for each of `count` things, shared by those that the pairs (2, n) connect."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(pairs.shape[1], dtype=bool), tuple(pairs)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def split_target(patients: pd.Series, share: float) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the target images to adapt on and those to score. With no share, both are all."""
    # One split for every seed and method, so that their scores are paired.
    scored = held_out(patients, share, seed=0)
    return ~scored, scored if share else ~scored
