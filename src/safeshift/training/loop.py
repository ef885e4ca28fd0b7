"""The training loop of every method."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from safeshift.errors import DivergedError
from safeshift.methods.parts.base import Batch, Method, Terms
from safeshift.methods.parts.survey import Survey
from safeshift.progress import progress, say
from safeshift.specs import TrainingSettings
from safeshift.training.batches import Batches
from safeshift.training.checkpoint import Curve, load_checkpoint, save_checkpoint
from safeshift.training.optimiser import Optimiser

CURVE_POINTS = 50


@dataclass(frozen=True)
class Checkpoints:
    path: Path
    seconds: float  # between two


def train(
    method: Method,
    batches: Batches,
    survey: Survey,
    training: TrainingSettings,
    name: str,
    checkpoints: Checkpoints | None = None,
    after_step: Callable[[int], None] | None = None,
) -> Curve:
    """Train to the last step, going on from the checkpoint if there is one."""
    device = next(method.parameters()).device
    optimiser = Optimiser(method, training)
    curve: Curve = []
    if checkpoints and checkpoints.path.exists():
        curve = load_checkpoint(checkpoints.path, method, optimiser, device)
    done = int(curve[-1]["step"]) if curve else 0
    if done:
        say(f"{name}: resuming at step {done}")
    method.train()
    saved_at = time.monotonic()
    stride = max(training.steps // CURVE_POINTS, 1)
    stream = batches.stream(range(done, training.steps), ahead=device.type == "cuda")
    with progress(name, training.steps, "steps", initial=done) as bar:
        for first in range(done, training.steps, stride):
            steps = range(first, min(first + stride, training.steps))
            history = []
            for step in steps:
                try:
                    method.before_step(step, survey)
                    history.append(take_step(method, optimiser, next(stream)))
                except torch.linalg.LinAlgError as error:
                    summarise(history, steps)  # names an earlier step if the trouble began there
                    raise DivergedError(step + 1, "a matrix in the loss") from error
                if after_step:
                    after_step(step + 1)
                bar.update()
            curve.append(summarise(history, steps))
            if checkpoints and time.monotonic() - saved_at >= checkpoints.seconds:
                save_checkpoint(checkpoints.path, method, optimiser, curve, device)
                saved_at = time.monotonic()
    if not torch.nn.utils.get_total_norm(optimiser.parameters, float("inf")).isfinite():
        raise DivergedError(training.steps, "a weight")
    return curve


def take_step(method: Method, optimiser: Optimiser, batch: Batch) -> Terms:
    factor = method.lr_factor(batch)
    terms: Terms = {}
    for phase in method.phases(batch):
        terms = optimiser.update(phase, factor) | terms
    return terms


def summarise(history: list[Terms], steps: range) -> dict[str, float]:
    """The mean of each term. This is the loop's only read from the device."""
    if not history:
        return {}
    names = sorted(history[0])
    flat = torch.stack([terms[name] for terms in history for name in names])
    values: Tensor = flat.view(len(history), -1).cpu()
    if broken := (~values.isfinite()).nonzero().tolist():
        row, column = broken[0]
        raise DivergedError(steps[row] + 1, f"the {names[column]} loss")
    return {"step": steps.stop} | dict(zip(names, values.mean(0).tolist(), strict=True))
