"""Comparing the source with the target, without labels."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from safeshift.adapting.answers import Answerer
from safeshift.adapting.listing import Listing
from safeshift.adapting.outputs import NOTES
from safeshift.data.domain import Domain
from safeshift.evaluation.metrics import Floats, auroc
from safeshift.methods.parts.panel import PENALTY
from safeshift.methods.parts.ridge import FOLDS, for_classes, patient_folds
from safeshift.progress import say

SAMPLE = 600  # images of each site
PERPLEXITY = 30


@dataclass(frozen=True)
class Sites:
    auroc: float  # of telling them apart
    places: Floats  # on a map, within the unit square
    is_target: np.typing.NDArray[np.bool_]


def compare(domains: list[Domain], answerer: Answerer, seed: int) -> Sites:
    # The unadapted backbone's, since an adapted one would hide how far the sites differ.
    features = answerer.backbone(answerer.model.heads[0]["unadapted"].tensors)
    random = np.random.default_rng(seed)
    rows, patients, sides = [], [], []
    for side, domain in enumerate(domains):
        loader = answerer.loader(domain)
        sample = random.permutation(len(domain))[:SAMPLE]
        found = loader.outputs(features, sample)
        rows.append(answerer.model.views(found.shape[1])[0].of(found))
        patients += [f"{side} {name}" for name in domain.patients.iloc[sample]]
        sides += [side] * len(sample)
    x, y = F.normalize(torch.cat(rows).cpu()), torch.tensor(sides)
    is_target, separation = y.numpy() == 1, math.nan
    if y.bincount().min() >= 2 * FOLDS:
        folds = patient_folds(torch.from_numpy(pd.factorize(np.array(patients))[0]), y, seed)
        held_out = for_classes(x, y, 2, folds, PENALTY).held_out
        separation = auroc(held_out[:, 1].double().numpy(), is_target)
    return Sites(separation, layout(x.numpy()), is_target)


def layout(x: Floats) -> Floats:
    from sklearn.manifold import TSNE

    perplexity = min(PERPLEXITY, (len(x) - 1) / 3)
    places = TSNE(perplexity=perplexity, init="random", max_iter=500, random_state=0).fit_transform(
        x
    )
    return (places - places.min(0)) / np.maximum(np.ptp(places, axis=0), 1e-12)


def overlap(source: Listing, target: Listing) -> pd.DataFrame:
    """The target's images that the source has too, or whose patient it has. No id is given."""
    twins = dict(source.images[["pixels", "name"]].to_numpy())
    patients = set(source.images["patient"]) - {""}
    images = target.images.assign(twin=[twins.get(key) for key in target.images["pixels"]])
    return images.assign(
        same_image=images["twin"].notna(), same_patient=images["patient"].isin(patients)
    )


def report_overlap(source: Listing, target: Listing) -> pd.DataFrame:
    shared = overlap(source, target)
    for column, what in (
        ("same_image", "are in the source too"),
        ("same_patient", "have a patient id that the source has too"),
    ):
        if count := shared[column].sum():
            example = shared["name"][shared[column]].iloc[0]
            say(f"{count:,} target image(s) {what}, such as {example}. {NOTES} lists them.")
    return shared


def notes(listings: dict[str, Listing], shared: pd.DataFrame | None) -> pd.DataFrame:
    lines = [
        (name, side, f"left out: {why}")
        for side, listing in listings.items()
        for name, why in listing.left_out.items()
    ]
    for image in () if shared is None else shared.itertuples():
        if image.same_image:
            lines.append((image.name, "target", f"the same image is in the source: {image.twin}"))
        if image.same_patient:
            lines.append((image.name, "target", "the same patient id is in the source"))
    return pd.DataFrame(lines, columns=["path", "side", "note"], dtype=object)
