"""Which level of a labelled folder names the classes."""

import re
from collections.abc import Sequence

import pandas as pd

from safeshift.adapting.classes import some
from safeshift.adapting.listing import Listing
from safeshift.data.class_names import SPLIT, class_key
from safeshift.errors import SafeshiftError

COUNTER = re.compile(r"[^\W\d]+[ _-]?\d+|\d{3,}")  # as ST0001, which an export repeats
FEWEST_PATIENT_FOLDERS = 5  # in each class


def class_level(listing: Listing, classes: Sequence[str]) -> int:
    """The level that holds most of `classes`, or else the first that is no wrapper or split."""
    levels, wanted = listing.levels, set(map(class_key, classes))
    named = [len(wanted & set(map(class_key, levels[at].dropna().unique()))) for at in levels]
    if any(named):
        return named.index(max(named))
    for at in levels:
        names, is_last = levels[at].dropna().unique(), at == levels.shape[1] - 1
        if all(map(SPLIT.fullmatch, names)) and len(names) > 1 and is_last:
            raise SafeshiftError(
                f"{listing.origin} has the splits {some(sorted(names))}, with no class folders in "
                "them. Give a table of labels. Or, if they are classes, name them with --class."
            )
        if is_last or not (len(names) == 1 or all(map(SPLIT.fullmatch, names))):
            refuse_two_readings(listing, at)
            return int(at)
    return 0


def refuse_two_readings(listing: Listing, at: int) -> None:
    """In site_a/cat and site_b/cat, and in cat/left and dog/left, either level may be meant."""
    levels = listing.levels
    if at + 1 not in levels or levels[at + 1].isna().any():
        return
    parents = levels[[at, at + 1]].drop_duplicates()[at + 1].value_counts()
    shared = [
        n for n in parents.index[parents > 1] if not (SPLIT.fullmatch(n) or COUNTER.fullmatch(n))
    ]
    has_splits = sum(map(bool, map(SPLIT.fullmatch, levels[at].unique()))) > 1
    if has_splits or (len(shared) > 1 and len(shared) >= len(parents) / 2):
        upper, lower = sorted(levels[at].unique()), sorted(parents.index)
        raise SafeshiftError(
            f"In {listing.origin} the classes may be {some(upper)}, or the folders in those: "
            f"{some(lower)}. Say which with --class-depth {at + 1} or --class-depth {at + 2}."
        )


def class_names(listing: Listing, at: int) -> pd.Series:
    """Empty for the images of a split that has no class folders, as a contest's test set."""
    levels = listing.levels.reindex(columns=range(at + 1))
    is_loose = levels[at].isna()
    for above in range(at):
        is_split = levels[above].map(lambda name: bool(SPLIT.fullmatch(str(name))))
        has_classes = levels[at].notna().groupby(levels[above].fillna("")).transform("any")
        is_loose &= ~(is_split & ~has_classes)
    if is_loose.any() or levels[at].isna().all():
        raise SafeshiftError(
            f"{listing.origin / listing.images['name'][is_loose.idxmax()]} is in no class folder. "
            "Labelled images go in one folder for each class, or in a table with a `path` column."
        )
    return levels[at].fillna("").astype(str)


def patient_folders(listing: Listing, at: int) -> pd.Series | None:
    """The folders just below the classes, if every class has enough to hold some out."""
    levels = listing.levels
    if at + 1 not in levels:
        return None
    fewest = levels.groupby(at)[at + 1].nunique().min()
    return levels[at + 1].fillna("").astype(str) if fewest >= FEWEST_PATIENT_FOLDERS else None
