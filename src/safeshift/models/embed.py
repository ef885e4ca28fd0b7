"""Computing a frozen backbone's features, once for each image."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from safeshift.data.row_keys import name_key, origin_of
from safeshift.data.store import Indices, RowStore
from safeshift.models.backbones import Backbone, build_backbone, moved
from safeshift.models.disturb import all_disturbed
from safeshift.models.int8 import Int8
from safeshift.models.loader import Loader
from safeshift.models.stages import Trunk, split
from safeshift.models.text import embed_names
from safeshift.models.views import Views
from safeshift.progress import progress
from safeshift.specs import ModelSettings


def frozen_backbone(
    model: ModelSettings, weights: Mapping[str, Path] | None = None, unused: Collection[str] = ()
) -> Backbone:
    """`weights` replace a backbone's usual file. `unused` names views that need not be computed."""
    # Without pretrained weights, every domain still meets one network.
    torch.default_generator.manual_seed(0)
    weights = weights or {}
    if model.feature_precision == "int8":
        return Int8(build_backbone(model, torch.float32, weights.get(model.backbone)), model.crop)
    precision = getattr(torch, model.feature_precision)
    if model.tail:
        return split(build_backbone(model, precision, weights.get(model.backbone)))[0]
    if not model.views:
        return build_backbone(model, precision, weights.get(model.backbone))
    backbone = Views(model, weights, unused)
    backbone.precision = precision
    return backbone


def for_inference(backbone: Backbone, device: torch.device) -> Backbone:
    """Rearranged for speed. Its outputs change only by rounding."""
    for part in [module for module in backbone.eval().modules() if isinstance(module, Backbone)]:
        # Not every architecture can be traced.
        if type(part.body).__name__ == "ResNet" or isinstance(part, Trunk):
            from torch.fx.experimental.optimization import fuse

            part.body = fuse(part.body, inplace=True)  # BatchNorm into the convolutions
    for module in backbone.modules():
        if type(module) is torch.nn.Linear:  # once, where autocast would for every batch
            module.to(backbone.precision)
    return moved(backbone, device)


def add_features(
    name: str,
    keys: Iterable[str],
    pixels: RowStore,
    features: RowStore,
    backbone: Backbone,
    model: ModelSettings,
) -> None:
    """The keys are all of images, or all of disturbed copies."""
    groups, locations, device = features.missing(keys), pixels.locations(), backbone.mean.device

    def embedded(loader: Loader, group: list[str], batch: Indices) -> Tensor:
        if origin_of(group[0]) == group[0]:
            return loader.outputs(backbone, batch)
        copies = [group[at] for at in batch]
        return loader.outputs(lambda images: backbone(all_disturbed(images, copies)), batch)

    with (
        progress(f"Embedding {name}", sum(map(len, groups)), "images") as bar,
        a_batch_for_each_core(device) as pool,
    ):
        for group in groups:
            images = pixels.open(list(map(origin_of, group)), locations)
            loader, rows = Loader(images, model, device), []
            starts = range(loader.batch_size, len(group), loader.batch_size)
            batches = np.split(np.arange(len(group)), starts)
            for batch in pool.map(partial(embedded, loader, group), batches):
                rows.append(batch)
                bar.update(len(batch))
            features.add(group, torch.cat(rows).cpu().numpy())


def add_names(names: Sequence[str], features: RowStore, backbone: str, weights: Path) -> None:
    by_key = {name_key(name): name for name in names}
    for group in features.missing(by_key):
        features.add(group, embed_names([by_key[key] for key in group], backbone, weights).numpy())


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
