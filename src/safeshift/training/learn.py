"""From a labelled source and an unlabelled target to a trained method. It writes no run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from safeshift.data.cohort import UNKNOWN
from safeshift.data.splits import held_out
from safeshift.errors import SafeshiftError
from safeshift.methods.parts.base import Method
from safeshift.methods.parts.fitted import Evidence, Fitted
from safeshift.methods.parts.survey import Network
from safeshift.progress import progress
from safeshift.specs import Design
from safeshift.training.batches import Batches, Indices, Pool
from safeshift.training.checkpoint import Curve
from safeshift.training.device import compile_if_it_pays
from safeshift.training.feed import Feed
from safeshift.training.loop import Checkpoints, DivergedError, fit
from safeshift.training.network import build_method
from safeshift.training.survey import PoolSurvey

Logits = NDArray[np.float32]


@dataclass(frozen=True)
class Source:
    name: str
    feed: Feed
    labels: Indices
    patients: pd.Series
    related: list[Indices] = field(default_factory=list)  # its other findings


class Learner:
    def __init__(
        self, design: Design, source: Source, target: Pool | None, weights: Path | None = None
    ) -> None:
        self.design, self.source, self.target = design, source, target
        self.known = np.flatnonzero(source.labels != UNKNOWN)
        self.fitted, self.validation = self.split()
        self.method = build_method(design, source.feed, weights)
        self.survey = self.survey_of(self.fitted)
        self.class_counts = np.bincount(source.labels[self.fitted], minlength=design.classes)
        # Balanced batches teach equal priors; adding the log prior restores a finding's incidence.
        self.shift = np.zeros(design.classes)
        if design.training.balanced and design.classes == 2 and not isinstance(self.method, Fitted):
            self.shift = np.log(self.class_counts / self.class_counts[0])

    def split(self) -> tuple[Indices, Indices]:
        """The labelled images to fit, and those of the held-out patients."""
        known, labels = self.known, self.source.labels[self.known]
        share, seed = self.design.training.source_holdout, self.design.seed
        held = held_out(self.source.patients.iloc[known], share, seed, labels)
        if absent := sorted(set(range(self.design.classes)) - set(labels[~held].tolist())):
            raise SafeshiftError(
                f"{self.source.name} has no image of class {absent[0]} to train on."
            )
        return known[~held], known[held]

    def survey_of(self, rows: Indices) -> PoolSurvey:
        source = Pool(self.source.feed, rows)
        return PoolSurvey(
            self.method, source, self.source.labels, self.target, self.design.training
        )

    def train(
        self,
        name: str,
        checkpoints: Checkpoints | None = None,
        after_step: Callable[[int], None] | None = None,
    ) -> Curve:
        method, design = self.method, self.design
        if isinstance(method, Fitted) and not method.trains_backbone:
            return [{"step": 0}]
        compile_if_it_pays(method, self.source.feed.device, design.training.steps)
        batches = self.batches()
        return fit(method, batches, self.survey, design.training, name, checkpoints, after_step)

    def batches(self) -> Batches:
        method, design, source = self.method, self.design, self.survey.source_pool
        target = self.target if method.adapts and not isinstance(method, Fitted) else None
        for pool in filter(None, (source, target)):
            pool.feed.keep_on_device_if_it_fits()
        views = not method.crops_target_at_random, method.extra_source_share
        return Batches(source, self.source.labels, target, design.training, design.seed, *views)

    def finish(self) -> tuple[Indices, Logits]:
        """Source rows with logits that did not learn from them, for calibration and thresholds."""
        method = self.method.eval()
        if not isinstance(method, Fitted):
            feed, rows = self.source.feed, self.validation
            return rows, predict(method, self.design, feed, rows, self.shift, self.source.name)
        survey, send = self.survey_of(self.known), self.source.feed.send
        related = np.array(self.source.related, dtype=np.int64).reshape(-1, len(self.source.labels))
        unseen = self.validation if method.trains_backbone else self.known
        evidence = Evidence(
            x_s=survey.source(method.backbone),
            y_s=survey.y_s,
            related_s=send(related.T[self.known]),
            patients_s=send(pd.factorize(self.source.patients.iloc[self.known])[0]),
            unseen_s=send(np.searchsorted(self.known, unseen)),
            x_t=survey.target(method.backbone),
            seed=self.design.seed,
        )
        if not all(x.sum().isfinite() for x in (evidence.x_s, evidence.x_t)):
            raise DivergedError(self.design.training.steps, "a feature")
        return unseen, method.fit(evidence).cpu().numpy()


def predict(
    network: Network,
    design: Design,
    feed: Feed,
    indices: Indices,
    shift: NDArray[np.float64],
    name: str,
) -> Logits:
    batches = [torch.empty(0, design.classes, device=feed.device)]
    with progress(f"Predicting {name}", len(indices), "images") as bar:
        for batch in feed.outputs(network, indices):
            batches.append(batch)
            bar.update(len(batch))
    logits = (torch.cat(batches).cpu().numpy() + shift).astype(np.float32)
    if not np.isfinite(logits).all():
        raise DivergedError(design.training.steps, "a prediction")
    return logits


def networks(method: Method) -> dict[bool, Network]:
    """By whether it is the unadapted model. That comes first, so the last one marks the end."""
    return (
        {True: method.unadapted, False: method} if isinstance(method, Fitted) else {False: method}
    )
