"""From a user's labelled source to a model. `fit` ends there, and `adapt` goes on."""

import os
from collections.abc import Sequence
from pathlib import Path

import torch

from safeshift.adapting.answers import Answerer
from safeshift.adapting.cache import Cache, pretrained_weights
from safeshift.adapting.configs import Configs, Training
from safeshift.adapting.duplicates import held_together
from safeshift.adapting.heads import Outcome, add_heads
from safeshift.adapting.inputs import Reader, Site, decoded
from safeshift.adapting.model import Model, Source
from safeshift.adapting.source import Choices, in_words, problems_of, read_source
from safeshift.adapting.watch import set_watch
from safeshift.data.domain import Domain
from safeshift.data.pretrained import trained_interpolation
from safeshift.errors import SafeshiftError
from safeshift.models.embed import frozen_backbone
from safeshift.models.loader import Loader
from safeshift.progress import say
from safeshift.specs import ModelSettings, Precision
from safeshift.training.device import precision_of

USUAL_SENSITIVITY = 0.8


class Learner:
    """Its steps are apart, so that `adapt` can check the target before any that is slow."""

    site: Site

    def __init__(self, origin: Path, choices: Choices, training: Training, seed: int) -> None:
        self.configs, self.given = Configs(training, seed), training.weights
        self.listing, self.labels = read_source(origin, choices)
        self.problems = problems_of(self.listing, self.labels)

    @property
    def is_safe(self) -> bool:
        return self.configs.config(self.configs.row, is_finding=False).method == "safe"

    def decode(self, cache: Cache, device: torch.device, skip_broken: bool) -> None:
        self.device = device
        self.weights = pretrained_weights(self.configs.model, self.given, cache)
        self.model = model = untrained_model(self.configs.model, self.weights)
        self.reader = Reader(model, device, cache, source_precision(self.configs, device))
        self.listing = decoded("the source", self.listing, model, cache, skip_broken)
        self.problems = problems_of(self.listing, self.labels)  # a class may have lost its images
        model.classes, model.findings = self.problems.classes, self.problems.findings

    def embed(self) -> None:
        say("\n".join([in_words(self.listing, self.problems), *self.labels.notes]))
        self.site = self.reader.open("the source", self.listing)

    def learn(self, target: Domain | None, sensitivity: float) -> list[Outcome]:
        """`safe` is given no target here: the model then awaits one, and there are no outcomes."""
        model, source, names = self.model, self.site.domain, None
        if model.classes and model.model.views:
            source = self.reader.with_disturbed_copies(self.site)
            names = self.reader.embed_names(model.classes, self.weights)
        loader = Loader(source.rows, model.model, self.device)
        source, on_copies = held_together(source, loader, self.problems.labels)
        for note in on_copies:
            say(note)
        by_role = self.configs.by_role(bool(model.findings), source.patients.nunique())
        weights = self.weights.get(model.model.backbone)
        trained = [
            add_heads(model, task, by_role, self.device, weights, sensitivity)
            for task in self.problems.tasks(source, target, names)
        ]
        del self.reader  # and its backbone
        model.drop_views_but({view for task in trained for view in task.views})
        counts, notes = (len(source), self.problems.shares), [*self.labels.notes, *on_copies]
        learned = [task.learned for task in trained]
        model.source = Source(self.configs.row, *counts, sensitivity, notes, learned)
        model.awaits_target = target is None
        answerer = Answerer(model, self.device)
        set_watch(answerer, answerer.features(source), self.configs.seed, is_source=True)
        return [task.outcome for task in trained if task.outcome]


def source_precision(configs: Configs, device: torch.device) -> Precision:
    """bfloat16 where it is native and was measured to cost nothing: docs/performance.md.

    Images that get an answer are never rounded so, and a model thus answers alike on any machine.
    """
    is_wanted = configs.has_default_views and os.environ.get("SAFESHIFT_BFLOAT16") != "0"
    return "bfloat16" if precision_of(device, is_wanted) == torch.bfloat16 else "float32"


def untrained_model(settings: ModelSettings, weights: dict[str, Path]) -> Model:
    """A backbone that will train is tried too, so that wrong weights or sizes are noticed now."""
    try:
        backbone = frozen_backbone(settings, weights).eval()
        with torch.inference_mode():
            backbone(torch.zeros(1, 3, settings.crop, settings.crop))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise SafeshiftError(
            f"{settings.backbone} cannot take images of {settings.crop} px ({str(error)[:200]}). "
            "Choose another --image-size."
        ) from error
    model = Model(settings, trained_interpolation(settings))
    model.keep("input/", {"mean": backbone.mean, "std": backbone.std})
    model.keep("backbone/", backbone.state_dict() if settings.frozen else {})
    return model


def listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


def require_in_range(sensitivity: float | None, seed: int) -> None:
    if sensitivity is not None and not 0 < sensitivity <= 1:
        raise SafeshiftError(f"The sensitivity must be above 0 and at most 1, not {sensitivity}.")
    if not 0 <= seed < 2**32:
        raise SafeshiftError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
