"""A map of a finished run's features, for BiFine's Figure 3."""

from typing import Any

import numpy as np
import torch

from safeshift.data.cohort import Labels
from safeshift.run_folder import RunFolder
from safeshift.specs import Inputs, RunSpec
from safeshift.training.feed import Feed
from safeshift.training.network import load_method

SAMPLE = 1000  # images of each domain
PERPLEXITY = 30


def tsne(
    spec: RunSpec, run: RunFolder, target: Inputs, target_labels: Labels, device: torch.device
) -> dict[str, list[Any]]:
    """Each point's place, domain and class. The labels only colour the points."""
    from sklearn.manifold import TSNE

    sides = {"source": (spec.source, spec.source_labels), "target": (target, target_labels)}
    feeds = {side: Feed.open(inputs, spec.model, device) for side, (inputs, _) in sides.items()}
    method = load_method(spec, feeds["source"], run.weights)
    random = np.random.default_rng(0)
    features: list[torch.Tensor] = []
    points = []
    for side, (_, labels) in sides.items():
        y = labels.read()
        sample = random.permutation(len(y))[:SAMPLE]
        features.extend(feeds[side].outputs(method.features, sample))
        points += [(side, label) for label in y[sample].tolist()]
    f = torch.cat(features).cpu().numpy()
    perplexity = min(PERPLEXITY, (len(f) - 1) / 3)
    places = TSNE(perplexity=perplexity, metric="cosine", random_state=0).fit_transform(f)
    x, y = places.astype(float).round(2).T
    domain, label = map(list, zip(*points, strict=True))
    return {"x": x.tolist(), "y": y.tolist(), "domain": domain, "label": label}
