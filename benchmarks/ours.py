"""safeshift's side of each comparison, in images per second."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.workload import FEATURE_BATCH, FEATURE_WIDTH
from safeshift.data.domain import Domain, Task
from safeshift.image_cache import ImageCache
from safeshift.models.embed import for_inference, frozen_backbone
from safeshift.registry import traits
from safeshift.specs import Config, ModelSettings, TrainingSettings
from safeshift.training.device import choose_device, compile_if_it_pays
from safeshift.training.loop import take_step
from safeshift.training.optimiser import Optimiser
from safeshift.training.trainer import Trainer

PARAMS = yaml.safe_load((Path(__file__).parents[1] / "params.yaml").read_bytes())


def model_of(work, preset, **changes):
    settings = PARAMS["presets"][preset]["model"]
    return ModelSettings(**settings | {"backbone": work.backbone, "pretrained": False} | changes)


def cached(work, files, channels, preset="paper"):
    """Hash and decode the files into a new cache."""
    (work.folder / "caches").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=work.folder / "caches"))
    cache = ImageCache(folder, model_of(work, preset), channels, "bilinear", None)
    return cache, cache.add("images", files, work.threads)[0]


def preprocess(work, kind):
    """Starting its processes is counted."""
    files, channels = work.files(kind), 1 if kind == "radiographs" else 3
    cached(work, files[:2], channels)
    rate = work.rate(lambda: cached(work, files, channels), 0, 1, len(files))
    shutil.rmtree(work.folder / "caches")
    return rate


def features(work, precision):
    """From the files, so hashing, decoding and writing both caches are counted."""
    model, files = model_of(work, "frozen", feature_precision=precision), work.files("small")
    backbone = for_inference(frozen_backbone(model), choose_device(work.threads))

    def embed(files):
        cache, digests = cached(work, files, 3, "frozen")
        cache.embed("images", digests, backbone)

    embed(files[:8])
    return work.rate(lambda: embed(files), 0, 1, len(files))


def stepper(method, model, rows, device, steps, **training):
    accepted = traits(method).options
    options = {key: value for key, value in PARAMS["methods"][method].items() if key in accepted}
    settings = TrainingSettings(**PARAMS["training"] | training)
    domain = Domain("", rows, pd.Series(range(len(rows))))
    config = Config(method, options, model, replace(settings, steps=steps), 0)
    trainer = Trainer(Task(domain, np.arange(len(rows)) % 2, 2, domain), config, device)
    compile_if_it_pays(trainer.method, device, settings.steps)  # as a whole run would
    optimiser = Optimiser(trainer.method, settings)
    stream = trainer.batches().stream(range(steps), ahead=device.type == "cuda")
    return lambda: take_step(trainer.method, optimiser, next(stream))


def finetune(work):
    """From the cache, which a study fills once for all its runs."""
    cache, digests = cached(work, work.files("small"), 3)
    given = cache.model, cache.store.open(digests), choose_device(work.threads)
    step = stepper("dann", *given, work.warm_steps + work.steps, batch_size=work.batch)
    return work.rate(step, work.warm_steps, work.steps, 2 * work.batch)


def dca_step(work):
    rows = np.random.default_rng(0).random((4096, FEATURE_WIDTH), dtype=np.float32)
    given = model_of(work, "frozen"), rows, choose_device(1)
    step = stepper("dca", *given, 10 + work.frozen_steps, batch_size=FEATURE_BATCH)
    return work.rate(step, 10, work.frozen_steps, 2 * FEATURE_BATCH)
