"""The target labels that a user gives on purpose: reading them, and refitting a model on them."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor

from safeshift.adapting.answers import FITTED_KEYS, Answerer, Features, keys_of
from safeshift.adapting.classes import as_known, some
from safeshift.adapting.heads import Outcome, store_graph
from safeshift.adapting.inputs import Site
from safeshift.adapting.listing import Listing
from safeshift.adapting.matching import match
from safeshift.adapting.model import Head, Model
from safeshift.adapting.truth import read_truth
from safeshift.data.class_names import class_key
from safeshift.data.cohort import UNKNOWN
from safeshift.data.domain import Domain
from safeshift.data.splits import joined
from safeshift.data.store import Indices
from safeshift.errors import SafeshiftError
from safeshift.evaluation.calibration import Calibration
from safeshift.evaluation.metrics import Bools
from safeshift.evaluation.thresholds import from_labels, positives_needed
from safeshift.progress import say
from safeshift.spread import log_odds
from safeshift.training.few_labels import Layout, refit, worth_labelling

TO_LABEL_IMAGES = 200


@dataclass(frozen=True)
class Given:
    rows: Indices  # positions in the target
    labels: list[Indices]  # for each head


NONE = Given(np.arange(0), [])


def read_labels(origin: Path, model: Model, target: Listing) -> Given:
    images, truth = read_truth(origin, model.classes, model.findings)
    if model.classes:
        index = {class_key(name): at for at, name in enumerate(model.classes)} | {"": UNKNOWN}
        keys = as_known(truth["label"], model.classes)
        if strange := sorted(set(truth["label"][~keys.isin(index)])):
            raise SafeshiftError(
                f"{origin} has labels that are no class of the source: {some(strange)}. Correct "
                f"them, or leave their cells empty. The classes are {some(model.classes)}."
            )
        truth = keys.map(index).to_frame()
    else:
        truth = truth.reindex(columns=model.findings, fill_value=UNKNOWN)
    images = images[(truth != UNKNOWN).any(axis=1)]
    if images.empty:
        raise SafeshiftError(f"{origin} has no label yet. Fill in its `label` column.")
    rows = match(images, origin, target.images["name"].reset_index(drop=True), target.origin)
    if absent := images["name"].drop(rows.index).tolist():
        say(f"{len(absent):,} label(s) are left out, as the target lacks {some(absent)}.")
    rows = rows.sort_values()  # the order of the file makes no difference
    return Given(rows.to_numpy(), [y[rows.index].to_numpy(np.int64) for _, y in truth.items()])


class Labelling:
    def __init__(self, answerer: Answerer, target: Site, features: Features, seed: int) -> None:
        self.answerer, self.model, self.target = answerer, answerer.model, target
        self.features, self.seed = features, seed
        self.layout = cache(self.layout_of)

    def layout_of(self, domain: Domain) -> Layout:
        return Layout.of(
            self.model.views(domain.rows.shape[1]), self.answerer.loader(domain), self.seed
        )

    def learn(self, given: Given, outcomes: list[Outcome], sensitivity: float) -> list[Outcome]:
        """Refit every adapted head that has labels enough."""
        # The same pixels in another file are the same patient's.
        pictures = pd.factorize(self.target.listing.images["pixels"])[0]
        groups = joined(self.target.domain.patients, pictures)
        touched = self.target.listing.images[groups.isin(groups.iloc[given.rows]).to_numpy()]
        self.model.tensors[FITTED_KEYS] = torch.from_numpy(np.unique(keys_of(touched)))
        after = []
        for pair, y, outcome in zip(self.model.heads, given.labels, outcomes, strict=True):
            head, known = pair["adapted"], y != UNKNOWN
            words = self.refit_head(pair, given.rows[known], y[known], groups, sensitivity)
            after.append(replace(outcome, from_labels=words, refitted=pair["adapted"] is not head))
        return after

    def refit_head(
        self,
        pair: dict[str, Head],
        rows: Indices,
        y: Indices,
        groups: pd.Series,
        sensitivity: float,
    ) -> str:
        head, patients, words = pair["adapted"], groups.iloc[rows].factorize()[0], ""
        lacking = positives_needed(sensitivity) - len(set(patients[y == 1]))
        if self.model.findings and lacking > 0:
            return (
                f"The {len(y):,} label(s) were not used: a threshold for {sensitivity:.0%} "
                f"sensitivity needs {lacking} more positive patient(s)."
            )
        if self.model.findings and y.all():
            return f"The {len(y):,} label(s) were not used: none of them is negative."
        loader, layout = self.answerer.loader(self.features(head)), self.layout(self.features(head))
        before = self.model.network(head.graph, prefix := head.prefix("adapted"), loader.device)

        def log_p(x: Tensor) -> Tensor:
            return head.calibrated(before(x)).log_softmax(1)

        z, old = (loader.outputs(network, rows) for network in (layout, log_p))
        fitted = refit(z, old, torch.from_numpy(y), torch.from_numpy(patients), self.seed)
        graph = store_graph(
            self.model, prefix, lambda x: fitted(layout(x), log_p(x)), loader.read(rows[:1])
        )
        threshold = 0.0
        if self.model.findings:
            threshold = float(
                expit(from_labels(sensitivity, log_odds(fitted.held_out.numpy()), y == 1))
            )
            words = f" Its threshold rests on {(y == 1).sum():,} positives."
        as_it_is = Calibration(1.0, [0.0] * len(head.calibration.offsets))
        pair["adapted"] = replace(head, graph=graph, calibration=as_it_is, threshold=threshold)
        return f"It was refitted and recalibrated on {len(y):,} target label(s).{words}"

    def worth_labelling(self, done: Given, audit: Indices) -> Indices:
        """Apart from the audit's patients, unless those are most of the target."""
        head, patients = self.model.heads[0]["adapted"], self.target.domain.patients
        is_open: Bools = ~patients.isin(patients.iloc[done.rows]).to_numpy()
        is_apart = is_open & ~patients.isin(patients.iloc[audit]).to_numpy()
        candidates = np.flatnonzero(is_apart if is_apart.sum() >= is_open.sum() / 2 else is_open)
        loader, p = self.answerer.loader(self.features(head)), None
        # A threshold needs positives that are typical, and doubtful ones are not.
        if self.model.classes:
            p = loader.send(self.answerer.probabilities(head, "adapted", self.features).astype("f"))
        z = loader.outputs(self.layout(self.features(head)))
        return worth_labelling(z, p, candidates, done.rows, TO_LABEL_IMAGES, self.seed)


def with_labels(table: pd.DataFrame, model: Model, given: Given) -> pd.DataFrame:
    """The table ends with the given images. It keeps their labels, for the next round."""
    for column, y in zip(model.findings or ["label"], given.labels, strict=False):
        words = np.array([*(model.classes or ["0", "1"]), ""], dtype=object)  # UNKNOWN is the last
        table.loc[table.index[len(table) - len(y) :], column] = words[y]
    return table
