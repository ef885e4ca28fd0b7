"""A random sample of the target to label, so that `evaluate` can say whether adapting helped."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.adapting.listing import Listing
from safeshift.adapting.model import Model
from safeshift.data.store import Indices

FEWEST = 200
POSITIVES_WANTED = 30  # of the rarest finding, or of the rarer of two classes
IMAGES_PER_CLASS = 10


def audit_size(model: Model, answers: pd.DataFrame, source_shares: list[float]) -> int:
    if len(model.classes) > 2:
        shares = answers["prediction"].value_counts(normalize=True)
        wanted = IMAGES_PER_CLASS * (shares >= 0.2 / len(model.classes)).sum()
    else:
        # The target's incidence is unknown, so take the lower of two guesses at it.
        guesses = [
            answers[f"probability_{name}"].mean() for name in model.findings or model.classes
        ]
        wanted = POSITIVES_WANTED / max(min(*source_shares, *guesses), 1e-9)
    return min(max(math.ceil(wanted), FEWEST), len(answers))


def audit_rows(candidates: NDArray[np.bool_], size: int, seed: int) -> Indices:
    """Any first part of it is random too, and a later round of labels keeps its order."""
    order = np.random.default_rng(seed).permutation(len(candidates))
    return order[candidates[order]][:size]


def to_fill_in(model: Model, target: Listing, rows: Indices) -> pd.DataFrame:
    """Without predictions, which would sway the labels."""
    table = pd.DataFrame({"path": target.images["name"].to_numpy()[rows]})
    if (target.images["patient"] != "").any():
        table["patient"] = pd.factorize(target.patients.iloc[rows])[0] + 1  # a number, not the id
    return table.assign(**dict.fromkeys(model.findings or ["label"], ""))
