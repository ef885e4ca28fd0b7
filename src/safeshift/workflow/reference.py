"""Short runs of every method under each of its switches, whose bytes `safeshift lock` compares."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
import torch

from safeshift import registry
from safeshift.code import code_of
from safeshift.data.cohort import Cohort, Labels
from safeshift.data.row_keys import disturbed_keys, name_key
from safeshift.data.store import RowStore
from safeshift.files import file_digest, key_of
from safeshift.kinds import Count, Fraction, Natural, Positive, Probability, Weight
from safeshift.lock import FEATURES, SHARED, version_of
from safeshift.models.embed import add_features, for_inference, frozen_backbone
from safeshift.models.views import views_of
from safeshift.run_folder import Inputs, RunFolder, RunSpec
from safeshift.specs import TEXT_TOWERS, ModelSettings, TrainingSettings
from safeshift.training.device import ONEDNN_PRODUCTS, choose_device
from safeshift.training.run import predict_target, train

NAMES = [f"{index:03d}" for index in range(240)]
MODEL = ModelSettings("small", False, False, 18, 16, True, 8, 8)
VIEWS = replace(MODEL, backbone="test_vit", frozen=True, views=True, beside=("test_resnet",))
TAIL = replace(MODEL, backbone="test_resnet", tail=True)
TRAINING = TrainingSettings(15, 16, 0.03, 0.5, 0.9, 0.01, True, None, True, 0.2)
# Low enough for every threshold to be passed, and every term to count.
VALUES = {Count: 2, Natural: 2, Positive: 0.7, Weight: 0.3, Probability: 0.3, Fraction: 0.4}


def generated(name: str, seed: int, classes: int, frozen: bool) -> tuple[Inputs, Labels]:
    y, shape = np.arange(len(NAMES)) % classes, (24,) if frozen else (18, 18, 3)
    patterns = np.random.default_rng(0).normal(size=(classes, *shape))
    x = np.random.default_rng(seed).normal(patterns[y] + 0.2 * seed, 0.9)
    store = RowStore(Path(f"{name}-{frozen}"))
    store.add(NAMES, x.astype(np.float32) if frozen else (110 + 30 * x).clip(0, 255).astype("B"))
    cohort = Cohort.save(name, pd.DataFrame(dict.fromkeys(["image", "patient", "digest"], NAMES)))
    return Inputs(cohort, store.folder), Labels.save(name, y)


def variants(method: str) -> Iterator[dict[str, Any]]:
    """Every switch on, and then each other value of each."""
    choices: dict[str, list[Any]] = {}
    for name, (kind, *default) in registry.inspected(method).options.items():
        usual = [VALUES[kind]] if kind in VALUES else list(get_args(kind)) or default or [kind(1)]
        choices[name] = [True, False] if kind is bool else usual
    yield (first := {name: values[0] for name, values in choices.items()})
    yield from (first | {name: value} for name, values in choices.items() for value in values[1:])


def runs_of(method: str, device: torch.device) -> Iterator[RunFolder]:
    """A finding on pixels, and several classes on frozen features."""
    for classes, frozen in (2, False), (4, True):
        source, labels = generated("source", 1, classes, frozen)
        target, _ = generated("target", 2, classes, frozen)
        related = (Labels.save("source", np.arange(len(NAMES)) % 4 // 3),) * (classes == 2)
        for at, options in enumerate(variants(method)):
            training = replace(TRAINING, balanced=not frozen, snapshots=int(frozen and not at))
            config = method, options, replace(MODEL, frozen=frozen), training, 0
            spec = RunSpec(*config, classes, source, labels, target, related)
            train(spec, run := RunFolder(Path(method, f"{classes}-{at}")), device, 300, {})
            predict_target(spec, run, target, device)
            yield run


def runs_on_views(device: torch.device) -> Iterator[RunFolder]:
    """`safe` with copies and names, and then on labels that only the middle layers show."""
    model, names = replace(VIEWS, beside=tuple(TEXT_TOWERS)[:1]), tuple("abcd")
    (*_, middle, text), y = views_of(model), np.arange(len(NAMES)) % len(names)
    patterns = np.random.default_rng(0).normal(size=(len(names), text.stop)).astype(np.float32)
    for at, shown in enumerate([slice(None), slice(middle.start, middle.stop)]):
        store, random = RowStore(Path(f"views-{at}")), np.random.default_rng(at)
        for keys in NAMES, list(disturbed_keys(NAMES, 1)):
            x = random.normal(0.2, 2, (len(y), text.stop)).astype(np.float32)
            x[:, shown] += patterns[y, shown]
            store.add(keys, x)
        store.add(list(map(name_key, names)), patterns[:, text.start :] / 20)
        inputs, labels = generated("source", 1, len(names), True)
        inputs = replace(inputs, store=store.folder)
        config = "safe", {"train_backbone": False}, model, TRAINING, 0
        spec = RunSpec(*config, len(names), inputs, labels, inputs, class_names=names, disturbed=1)
        train(spec, run := RunFolder(Path("safe", f"views-{at}")), device, 300, {})
        yield run


def run_of_tail(device: torch.device) -> str:
    """The hash of a last stage's weights, trained on the activations of the source's pixels."""
    inputs, labels = generated("source", 1, 2, False)
    backbone, store = for_inference(frozen_backbone(TAIL), device), RowStore(Path("activations"))
    add_features("", NAMES, RowStore(inputs.store), store, backbone, TAIL)
    inputs = replace(inputs, store=store.folder)
    training = replace(TRAINING, mixed_precision=False)
    spec = RunSpec("source_only", {}, TAIL, training, 0, 2, inputs, labels, None)
    train(spec, run := RunFolder(Path("tail")), device, 300, {})
    return file_digest(run.weights)


def features(model: ModelSettings, device: torch.device) -> dict[str, str]:
    store = RowStore(Path(key_of(model)))
    pixels = RowStore(generated("source", 1, 2, False)[0].store)
    backbone = for_inference(frozen_backbone(model), device)
    for keys in NAMES[:8], disturbed_keys(NAMES[:8], model.views):
        add_features("", keys, pixels, store, backbone, model)
    return store.checksums()


def main() -> None:
    device, code = choose_device(1), dict[str, str]()
    # Like a processor, a library for matrix products changes the rounding and no run's key.
    ONEDNN_PRODUCTS.fp32_precision = "none"
    models = [replace(MODEL, backbone=name) for name in ("small", "test_resnet", "test_vit")]
    embedded = key_of([features(model, device) for model in (*models, VIEWS)], run_of_tail(device))
    found = {FEATURES: [version_of(FEATURES, code_of("safeshift.models.embed")), embedded]}
    for method in registry.built_in():
        runs = [*runs_of(method, device), *(runs_on_views(device) if method == "safe" else ())]
        files = [path for run in runs for path in sorted(run.path.rglob("*.*"))]
        numbers = key_of(embedded, [file_digest(path) for path in files if path.name != "run.json"])
        found[method] = [version_of(method, registry.run_code(method)), numbers]
        code |= registry.run_code(method)
    print(json.dumps(found | {SHARED: [version_of(SHARED, code), embedded]}))


if __name__ == "__main__":
    main()
