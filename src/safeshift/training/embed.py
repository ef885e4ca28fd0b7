"""Computing a frozen backbone's features, once for each image."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from safeshift.data.store import RowStore
from safeshift.files import write_text
from safeshift.models.backbones import Backbone, build_backbone
from safeshift.models.inference import for_inference
from safeshift.progress import progress
from safeshift.specs import Inputs, ModelSettings
from safeshift.training.feed import Feed


def embed(pixels: Inputs, features: RowStore, model: ModelSettings, device: torch.device) -> None:
    backbone = for_inference(frozen_backbone(model)).to(device)
    digests, name = pixels.cohort.read()["digest"], pixels.cohort.domain
    add_features(name, digests, RowStore(Path(pixels.store)), features, backbone, model)
    write_text(features.receipt(pixels.cohort.key), "")


def frozen_backbone(model: ModelSettings, weights: Path | None = None) -> Backbone:
    torch.manual_seed(0)  # without pretrained weights, every domain still meets one network
    # In full float32, because the cache travels between machines and every run reads it.
    return build_backbone(model, torch.float32, weights)


def add_features(
    name: str,
    digests: Iterable[str],
    pixels: RowStore,
    features: RowStore,
    backbone: Backbone,
    model: ModelSettings,
) -> None:
    groups, locations = features.missing(digests), pixels.locations()
    with (
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        progress(f"Embedding {name}", sum(map(len, groups)), "images") as bar,
    ):
        for group in groups:
            feed = Feed(pixels.open(group, locations), model, backbone.mean.device)
            rows = []
            for batch in feed.outputs(backbone, np.arange(len(group))):
                rows.append(batch)
                bar.update(len(batch))
            features.add(group, torch.cat(rows).cpu().numpy())
