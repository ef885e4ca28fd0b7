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

from safeshift.data.cohort import UNKNOWN
from safeshift.data.pretrained import require_weights
from safeshift.data.splits import split_target
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, write_json, write_text
from safeshift.methods.parts.fitted import Fitted
from safeshift.run_folder import FORMAT, RunFolder
from safeshift.specs import Inputs, RunSpec
from safeshift.training.batches import Indices, Pool
from safeshift.training.checkpoint import save_tensors
from safeshift.training.device import describe, precision_in_words
from safeshift.training.feed import Feed
from safeshift.training.history import History
from safeshift.training.learn import Learner, Logits, Source, networks, predict
from safeshift.training.loop import Checkpoints
from safeshift.training.network import load_method

LIBRARIES = ("safeshift", "torch", "timm", "numpy", "pillow")


def train(
    spec: RunSpec,
    run: RunFolder,
    device: torch.device,
    checkpoint_seconds: float,
    provenance: dict[str, Any],
) -> None:
    """Train, and store the last checkpoint with its predictions for the held-out source."""
    if not spec.model.frozen:
        require_weights(spec.model.backbone, spec.backbone_sha256)
    source = Source(
        spec.source.cohort.domain,
        Feed.open(spec.source, spec.model, device),
        spec.source_labels.read(),
        spec.source.cohort.read()["patient"],
        [labels.read() for labels in spec.related_labels],
    )
    target = target_pool(spec, spec.target, device) if spec.target else None
    learner = Learner(spec, source, target)
    after_step = None
    if spec.target and spec.training.snapshots and not isinstance(learner.method, Fitted):
        history = History(run, spec.training.snapshots, learner, scored_rows(spec.target))
        after_step = history.after_step
    name = "/".join(run.path.parts[-4:])
    curve = learner.train(name, Checkpoints(run.checkpoint, checkpoint_seconds), after_step)
    rows, logits = learner.finish()

    save_tensors(run.weights, learner.method.state_dict())
    write_text(run.curve, pd.DataFrame(curve).to_csv(index=False, lineterminator="\n"))
    write_predictions(run.source_predictions, rows, logits)
    counts = {
        "source_by_class": learner.class_counts.tolist(),
        "source_holdout": len(rows),
        "source_unlabelled": int((source.labels == UNKNOWN).sum()),
        "target": len(target.indices) if target else 0,
    }
    record = {
        "format": FORMAT,
        "spec": asdict(spec),
        **provenance,
        "selection": "last checkpoint",
        "counts": counts,
        "logit_shift": learner.shift.tolist(),
        "weights_sha256": file_digest(run.weights),
        **environment(spec, device),
    }
    write_json(run.record, record)
    run.checkpoint.unlink(missing_ok=True)


def scored_rows(target: Inputs) -> Indices:
    return np.flatnonzero(split_target(target.cohort.read()["patient"], target.holdout)[1])


def predict_target(spec: RunSpec, run: RunFolder, target: Inputs, device: torch.device) -> None:
    feed = Feed.open(target, spec.model, device)
    shift = np.array(run.read_record()["logit_shift"])
    rows, name = scored_rows(target), target.cohort.domain
    for unadapted, network in networks(load_method(spec, feed, run.weights)).items():
        logits = predict(network, spec, feed, rows, shift, name)
        write_predictions(run.predictions(target, unadapted), rows, logits)


def target_pool(spec: RunSpec, target: Inputs, device: torch.device) -> Pool:
    adapted, _ = split_target(target.cohort.read()["patient"], target.holdout)
    if not adapted.any():
        raise SafeshiftError(f"The target {target.cohort.domain} has no image to adapt on.")
    return Pool(Feed.open(target, spec.model, device), np.flatnonzero(adapted))


def write_predictions(path: Path, rows: Indices, logits: Logits) -> None:
    # By position in the cohort: a file's name is the user's text, and may identify a patient.
    table = pd.DataFrame(logits, index=pd.Index(rows, name="row")).add_prefix("logit_")
    write_text(path, table.to_csv(lineterminator="\n"))


def environment(spec: RunSpec, device: torch.device) -> dict[str, Any]:
    """What can change a result without changing its key."""
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    precision = precision_in_words(device, spec.training.mixed_precision and not spec.model.frozen)
    if spec.model.frozen and spec.model.feature_precision != "float32":
        precision += f", on {spec.model.feature_precision} features"
    hardware = {
        "device": describe(device),
        "precision": precision,
        "threads": torch.get_num_threads(),
    }
    return {"versions": versions, "hardware": hardware}
