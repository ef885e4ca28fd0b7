"""Singular values of a trained network's features, for Figure 3."""

import numpy as np
import torch
from numpy.typing import NDArray

from safeshift.run_folder import RunFolder
from safeshift.specs import Inputs, RunSpec
from safeshift.training.feed import Feed
from safeshift.training.network import load_method

SAMPLE = 512
LARGEST = 20


def spectra(
    spec: RunSpec, run: RunFolder, target: Inputs, device: torch.device
) -> dict[str, list[float]]:
    """The largest singular values for the source, each of its two classes, and the target."""
    feeds = [Feed.open(inputs, spec.model, device) for inputs in (spec.source, target)]
    method = load_method(spec, feeds[0], run.weights)
    random = np.random.default_rng(0)

    def spectrum(feed: Feed, members: NDArray[np.bool_]) -> list[float]:
        sample = random.permutation(np.flatnonzero(members))[:SAMPLE]
        f = torch.cat(list(feed.outputs(method.features, sample))).cpu()
        # Per row: otherwise the larger set would have the larger values by size alone.
        return (torch.linalg.svdvals(f)[:LARGEST] / len(f) ** 0.5).tolist()

    labels = spec.source_labels.read()
    return {
        "positive": spectrum(feeds[0], labels == 1),
        "negative": spectrum(feeds[0], labels == 0),
        "source": spectrum(feeds[0], labels >= 0),
        "target": spectrum(feeds[1], np.ones(len(target.cohort.read()), dtype=bool)),
    }
