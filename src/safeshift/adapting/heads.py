"""Fitting a task, and entering its calibrated predictors into a model."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from safeshift.adapting.answers import Answerer, Features
from safeshift.adapting.model import PREFIXES, Head, Learned, Model
from safeshift.adapting.words import Decision, decision_of, evidence_in_words
from safeshift.data.domain import Task
from safeshift.errors import SafeshiftError
from safeshift.evaluation import metrics
from safeshift.evaluation.calibration import Calibration, calibrate
from safeshift.evaluation.thresholds import carried
from safeshift.files import from_json
from safeshift.methods.safe import Safe
from safeshift.models.graph import ROWS, Graph, record
from safeshift.models.loader import Network
from safeshift.specs import Config
from safeshift.spread import Spread, log_odds
from safeshift.training.checkpoint import under
from safeshift.training.network import restore_method
from safeshift.training.trainer import Trainer

SUMS = "sums."  # over the source, which `safe` adapts from


@dataclass(frozen=True)
class Outcome:
    """What became of one task at the target."""

    decision: Decision
    lowered_threshold: bool = False
    from_labels: str = ""  # what target labels did, in words
    refitted: bool = False

    @property
    def is_kept(self) -> bool:
        return self.decision.trust > 0 or self.lowered_threshold


@dataclass(frozen=True)
class Trained:
    learned: Learned
    views: set[str]  # those that its answers depend on
    outcome: Outcome | None  # None while it awaits its target


def add_heads(
    model: Model,
    task: Task,
    configs: dict[str, Config],
    device: torch.device,
    weights: Path | None,  # of a backbone that trains
    sensitivity: float,
) -> Trained:
    """A method that comes alone in `configs` gives both heads."""
    index, pair, outcomes = len(model.heads), {}, []
    for trained_as, config in configs.items():
        trainer, prefix = Trainer(task, config, device, weights), f"{index}-{trained_as}"
        fit = trainer.fit(f"Training {config.method} ({(model.findings or ['classes'])[index]})")
        if task.target:
            outcomes.append(Outcome(decision_of(fit.method, config.method, len(task.target))))

        logits, y = fit.held_out_logits.astype(float), task.labels[fit.held_out]
        fitted = calibrate(logits, y, fits_offset=bool(model.findings))
        odds, threshold, score = 0.0, 0.0, metrics.share(logits.argmax(1) == y)
        if model.findings:
            odds = metrics.threshold_for(sensitivity, log_odds(logits), y == 1)
            threshold, score = fitted.probability_at(odds), metrics.auroc(log_odds(logits), y == 1)
        # The held-out logits include the trainer's shift, and the network's own do not.
        offsets = fitted.scale * np.array(trainer.shift) + fitted.offsets
        calibration = Calibration(fitted.scale, offsets.tolist())

        some = np.arange(min(ROWS, len(trainer.survey.y_s)))
        features = trainer.survey.source(fit.method.backbone, some)
        model.keep(f"{prefix}/backbone.", fit.method.backbone.state_dict())
        fit.method.backbone = nn.Identity()
        for role in [trained_as] if len(configs) > 1 else PREFIXES:
            network = fit.predictors.get(role, fit.predictors["adapted"]).network
            graph = store_graph(model, f"{prefix}/{role}.", network, features, config.method)
            pair[role] = Head(asdict(config), prefix, graph, calibration, threshold)
        if not task.target:
            fit.method.bottleneck = fit.method.head = nn.Identity()
            model.keep(f"{prefix}/{SUMS}", fit.method.state_dict())
    model.heads.append(pair)
    spread, evidence = Spread.of(logits), evidence_in_words(fit.method)
    learned = Learned(None if math.isnan(score) else score, len(y), odds, spread, evidence)
    views = {view.name for view in fit.method.used_views()}
    return Trained(learned, views, next(iter(outcomes), None))


def adapt_head(answerer: Answerer, index: int, features: Features, seed: int) -> Outcome:
    """`safe`'s part at the target, which needs nothing of the source but the model."""
    model, head = answerer.model, answerer.model.heads[index]["adapted"]
    assert model.source
    config, learned = from_json(Config, head.design), model.source.tasks[index]
    target, sums = answerer.loader(features(head)), f"{head.tensors}/{SUMS}"
    on_features = replace(config, model=replace(config.model, frozen=True))
    shape = len(head.calibration.offsets), target.rows.shape[1]
    method = restore_method(on_features, *shape, answerer.device, under(sums, model.tensors))
    assert isinstance(method, Safe)
    method.adapt(target, seed)
    model.forget(sums)
    graph = store_graph(model, head.prefix("adapted"), method, target.read(np.arange(1)))
    head, odds = replace(head, graph=graph), learned.log_odds
    if model.findings:
        odds = carried(odds, learned.spread, Spread.of(answerer.logits(head, "adapted", features)))
        head = replace(head, threshold=head.calibration.probability_at(odds))
    model.heads[index]["adapted"] = head
    return Outcome(decision_of(method, config.method, len(target.rows)), odds < learned.log_odds)


@torch.inference_mode()
def store_graph(
    model: Model, prefix: str, network: Network, x: torch.Tensor, method: str = "safe"
) -> Graph:
    """Its constants replace any under that prefix."""
    try:
        graph, constants = record(network, x.shape[1], x.device)
        x = x[torch.arange(ROWS) % len(x)]
        torch.testing.assert_close(graph.run(constants, x), network(x))
    except (ValueError, RuntimeError, AssertionError) as error:
        raise SafeshiftError(
            f"A model of {method} cannot be saved. Its answer must be torch operators on the "
            f"backbone's features: {str(error).splitlines()[0]}"
        ) from error
    model.forget(prefix)
    model.keep(prefix, constants)
    return graph
