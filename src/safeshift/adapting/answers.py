"""From a model and a site's rows to the table that predictions.csv holds."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.special import logit

from safeshift.adapting.matching import FITTED_ON
from safeshift.adapting.model import PREFIXES, WATCH, Head, Model
from safeshift.data.domain import Domain
from safeshift.evaluation.metrics import Bools, Floats
from safeshift.models.loader import Loader
from safeshift.training.predictor import Predictor

Features = Callable[[Head], Domain]  # a site's rows, as that head reads them

FITTED_KEYS = "fitted_on/keys"
CLOSE_CALL = 2.0  # the best class is less than this many times as likely as the next
NEAR_THRESHOLD = 0.025  # in log odds


class Answerer:
    def __init__(self, model: Model, device: torch.device, singly: bool = False) -> None:
        self.model, self.device, self.singly = model, device, singly
        self.backbone = cache(lambda prefix: model.features(prefix, device))

    def loader(self, domain: Domain) -> Loader:
        return Loader(domain.rows, self.model.model, self.device, self.singly)

    def features(self, domain: Domain) -> Features:
        @cache  # two heads may share a trained backbone
        def embedded(prefix: str) -> Domain:
            rows = self.loader(domain).outputs(
                self.backbone(prefix), task=f"Embedding {domain.name}"
            )
            return replace(domain, rows=rows.cpu().numpy())

        return lambda head: domain if self.model.model.frozen else embedded(head.tensors)

    def logits(self, head: Head, role: str, features: Features) -> Floats:
        """Before calibration, which holds any shift of them."""
        network = self.model.network(head.graph, head.prefix(role), self.device)
        shift = [0.0] * len(head.calibration.offsets)
        predictor = Predictor(network, self.model.model, self.device, shift, self.singly)
        return predictor.logits(features(head)).astype(float)

    def probabilities(self, head: Head, role: str, features: Features) -> Floats:
        return head.calibration.probabilities(self.logits(head, role, features))

    def novelty(self, features: Features) -> Floats | None:
        if not (watch := self.model.watch):
            return None
        network = self.model.network(watch.graph, WATCH, self.device)
        loader = self.loader(features(self.model.heads[0]["adapted"]))
        return loader.outputs(network)[:, 0].cpu().double().numpy()

    def table(
        self, images: pd.DataFrame, features: Features, novelty: Floats | None
    ) -> pd.DataFrame:
        model, details = self.model, dict[str, Any]()
        answers: dict[str, Any] = {"path": images["name"].to_numpy()}
        for role, prefix in PREFIXES.items():
            heads = [pair[role] for pair in model.heads]
            found = [self.probabilities(head, role, features) for head in heads]
            answers[f"{prefix}prediction"], columns = answered(model, heads, found)
            details |= {prefix + name: column for name, column in columns.items()}
            if role == "adapted":
                review = np.where(is_unsure(model, heads, found), "unsure", "").astype(object)
        if model.watch and novelty is not None:
            review[novelty > model.watch.limit] = "unfamiliar"
        answers["review"] = review
        if FITTED_KEYS in model.tensors:
            answers[FITTED_ON] = was_fitted_on(model, images).astype(int)
        return pd.DataFrame(answers | details)


def answered(model: Model, heads: list[Head], found: list[Floats]) -> tuple[Any, dict[str, Any]]:
    """The predictions, and the columns behind them."""
    if model.classes:
        (p,) = found
        columns = {f"probability_{name}": p[:, k] for k, name in enumerate(model.classes)}
        return np.array(model.classes, dtype=object)[p.argmax(1)], columns
    present = np.array([p[:, 1] >= head.threshold for p, head in zip(found, heads, strict=True)])
    columns = {}
    for finding, p, decision in zip(model.findings, found, present, strict=True):
        columns |= {f"probability_{finding}": p[:, 1], f"decision_{finding}": decision.astype(int)}
    findings = np.array(model.findings, dtype=object)
    return ["|".join(findings[row]) or "none" for row in present.T], columns


def is_unsure(model: Model, heads: list[Head], found: list[Floats]) -> Bools:
    if model.classes:
        second, best = np.partition(found[0], -2, axis=1)[:, -2:].T
        return best < CLOSE_CALL * second
    with np.errstate(invalid="ignore"):  # a probability and its threshold may both round to 1
        gaps = [logit(p[:, 1]) - logit(h.threshold) for p, h in zip(found, heads, strict=True)]
    return np.any(np.abs(gaps) < NEAR_THRESHOLD, axis=0)


def keys_of(images: pd.DataFrame) -> NDArray[np.int64]:
    """Short hashes of each image's file and patient, and -1 for one that is not known."""

    def key(text: str) -> int:
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:5]) if text else -1

    return images[["digest", "patient"]].map(key).to_numpy(np.int64)


def was_fitted_on(model: Model, images: pd.DataFrame) -> Bools:
    if FITTED_KEYS not in model.tensors:
        return np.zeros(len(images), bool)
    keys = model.tensors[FITTED_KEYS].numpy()
    return np.any(np.isin(keys_of(images), keys[keys >= 0]), axis=1)
