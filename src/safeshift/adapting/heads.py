"""Fitting a task, and entering its calibrated predictors into a model."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from safeshift.adapting.model import PREFIXES, Head, Model
from safeshift.adapting.words import Decision, decision_of, evidence_in_words
from safeshift.data.domain import Task
from safeshift.errors import SafeshiftError
from safeshift.evaluation import metrics
from safeshift.evaluation.calibration import Calibration, calibrate
from safeshift.evaluation.thresholds import carried, log_odds
from safeshift.models.graph import ROWS, Graph, record
from safeshift.models.loader import Network
from safeshift.specs import Config
from safeshift.training.trainer import Trainer


@dataclass(frozen=True)
class Outcome:
    """What the page says of one task."""

    decision: Decision
    source_score: float  # the unadapted model's accuracy or AUROC on held-out source patients
    held_out: int  # their images
    lowered_threshold: bool
    views: list[str]  # those that its answers depend on
    evidence: str  # how the views and class names were weighed

    @property
    def is_kept(self) -> bool:
        return self.decision.trust > 0 or self.lowered_threshold


def add_heads(
    model: Model,
    task: Task,
    configs: dict[str, Config],
    device: torch.device,
    weights: Path | None,  # of a backbone that trains
    sensitivity: float,
) -> Outcome:
    """A method that comes alone in `configs` gives both heads."""
    index, pair, decisions, moved = len(model.heads), {}, [], False
    for trained_as, config in configs.items():
        trainer, prefix = Trainer(task, config, device, weights), f"{index}-{trained_as}"
        fit = trainer.fit(f"Training {config.method} ({(model.findings or ['classes'])[index]})")
        decisions.append(decision_of(fit.method, config.method, trainer.survey.targets))

        logits, y = fit.held_out_logits.astype(float), task.labels[fit.held_out]
        fitted = calibrate(logits, y, fits_offset=bool(model.findings))
        p = fitted.probabilities(logits)
        thresholds, score = dict.fromkeys(PREFIXES, 0.0), metrics.share(p.argmax(1) == y)
        if model.findings:
            odds = metrics.threshold_for(sensitivity, log_odds(logits), y == 1)
            by_role = {"unadapted": odds, "adapted": carried(odds, logits, fit.target_spread)}
            thresholds = {role: fitted.probability_at(odds) for role, odds in by_role.items()}
            moved |= by_role["adapted"] < odds
            score = metrics.auroc(p[:, 1], y == 1)
        # The held-out logits include the trainer's shift, and the network's own do not.
        offsets = fitted.scale * np.array(trainer.shift) + fitted.offsets
        calibration = Calibration(fitted.scale, offsets.tolist())

        some = np.arange(min(ROWS, len(trainer.survey.y_s)))
        features = trainer.survey.source(fit.method.backbone, some)
        model.keep(f"{prefix}/backbone.", fit.method.backbone.state_dict())
        fit.method.backbone = nn.Identity()
        for role in [trained_as] if len(configs) > 1 else ["adapted", "unadapted"]:
            network = fit.predictors.get(role, fit.predictors["adapted"]).network
            graph = checked_graph(model, f"{prefix}/{role}.", network, features, config.method)
            pair[role] = Head(asdict(config), prefix, graph, calibration, thresholds[role])
    model.heads.append(pair)
    views = sorted(view.name for view in fit.method.used_views())
    return Outcome(decisions[0], score, len(y), moved, views, evidence_in_words(fit.method))


@torch.inference_mode()
def checked_graph(
    model: Model, prefix: str, network: Network, x: torch.Tensor, method: str
) -> Graph:
    try:
        graph, constants = record(network, x.shape[1], x.device)
        x = x[torch.arange(ROWS) % len(x)]
        torch.testing.assert_close(graph.run(constants, x), network(x))
    except (ValueError, RuntimeError, AssertionError) as error:
        raise SafeshiftError(
            f"A model of {method} cannot be saved. Its answer must be torch operators on the "
            f"backbone's features: {str(error).splitlines()[0]}"
        ) from error
    model.keep(prefix, constants)
    return graph
