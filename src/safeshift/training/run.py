"""One run of a study: fit its task, and store the weights, predictions and record."""

import platform
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from safetensors.torch import load_file

from safeshift.data.domain import Task
from safeshift.data.pretrained import require_weights
from safeshift.data.row_keys import disturbed_keys, open_disturbed, open_names
from safeshift.data.store import Indices, RowStore
from safeshift.files import file_digest, write_json, write_text
from safeshift.methods.parts.base import Method
from safeshift.run_folder import FORMAT, Inputs, RunFolder, RunSpec, open_domain
from safeshift.training.checkpoint import save_tensors
from safeshift.training.device import describe, precision_in_words
from safeshift.training.loop import Checkpoints
from safeshift.training.network import restore_method
from safeshift.training.predictor import Logits, predictors_of
from safeshift.training.snapshots import take_snapshot
from safeshift.training.trainer import Trainer

LIBRARIES = ("safeshift", "torch", "timm", "numpy", "pillow")


def task_of(spec: RunSpec) -> Task:
    target = open_domain(spec.target).subset(spec.target.split()[0]) if spec.target else None
    others = [labels.read() for labels in spec.related_labels]
    source, store = open_domain(spec.source), RowStore(spec.source.store)
    if spec.disturbed:
        keys = disturbed_keys(spec.source.cohort.read()["digest"].tolist(), spec.disturbed)
        source = replace(source, disturbed=open_disturbed(store, keys))
    names = open_names(store, spec.class_names)
    return Task(source, spec.source_labels.read(), spec.classes, target, others, names)


def train(
    spec: RunSpec,
    run: RunFolder,
    device: torch.device,
    checkpoint_seconds: float,
    provenance: dict[str, Any],
) -> None:
    """Train, and store the last checkpoint with its predictions for the held-out source."""
    if not spec.model.frozen:
        require_weights(spec.model, spec.backbone_sha256)
    trainer, after_step = Trainer(task := task_of(spec), spec, device), None
    if spec.target and spec.training.snapshots and trainer.method.answers_from_loop:
        target, scored = open_domain(spec.target), spec.target.split()[1]
        after_step = partial(take_snapshot, run, trainer, target, scored)
    name = "/".join(run.path.parts[-4:])
    fit = trainer.fit(name, Checkpoints(run.checkpoint, checkpoint_seconds), after_step)

    save_tensors(run.weights, fit.method.state_dict())
    write_text(run.curve, pd.DataFrame(fit.curve).to_csv(index=False, lineterminator="\n"))
    write_predictions(run.source_predictions, fit.held_out, fit.held_out_logits)
    counts = {
        "source_by_class": trainer.class_counts.tolist(),
        "source_holdout": len(fit.held_out),
        "source_unlabelled": len(task.labels) - len(trainer.known),
        "target": trainer.survey.targets,
    }
    record = {
        "format": FORMAT,
        "spec": spec,
        **provenance,
        "selection": "last checkpoint",
        "counts": counts,
        "logit_shift": trainer.shift,
        **({"target_spread": fit.target_spread} if fit.target_spread else {}),
        "weights_sha256": file_digest(run.weights),
        **environment(spec, device),
    }
    write_json(run.record, record)
    run.checkpoint.unlink(missing_ok=True)


def load_method(spec: RunSpec, run: RunFolder, device: torch.device) -> Method:
    width = open_domain(spec.source).rows.shape[1]
    return restore_method(spec, spec.classes, width, device, load_file(run.weights))


def predict_target(spec: RunSpec, run: RunFolder, target: Inputs, device: torch.device) -> None:
    method, shift = load_method(spec, run, device), run.read_record()["logit_shift"]
    domain = open_domain(target).subset(rows := target.split()[1])
    # The adapted model comes last, so its file marks the end.
    for role, predictor in predictors_of(method, spec.model, device, shift).items():
        path = run.predictions(target, role == "unadapted")
        write_predictions(path, rows, predictor.logits(domain))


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
    if spec.model.is_embedded and spec.model.feature_precision != "float32":
        precision += f", on {spec.model.feature_precision} features"
    hardware = {
        "device": describe(device),
        "precision": precision,
        "threads": torch.get_num_threads(),
    }
    return {"versions": versions, "hardware": hardware}
