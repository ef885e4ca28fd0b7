"""Computing a frozen backbone's features, once for each image."""

from pathlib import Path

import numpy as np
import torch

from safeshift.data.store import RowStore
from safeshift.files import write_text
from safeshift.models.backbones import build_backbone
from safeshift.models.inference import for_inference
from safeshift.progress import progress
from safeshift.specs import Inputs, ModelSettings
from safeshift.training.feed import Feed


def embed(pixels: Inputs, features: RowStore, model: ModelSettings, device: torch.device) -> None:
    torch.manual_seed(0)  # without pretrained weights, every domain still meets one network
    # In full float32, because the cache travels between machines and every run reads it.
    backbone = for_inference(build_backbone(model, torch.float32)).to(device)
    groups = features.missing(pixels.cohort.read()["digest"])
    with (
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
        progress(f"Embedding {pixels.cohort.domain}", sum(map(len, groups)), "images") as bar,
    ):
        for digests in groups:
            feed = Feed(RowStore(Path(pixels.store)).open(digests), model, device)
            rows = []
            for batch in feed.outputs(backbone, np.arange(len(digests))):
                rows.append(batch)
                bar.update(len(batch))
            features.add(digests, torch.cat(rows).cpu().numpy())
    write_text(features.receipt(pixels.cohort.key), "")
