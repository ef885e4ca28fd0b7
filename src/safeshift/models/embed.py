"""Computing a frozen backbone's features, once for each image."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch

from safeshift.data.store import RowStore
from safeshift.models.backbones import Backbone, build_backbone, moved
from safeshift.models.loader import Loader
from safeshift.progress import progress
from safeshift.specs import ModelSettings


def frozen_backbone(model: ModelSettings, weights: Path | None = None) -> Backbone:
    # Without pretrained weights, every domain still meets one network.
    torch.default_generator.manual_seed(0)
    return build_backbone(model, getattr(torch, model.feature_precision), weights)


def for_inference(backbone: Backbone, device: torch.device) -> Backbone:
    """Rearranged for speed. Its outputs change only by rounding."""
    backbone.eval()
    if type(backbone.body).__name__ == "ResNet":  # not every architecture can be traced
        from torch.fx.experimental.optimization import fuse

        backbone.body = fuse(backbone.body, inplace=True)  # BatchNorm into the convolutions
    return moved(backbone, device)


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
            loader, rows = Loader(pixels.open(group, locations), model, device), []
            starts = range(loader.batch_size, len(group), loader.batch_size)
            batches = np.split(np.arange(len(group)), starts)
            for batch in pool.map(partial(loader.outputs, backbone), batches):
                rows.append(batch)
                bar.update(len(batch))
            features.add(group, torch.cat(rows).cpu().numpy())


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
