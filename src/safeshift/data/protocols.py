"""Which of a domain's images a task uses. This defines benchmarks, and so reads labels."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.data.cohort import UNKNOWN
from safeshift.data.splits import held_out


@dataclass(frozen=True)
class Protocol:
    """Which view of each domain a task takes."""

    source: str
    target: str
    scored: str = ""  # if not the images that were adapted on
    trained_as: str = ""  # the protocol whose runs it scores
    within: bool = False  # its target is the source's own domain


PROTOCOLS = {
    "partial": Protocol("whole", "shared"),
    "closed": Protocol("whole", "whole"),
    "random_classes": Protocol("whole", "random_classes"),
    "skewed": Protocol("whole", "skewed"),
    "one_class": Protocol("whole", "one_class"),
    "twenty_images": Protocol("whole", "twenty_images"),
    "no_shift": Protocol("half", "other_half", within=True),
    "unknown_classes": Protocol("known", "open"),
    "later_images": Protocol("whole", "shared", scored="other_classes", trained_as="partial"),
}
RANDOM_SHARE = 0.4  # of the classes, that a target of random classes keeps
RAREST_SHARE = 1 / 50  # of its images, that the rarest class of a skewed target keeps
KNOWN_SHARE = 2 / 3  # of the classes, that a source keeps when the target has more


@dataclass(frozen=True)
class View:
    kept: NDArray[np.bool_]
    labels: NDArray[np.int64]  # of the whole domain
    classes: int


@cache
def protocol_of(problem: str) -> Protocol:
    """With every field filled in. A finding has one view, with its labels, in every domain."""
    found = PROTOCOLS.get(problem) or Protocol(problem, problem)
    scored, trained_as = found.scored or found.target, found.trained_as or problem
    return replace(found, scored=scored, trained_as=trained_as)


def views(images: pd.DataFrame, classes: int, shared: list[int]) -> dict[str, View]:
    y = images["label"].to_numpy(dtype=np.int64)
    random = np.random.default_rng(len(y))
    order, everything = random.permutation(len(y)), np.ones(len(y), dtype=bool)
    place_in_class = pd.Series(order).groupby(y).rank().to_numpy() - 1
    share = RAREST_SHARE ** (random.permutation(classes) / (classes - 1))
    other_half = held_out(images["patient"], 0.5, seed=0, labels=y)
    known = round(KNOWN_SHARE * classes)
    masks = {
        "whole": everything,
        "shared": np.isin(y, shared),  # the classes keep the source's indices
        "other_classes": ~np.isin(y, shared),
        "skewed": place_in_class < (share * np.bincount(y, minlength=classes))[y],
        "one_class": y == random.integers(classes),
        "random_classes": np.isin(y, random.permutation(classes)[: round(RANDOM_SHARE * classes)]),
        "twenty_images": order < 20,
        "half": ~other_half,
        "other_half": other_half,
    }
    return {name: View(kept, y, classes) for name, kept in masks.items()} | {
        "known": View(y < known, y, known),
        # Images of the other classes are adapted on, and not scored.
        "open": View(everything, np.where(y < known, y, UNKNOWN), known),
    }
