"""Noticing images, and batches, that are unlike the site a model was adapted to."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtr

from safeshift.adapting.answers import Answerer, Features, answered
from safeshift.adapting.heads import store_graph
from safeshift.adapting.model import WATCH, Model, Watch
from safeshift.evaluation.metrics import Floats
from safeshift.methods.parts.ridge import FOLDS, patient_folds
from safeshift.training.chart import Chart, sampled_rows

USUAL_RATE = 0.025  # of a site's own later images, that count as unfamiliar
FEWEST_PATIENTS = 20  # to learn what is usual from
FEWEST_IN_A_BATCH = 5
ALARM = 0.01  # the p-value, for each of two tests
# However sure, a smaller difference is not worth an alarm.
LEAST_UNFAMILIAR, LEAST_RANK = 0.1, 0.65


def set_watch(answerer: Answerer, features: Features, seed: int, is_source: bool) -> None:
    """A site that is too small leaves any earlier watch in place."""
    model = answerer.model
    domain = features(model.heads[0]["adapted"])
    loader, views = answerer.loader(domain), model.views(domain.rows.shape[1])
    chosen, rows = sampled_rows(views, loader, seed)
    patients = loader.send(domain.patients.iloc[chosen].factorize()[0])
    if (count := int(patients.max()) + 1) < FEWEST_PATIENTS:
        return
    folds, novelty = patient_folds(patients, torch.zeros_like(patients), seed), []
    for fold in range(FOLDS):
        novelty += Chart.of(views, rows[folds != fold]).distance(rows[folds == fold]).tolist()
    # The rank that a later image exceeds that seldom, on average.
    limit = sorted(novelty)[min(math.ceil((1 - USUAL_RATE) * (len(novelty) + 1)), len(novelty)) - 1]
    graph = store_graph(model, WATCH, Chart.of(views, rows).novelty, loader.read(np.arange(1)))
    percentiles = np.percentile(novelty, np.arange(0.5, 100)).tolist()
    heads = [pair["adapted"] for pair in model.heads]
    found = [answerer.probabilities(head, "adapted", features) for head in heads]
    predictions, columns = answered(model, heads, found)
    answers = pd.DataFrame({"prediction": predictions} | columns)
    model.watch = Watch(graph, limit, percentiles, count, answer_shares(model, answers), is_source)


def answer_shares(model: Model, answers: pd.DataFrame) -> list[float]:
    if model.findings:
        return [float(answers[f"decision_{name}"].mean()) for name in model.findings]
    return (
        answers["prediction"]
        .value_counts(normalize=True)
        .reindex(model.classes, fill_value=0.0)
        .tolist()
    )


@dataclass(frozen=True)
class Drift:
    found: bool
    images: int
    patients: int
    unfamiliar: float  # their share
    rank: float  # the mean share of the site's images that are more usual than one of these
    tenths: list[float]  # the share in each tenth of the site's range, from the most usual
    site: str

    def __str__(self) -> str:
        share = f"{self.unfamiliar:.0%} of its {self.images:,} image(s) are unfamiliar"
        if self.found:
            return (
                f"Drift: this batch does not look like {self.site}. {share}, where under 5% are "
                f"expected, and on average one is less usual than {self.rank:.0%} of that site's."
            )
        if self.patients < FEWEST_IN_A_BATCH:
            return f"This batch is too small to say whether it looks like {self.site}. {share}."
        return f"This batch looks like {self.site}: {share}."


def exceeds_usual(unfamiliar: float, patients: int, watch: Watch) -> bool:
    from scipy.stats import fisher_exact  # half a second, which few batches need

    counts = [
        [flagged := round(share * count), count - flagged]
        for share, count in ((unfamiliar, patients), (USUAL_RATE, watch.patients))
    ]
    return fisher_exact(counts, "greater").pvalue < ALARM


def drift_of(model: Model, novelty: Floats, patients: int) -> Drift:
    """One patient's images go together, so the tests count patients."""
    watch = model.watch
    assert watch
    ranks = np.searchsorted(watch.percentiles, novelty) / len(watch.percentiles)
    unfamiliar, rank = float((novelty > watch.limit).mean()), float(ranks.mean())
    are_many = unfamiliar >= LEAST_UNFAMILIAR and exceeds_usual(unfamiliar, patients, watch)
    spread = math.sqrt((1 / patients + 1 / watch.patients) / 12)  # Mann and Whitney's
    have_moved = ndtr((0.5 - rank) / spread) < ALARM and rank >= LEAST_RANK
    tenths = np.bincount(np.minimum(10 * ranks, 9).astype(int), minlength=10) / len(ranks)
    site = "the site that the model was " + ("fitted at" if watch.is_source else "adapted to")
    return Drift(
        bool(are_many or have_moved), len(ranks), patients, unfamiliar, rank, tenths.tolist(), site
    )
