"""A small, learnable shift, put through the product's own preprocessing. Needs no pydantic."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from PIL import Image

from safeshift.data.cohort import CACHE
from safeshift.data.domain import Domain, Task
from safeshift.data.findings import FINDINGS
from safeshift.data.sets.base import DataSet
from safeshift.evaluation.metrics import auroc
from safeshift.evaluation.scores import labelled
from safeshift.image_cache import ImageCache
from safeshift.models.embed import for_inference, frozen_backbone
from safeshift.registry import built_in, method_class, traits
from safeshift.run_folder import Inputs, RunFolder, RunSpec, open_domain
from safeshift.specs import Config, ModelSettings, TrainingSettings
from safeshift.training.batches import Batches
from safeshift.training.run import predict_target, train
from safeshift.training.trainer import Trainer
from safeshift.workflow.preprocess import preprocess

ROOT = Path(__file__).parents[2]
PARAMS = yaml.safe_load((ROOT / "params.yaml").read_text())
METHODS = built_in()
LOOP_METHODS = [name for name in METHODS if method_class(name).answers_from_loop]
QUICK = {"critic_steps": 3, "discriminator_width": 8, "train_backbone": True}
QUICK |= {"coral_weight": 1.0}  # the shipped one suits a bottleneck 16 times as wide
CPU = torch.device("cpu")

MODEL = ModelSettings("small", False, False, 10, 8, True, bottleneck_width=16, hidden_width=16)
FROZEN = replace(MODEL, frozen=True)
TAIL = replace(MODEL, tail=True)
TRAINING = TrainingSettings(
    **PARAMS["training"]
    | {"steps": 10, "batch_size": 16, "lr": 0.02, "backbone_lr_factor": 1, "mixed_precision": False}
)


class Folder(DataSet):
    instructions = ""

    def label_files(self):
        return []

    def read(self):
        raise NotImplementedError


def options_of(method):
    accepted = traits(method).options
    entry = PARAMS["methods"].get(method, PARAMS["partial_methods"].get(method, {})) | QUICK
    return {key: value for key, value in entry.items() if key in accepted}


def write_domain(name, count, background, model=MODEL, relabel=lambda labels: labels):
    """Every third image shows a bright bar. Returns the domain's inputs and labels."""
    random = np.random.default_rng(background)
    positive = np.arange(count) % 3 == 0
    pictures = random.normal(background, 20, (count, 10, 10))
    pictures[positive, 3:7] += 80
    folder = Path("raw") / name
    folder.mkdir(parents=True, exist_ok=True)
    keys = [f"{index:04d}" for index in range(count)]
    for key, picture in zip(keys, pictures.clip(0, 255).astype(np.uint8), strict=True):
        Image.fromarray(picture).save(folder / f"{key}.png")
    labels = pd.array(relabel(positive.astype(int)), dtype="Int8")
    table = pd.DataFrame({"image": keys, "patient": keys, **dict.fromkeys(FINDINGS, labels)})
    cache = cache_for(name, model)
    found = preprocess(Folder(name, folder), table, cache, threads=1)
    if model.is_embedded:
        digests, features = found.cohort.read()["digest"].tolist(), cache.store
        shutil.rmtree(features.folder, ignore_errors=True)
        cache.embed(name, digests, for_inference(frozen_backbone(model), CPU))
        rows = features.open(digests)[np.arange(len(digests))]
        shutil.rmtree(features.folder)
        features.add(
            digests, 30 * rows
        )  # a random network's are far smaller than a pretrained one's
    open_domain.cache_clear()
    return Inputs(found.cohort, cache.store.folder, 0.0, found.pixels), found.splits["edema"].labels


def cache_for(name, model=MODEL, channels=1):
    return ImageCache(CACHE / name, model, channels, "bilinear", None)


class Shift:
    """Writes under the working directory."""

    def __init__(self, model=MODEL, sources=60, targets=45, **relabel_target):
        self.model = model
        self.source, self.source_labels = write_domain("source", sources, 70, model)
        self.target, self.target_labels = write_domain(
            "target", targets, 95, model, **relabel_target
        )

    def spec(self, method, seed=0, options=None, **training):
        return RunSpec(
            method,
            options_of(method) | (options or {}),
            self.model,
            replace(TRAINING, **training),
            seed,
            2,
            self.source,
            self.source_labels,
            self.target if method_class(method).adapts else None,
        )

    def run(self, method, folder="run", device=CPU, checkpoint_seconds=300, **changes):
        torch.set_num_threads(1)
        spec, run = self.spec(method, **changes), RunFolder(Path(folder))
        train(spec, run, device, checkpoint_seconds, {})
        predict_target(spec, run, self.target, device)
        return run

    def auroc(self, run):
        _, logits, y = labelled(run.predictions(self.target), self.target_labels)
        return auroc(logits[:, 1] - logits[:, 0], y == 1)

    def outcome(self, run):
        return [
            path.read_bytes() for path in (run.weights, run.curve, run.predictions(self.target))
        ]


def trainer_on(method, x_s, y_s, x_t, model=FROZEN, options=None, related=(), **training):
    """A Trainer for arrays of features or pixels, with no files."""
    torch.set_num_threads(1)
    source, target = (Domain("", x, pd.Series(range(len(x)))) for x in (x_s, x_t))
    options = options_of(method) | (options or {})
    config = Config(method, options, model, replace(TRAINING, **training), 0)
    return Trainer(Task(source, y_s, int(y_s.max()) + 1, target, related), config, CPU)


def interrupt_at(step, monkeypatch):
    """Make the loop stop, as at Ctrl-C, when it asks for that step's batch."""
    original = Batches.__getitem__

    def batch(self, index):
        if index == step:
            raise KeyboardInterrupt
        return original(self, index)

    monkeypatch.setattr(Batches, "__getitem__", batch)
