"""Snapshots during a run: predictions, and the label-free scores that could choose among them."""

import json
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from safeshift.data.domain import Domain
from safeshift.data.store import Indices
from safeshift.evaluation.validators import Observation, validate
from safeshift.methods.parts.losses import class_sums, mean_one
from safeshift.models.loader import Loader
from safeshift.run_folder import RunFolder
from safeshift.training.checkpoint import save_tensors
from safeshift.training.trainer import Trainer


@torch.no_grad()
def take_snapshot(
    run: RunFolder, trainer: Trainer, target: Domain, rows: Indices, done: int
) -> None:
    """Predict those rows of the whole target, if one is due after this many steps."""
    survey, method, task = trainer.survey, trainer.method, trainer.task
    if not survey.begins_period(done, trainer.config.training.snapshots):
        return
    method.before_snapshot(survey)

    def features_and_logits(x: Tensor) -> Tensor:
        f = method.features(x)
        return torch.cat([f, method.classify(f)], dim=1)

    def observe(loader: Loader, indices: Indices | None = None) -> tuple[NDArray[Any], ...]:
        outputs = survey.outputs(features_and_logits, loader, indices).cpu().numpy()
        f, z = np.hsplit(outputs.reshape(-1, f_s.shape[1] + task.classes), [f_s.shape[1]])
        return f, z + np.array(trainer.shift)

    f_s, on_device = survey.source(method.features), (trainer.config.model, trainer.device)
    f_t, z_t = observe(survey.target_loader)
    f_held_out, z_held_out = observe(Loader(task.source.rows, *on_device), trainer.held_out)
    y_held_out = task.labels[trainer.held_out]
    seen = Observation(f_s.cpu().numpy(), f_t, z_t, f_held_out, z_held_out, y_held_out)
    if not all(np.isfinite(values).all() for values in vars(seen).values()):
        return  # the loop reports the step at which it diverged
    if len(rows) < len(target):
        _, z_t = observe(Loader(target.rows, *on_device), rows)
    stored = {"rows": torch.from_numpy(rows), "logits": torch.from_numpy(z_t).float()}
    weights = method.eval().source_weights(f_s, survey.y_s)
    method.train()
    if weights is not None:
        sums, counts = class_sums(weights[:, None], survey.y_s, task.classes)
        stored["class_weights"] = mean_one(sums / counts)[:, 0]
    save_tensors(run.snapshot(done), stored, validators=json.dumps(validate(seen)))
