"""A finished run's features, as each paper's Figure 3 shows them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from safeshift.data.store import Indices

Features = Callable[[str, Indices], Tensor]  # of some images of the "source" or the "target"
Labelled = dict[str, Indices]  # the labels of each

SPECTRUM_SAMPLE, LARGEST = 512, 20
MAP_SAMPLE, PERPLEXITY = 1000, 30  # images of each domain


def spectra(features: Features, labels: Labelled) -> dict[str, list[Any]]:
    """The largest singular values for the source, each of its two classes, and the target."""
    random, y_s, found = np.random.default_rng(0), labels["source"], {}
    for name, side, members in (
        ("positive", "source", y_s == 1),
        ("negative", "source", y_s == 0),
        ("source", "source", y_s >= 0),
        ("target", "target", np.ones_like(labels["target"])),
    ):
        f = features(side, random.permutation(np.flatnonzero(members))[:SPECTRUM_SAMPLE])
        # Per row: otherwise the larger set would have the larger values by size alone.
        found[name] = (torch.linalg.svdvals(f)[:LARGEST] / len(f) ** 0.5).tolist()
    return found


def tsne(features: Features, labels: Labelled) -> dict[str, list[Any]]:
    """Each point's place, domain and class. The labels only colour the points."""
    from sklearn.manifold import TSNE

    random = np.random.default_rng(0)
    samples = {side: random.permutation(len(y))[:MAP_SAMPLE] for side, y in labels.items()}
    f = torch.cat([features(side, sample) for side, sample in samples.items()]).numpy()
    layout = TSNE(perplexity=min(PERPLEXITY, (len(f) - 1) / 3), metric="cosine", random_state=0)
    x, y = layout.fit_transform(f).astype(float).round(2).T.tolist()
    domain = [side for side, sample in samples.items() for _ in sample]
    label = np.concatenate([labels[side][sample] for side, sample in samples.items()]).tolist()
    return {"x": x, "y": y, "domain": domain, "label": label}
