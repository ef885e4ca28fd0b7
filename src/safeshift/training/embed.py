"""Computing a frozen backbone's features, once for each image."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from safeshift.data.store import RowStore
from safeshift.files import write_text
from safeshift.models.backbones import Backbone, build_backbone
from safeshift.models.inference import for_inference
from safeshift.progress import progress
from safeshift.specs import Inputs, ModelSettings
from safeshift.training.feed import Feed


def embed(pixels: Inputs, features: RowStore, model: ModelSettings, device: torch.device) -> None:
    backbone = for_inference(frozen_backbone(model), device)
    digests, name = pixels.cohort.read()["digest"], pixels.cohort.domain
    add_features(name, digests, RowStore(Path(pixels.store)), features, backbone, model)
    write_text(features.receipt(pixels.cohort.key), "")


def frozen_backbone(model: ModelSettings, weights: Path | None = None) -> Backbone:
    # Without pretrained weights, every domain still meets one network.
    torch.default_generator.manual_seed(0)
    return build_backbone(model, getattr(torch, model.feature_precision), weights)


def add_features(
    name: str,
    digests: Iterable[str],
    pixels: RowStore,
    features: RowStore,
    backbone: Backbone,
    model: ModelSettings,
) -> None:
    groups, locations, device = features.missing(digests), pixels.locations(), backbone.mean.device
    with (
        progress(f"Embedding {name}", sum(map(len, groups)), "images") as bar,
        a_batch_for_each_core(device) as pool,
    ):
        for group in groups:
            feed = Feed(pixels.open(group, locations), model, device)
            starts = range(feed.batch_size, len(group), feed.batch_size)
            rows = []
            for batch in pool.map(
                partial(outputs, feed, backbone), np.split(np.arange(len(group)), starts)
            ):
                rows.append(batch)
                bar.update(len(batch))
            features.add(group, torch.cat(rows).cpu().numpy())


def outputs(feed: Feed, backbone: Backbone, indices: NDArray[np.int64]) -> torch.Tensor:
    return torch.cat(list(feed.outputs(backbone, indices)))


@contextmanager
def a_batch_for_each_core(device: torch.device) -> Iterator[ThreadPoolExecutor]:
    """Faster than sharing each batch among them, and the bytes do not depend on their number."""
    threads = torch.get_num_threads()
    workers = threads if device.type == "cpu" else 1
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)  # at Ctrl-C, the waiting batches are dropped
        torch.set_num_threads(threads)
