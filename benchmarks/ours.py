"""safeshift's side of each comparison, in images per second."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.workload import FEATURE_BATCH, FEATURE_WIDTH
from safeshift.data.preprocess import decode_new, digest_files
from safeshift.data.store import RowStore
from safeshift.models.inference import for_inference
from safeshift.registry import traits
from safeshift.specs import Design, ModelSettings, TrainingSettings
from safeshift.training.batches import Pool
from safeshift.training.device import choose_device, compile_if_it_pays
from safeshift.training.embed import add_features, frozen_backbone
from safeshift.training.feed import Feed
from safeshift.training.learn import Learner, Source
from safeshift.training.loop import take_step
from safeshift.training.optimiser import Optimiser

PARAMS = yaml.safe_load((Path(__file__).parents[1] / "params.yaml").read_bytes())


def model_of(work, preset):
    settings = PARAMS["presets"][preset]["model"]
    return ModelSettings(**settings | {"backbone": work.backbone, "pretrained": False})


def cached(work, files, channels):
    """Hash and decode the files into a new cache."""
    store = RowStore(Path(tempfile.mkdtemp(dir=work.folder)))
    with ThreadPoolExecutor(work.threads) as pool:
        digests = digest_files("images", files, store.folder, pool)
        decode_new("images", dict(zip(digests, files, strict=True)), store, 256, channels, pool)
    return store, digests


def preprocess(work):
    files = work.files("radiographs")
    return work.rate(lambda: cached(work, files, 1), 0, 1, len(files))


def features(work):
    """From the files, so hashing, decoding and writing both caches are counted."""
    model, files = model_of(work, "frozen"), work.files("small")
    backbone = for_inference(frozen_backbone(model), choose_device(work.threads))

    def embed(files):
        pixels, digests = cached(work, files, 3)
        add_features("images", digests, pixels, RowStore(pixels.folder / "f"), backbone, model)

    embed(files[:8])
    return work.rate(lambda: embed(files), 0, 1, len(files))


def stepper(method, model, feed, steps, **training):
    accepted = traits(method).options
    options = {key: value for key, value in PARAMS["methods"][method].items() if key in accepted}
    settings = TrainingSettings(**PARAMS["training"] | training)
    rows = np.arange(len(feed.rows))
    design = Design(method, options, 0, 2, model, replace(settings, steps=steps))
    learner = Learner(design, Source("", feed, rows % 2, pd.Series(rows)), Pool(feed, rows))
    compile_if_it_pays(learner.method, feed.device, settings.steps)  # as a whole run would
    optimiser = Optimiser(learner.method, settings)
    stream = learner.batches().stream(range(steps), ahead=feed.device.type == "cuda")
    return lambda: take_step(learner.method, optimiser, next(stream))


def finetune(work):
    """From the cache, which a study fills once for all its runs."""
    model, (store, digests) = model_of(work, "paper"), cached(work, work.files("small"), 3)
    feed = Feed(store.open(digests), model, choose_device(work.threads))
    step = stepper("dann", model, feed, work.warm_steps + work.steps, batch_size=work.batch)
    return work.rate(step, work.warm_steps, work.steps, 2 * work.batch)


def dca_step(work):
    model = model_of(work, "frozen")
    rows = np.random.default_rng(0).random((4096, FEATURE_WIDTH), dtype=np.float32)
    feed = Feed(rows, model, choose_device(1))
    step = stepper("dca", model, feed, 10 + work.frozen_steps, batch_size=FEATURE_BATCH)
    return work.rate(step, 10, work.frozen_steps, 2 * FEATURE_BATCH)
