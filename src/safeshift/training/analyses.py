"""Looks into a finished run: each paper's Figure 3, and what a few target labels would add."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from safeshift.data.store import Indices
from safeshift.methods.parts.base import Method
from safeshift.models.loader import Loader
from safeshift.models.views import View
from safeshift.training.few_labels import Layout, refit, worth_labelling

SPECTRUM_SAMPLE, LARGEST = 512, 20
MAP_SAMPLE, PERPLEXITY = 1000, 30  # images of each domain
LABEL_COUNTS = 10, 20, 25, 40, 50, 100, 200
FEWEST_SCORED = 10


@dataclass(frozen=True)
class Finished:
    """`loaders` and `labels` are of the "source" and the "target"."""

    method: Method
    loaders: dict[str, Loader]
    labels: dict[str, Indices]
    seed: int

    def features(self, side: str, rows: Indices) -> Tensor:
        return self.loaders[side].outputs(self.method.features, rows).cpu()


def spectra(run: Finished) -> dict[str, list[Any]]:
    """The largest singular values for the source, each of its two classes, and the target."""
    features, labels = run.features, run.labels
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


def tsne(run: Finished) -> dict[str, list[Any]]:
    """Each point's place, domain and class. The labels only colour the points."""
    from sklearn.manifold import TSNE

    random, features, labels = np.random.default_rng(0), run.features, run.labels
    samples = {side: random.permutation(len(y))[:MAP_SAMPLE] for side, y in labels.items()}
    f = torch.cat([features(side, sample) for side, sample in samples.items()]).numpy()
    layout = TSNE(perplexity=min(PERPLEXITY, (len(f) - 1) / 3), metric="cosine", random_state=0)
    x, y = layout.fit_transform(f).astype(float).round(2).T.tolist()
    domain = [side for side, sample in samples.items() for _ in sample]
    label = np.concatenate([labels[side][sample] for side, sample in samples.items()]).tolist()
    return {"x": x, "y": y, "domain": domain, "label": label}


def few_labels(run: Finished) -> dict[str, list[Any]]:
    """Accuracy on the rest, once some images are labelled. These labels are given on purpose."""
    method, loader = run.method, run.loaders["target"]
    y, log_p = loader.send(run.labels["target"].copy()), loader.outputs(method).log_softmax(1)
    if not method.setup.frozen:
        loader = loader.over(loader.outputs(method.backbone).cpu().numpy())
    views = [view for view in method.setup.views if view in method.used_views()]
    z = loader.outputs(Layout.of(views or [View.whole(loader.rows.shape[1])], loader, run.seed))
    every, counts = np.arange(len(y)), [n for n in LABEL_COUNTS if n + FEWEST_SCORED <= len(y)]
    orders = {
        "chosen": worth_labelling(z, log_p.exp(), every, every[:0], max(LABEL_COUNTS), run.seed),
        "random": np.random.default_rng(run.seed).permutation(every),
    }
    found: dict[str, list[Any]] = {"labels": [0, *counts]}
    for name, order in orders.items():
        right = [log_p.argmax(1) == y]
        for rows in (order[:count] for count in counts):
            fitted = refit(z[rows], log_p[rows], y[rows], torch.arange(len(rows)), run.seed)
            right.append((fitted(z, log_p).argmax(1) == y)[np.setdiff1d(every, rows)])
        found[name] = [float(hits.float().mean()) for hits in right]
    return found
