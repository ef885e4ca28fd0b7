"""Keeping the copies of a source image on one side of every split."""

from dataclasses import replace

import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn import functional as F

from safeshift.data.domain import Domain
from safeshift.data.splits import joined
from safeshift.data.store import Indices
from safeshift.methods.parts.copies import copies, copy_radius
from safeshift.models.loader import Loader
from safeshift.models.views import first_view

THUMBNAIL = 16  # pixels on a side


def held_together(
    source: Domain, loader: Loader, labels: list[Indices]
) -> tuple[Domain, list[str]]:
    """The source, with the patients who share a picture as one, and what to tell the user."""
    x = loader.outputs(lambda rows: signature(first_view(loader.model, rows)))
    radius = copy_radius(x, loader.send(labels[0].copy()))
    patients, found = source.patients, copies(x, radius).cpu().numpy()
    groups = joined(patients, found)
    # Holding out most of a class at once would leave nothing to learn it from.
    is_too_large = np.zeros(len(source), dtype=bool)
    for y in map(pd.Series, labels):
        share = y.groupby([y, groups.to_numpy()]).transform("size") / y.map(y.value_counts())
        is_too_large |= groups.isin(groups[((share > 0.5) & (y >= 0)).to_numpy()]).to_numpy()
    is_too_large &= groups.isin(groups[groups != patients]).to_numpy()
    groups, notes = groups.mask(is_too_large, patients), []
    if count := (groups != patients).sum():
        notes.append(
            f"{count:,} source image(s) are copies or near copies of others, or share a patient "
            "with one. They stay on one side of every split."
        )
    if count := is_too_large.sum():
        notes.append(
            f"{count:,} source images are nearly identical and make up most of their class, so "
            "they cannot be kept apart. Scores and confidence for that class say little."
        )
    return replace(source, patients=groups), notes


def signature(x: Tensor) -> Tensor:
    if x.dim() == 2:
        return F.normalize(x)
    return F.interpolate(x, THUMBNAIL, mode="bilinear", antialias=True).flatten(1)
