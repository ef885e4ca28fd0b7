"""One run: split the source, train, and store the weights, predictions and record."""

import platform
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from safeshift.data.cohort import UNKNOWN
from safeshift.data.pretrained import weights_path
from safeshift.data.splits import held_out, split_target
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, write_json, write_text
from safeshift.methods.parts.base import Method
from safeshift.progress import progress
from safeshift.run_folder import FORMAT, RunFolder
from safeshift.specs import Inputs, RunSpec
from safeshift.training.batches import Batches, Pool
from safeshift.training.checkpoint import save_tensors
from safeshift.training.device import describe, precision_of
from safeshift.training.feed import Feed
from safeshift.training.loop import DivergedError, fit
from safeshift.training.network import build_method, load_method

Indices = NDArray[np.int64]

LIBRARIES = ("safeshift", "torch", "timm", "numpy", "pillow")


def train(
    spec: RunSpec,
    run: RunFolder,
    device: torch.device,
    checkpoint_seconds: float,
    provenance: dict[str, Any],
) -> None:
    """Train, and store the last checkpoint with its predictions for the held-out source."""
    labels = spec.source_labels.read()
    fitted, validation = split_source(spec, labels)
    source = Feed.open(spec.source, spec.model, device)
    target = target_pool(spec, spec.target, device) if spec.target else None
    method = build_method(spec, source)
    centre_target = not method.crops_target_at_random
    batches = Batches(Pool(source, fitted), labels, target, spec.training, spec.seed, centre_target)
    name = "/".join(run.path.parts[-4:])
    curve = fit(method, batches, spec.training, run.checkpoint, checkpoint_seconds, name)

    class_counts = np.bincount(labels[fitted], minlength=spec.classes)
    # Balanced batches teach equal priors; adding the log prior restores the source's own.
    shift = np.log(class_counts / class_counts[0]) * spec.training.balanced
    save_tensors(run.weights, method.state_dict())
    write_text(run.curve, pd.DataFrame(curve).to_csv(index=False, lineterminator="\n"))
    predict(method.eval(), spec, spec.source, source, validation, shift, run.source_predictions)
    counts = {
        "source_by_class": class_counts.tolist(),
        "source_holdout": len(validation),
        "source_unlabelled": int((labels == UNKNOWN).sum()),
        "target": len(target.indices) if target else 0,
    }
    record = {
        "format": FORMAT,
        "spec": asdict(spec),
        **provenance,
        "selection": "last checkpoint",
        "counts": counts,
        "logit_shift": shift.tolist(),
        "weights_sha256": file_digest(run.weights),
        **environment(spec, device),
    }
    write_json(run.record, record)
    run.checkpoint.unlink(missing_ok=True)


def predict_target(spec: RunSpec, run: RunFolder, target: Inputs, device: torch.device) -> None:
    feed = Feed.open(target, spec.model, device)
    _, scored = split_target(target.cohort.read()["patient"], target.holdout)
    shift = np.array(run.read_record()["logit_shift"])
    method = load_method(spec, feed, run.weights)
    predict(method, spec, target, feed, np.flatnonzero(scored), shift, run.predictions(target))


def split_source(spec: RunSpec, labels: Indices) -> tuple[Indices, Indices]:
    """The labelled images to fit, and those of the held-out patients."""
    known = np.flatnonzero(labels != UNKNOWN)
    patients = spec.source.cohort.read()["patient"].iloc[known]
    held = held_out(patients, spec.training.source_holdout, spec.seed, labels[known])
    if absent := sorted(set(range(spec.classes)) - set(labels[known[~held]].tolist())):
        domain = spec.source.cohort.domain
        raise SafeshiftError(f"{domain} has no image of class {absent[0]} to train on.")
    return known[~held], known[held]


def target_pool(spec: RunSpec, target: Inputs, device: torch.device) -> Pool:
    adapted, _ = split_target(target.cohort.read()["patient"], target.holdout)
    if not adapted.any():
        raise SafeshiftError(f"The target {target.cohort.domain} has no image to adapt on.")
    return Pool(Feed.open(target, spec.model, device), np.flatnonzero(adapted))


def predict(
    method: Method,
    spec: RunSpec,
    inputs: Inputs,
    feed: Feed,
    indices: Indices,
    shift: NDArray[np.float64],
    path: Path,
) -> None:
    batches = [torch.empty(0, spec.classes, device=feed.device)]
    with progress(f"Predicting {inputs.cohort.domain}", len(indices), "images") as bar:
        for batch in feed.outputs(method, indices):
            batches.append(batch)
            bar.update(len(batch))
    logits = (torch.cat(batches).cpu().numpy() + shift).astype(np.float32)
    if not np.isfinite(logits).all():
        raise DivergedError(spec.training.steps, "a prediction")
    # By position in the cohort: a file's name is the user's text, and may identify a patient.
    table = pd.DataFrame(logits, index=pd.Index(indices, name="row")).add_prefix("logit_")
    write_text(path, table.to_csv(lineterminator="\n"))


def environment(spec: RunSpec, device: torch.device) -> dict[str, Any]:
    """What can change a result without changing its key."""
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    if spec.model.pretrained and not spec.model.frozen:
        versions["backbone_sha256"] = file_digest(weights_path(spec.model.backbone))
    mixed = spec.training.mixed_precision and not spec.model.frozen
    hardware = {
        "device": describe(device),
        "precision": str(precision_of(device, mixed)).removeprefix("torch."),
        "threads": torch.get_num_threads(),
    }
    return {"versions": versions, "hardware": hardware}
