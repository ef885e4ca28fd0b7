"""`adapt`: from a labelled source and an unlabelled target to a model, predictions and a page."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from safeshift.adapting import page, sites
from safeshift.adapting.answers import Answerer, was_fitted_on
from safeshift.adapting.audit import audit_rows, audit_size, to_fill_in
from safeshift.adapting.cache import open_cache
from safeshift.adapting.cells import write_table
from safeshift.adapting.configs import Training
from safeshift.adapting.heads import Outcome, adapt_head
from safeshift.adapting.inputs import Reader, Site, decoded
from safeshift.adapting.label_page import label_page
from safeshift.adapting.labels import NONE, Given, Labelling, read_labels, with_labels
from safeshift.adapting.learning import USUAL_SENSITIVITY, Learner, listed, require_in_range
from safeshift.adapting.listing import list_images
from safeshift.adapting.model import Model
from safeshift.adapting.outputs import (
    AUDIT,
    FILES,
    FILLED_IN,
    LABEL_PAGE,
    NOTES,
    PREDICTIONS,
    RECORD,
    REPORT,
    TO_LABEL,
    digests_as_written,
    publish,
    refuse_an_earlier_result,
    refuse_to_replace,
    staging_in,
)
from safeshift.adapting.source import Choices
from safeshift.adapting.watch import set_watch
from safeshift.errors import SafeshiftError
from safeshift.files import as_path, read_cached_json, write_text, writing_errors
from safeshift.progress import say
from safeshift.training.device import borrowed_device


@dataclass(frozen=True)
class Adaptation:
    predictions: pd.DataFrame  # as in predictions.csv
    kept: bool  # whether any of the adaptation was; if not, both predictions are the same
    summary: str
    report: Path


@writing_errors()
def adapt(
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    labels: str | os.PathLike[str] | None = None,
    method: str = "safe",
    backbone: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    image_size: int | None = None,
    finetune: bool = False,
    steps: int | None = None,
    seed: int = 0,
    sensitivity: float | None = None,
    findings: Sequence[str] = (),
    classes: Sequence[str] = (),
    label_column: str | None = None,
    patient_column: str | None = None,
    class_depth: int | None = None,
    show_images: bool = False,
    skip_broken: bool = False,
    overwrite: bool = False,
) -> Adaptation:
    """Fit a classifier to `source`, adapt it to `target`, and write the results into `out`.

    docs/adapting.md describes the arguments. Bad input raises SafeshiftError before any training.
    """
    folder, origins = as_path(out, "out"), [as_path(source, "source"), as_path(target, "target")]
    given = None if weights is None else as_path(weights, "weights")
    labelled = None if labels is None else as_path(labels, "labels")
    require_in_range(sensitivity, seed)
    outputs = [folder / name for name in FILES]
    refuse_to_replace(outputs, filter(None, [*origins, given, origins[0] / RECORD]))
    refuse_to_replace([o for o in outputs if o.name not in FILLED_IN], filter(None, [labelled]))
    choices = Choices(listed(findings), listed(classes), label_column, patient_column, class_depth)
    training = Training(method.lower(), backbone, given, image_size, finetune, steps)
    with staging_in(folder) as staging, open_cache() as cache, borrowed_device() as device:
        refuse_an_earlier_result(folder, overwrite)
        learner = None if is_a_model(origins[0]) else Learner(origins[0], choices, training, seed)
        listing = list_images(origins[1])
        if learner:
            learner.decode(cache, device, skip_broken)
            model = learner.model
        else:
            model = fitted_model(origins[0], choices, training, sensitivity)
        listing = decoded("the target", listing, model, cache, skip_broken)
        known = read_labels(labelled, model, listing) if labelled else NONE

        def open_target() -> Site:
            say(f"Adapting to {listing.size_in_words()}.")
            return Reader(model, device, cache).open("the target", listing)

        site, outcomes, shared = None, [], None
        if learner:
            learner.embed()
            shared = sites.report_overlap(learner.listing, listing)
            site = None if learner.is_safe else open_target()
            joint = site.domain if site else None
            outcomes = learner.learn(joint, sensitivity or USUAL_SENSITIVITY)
        site = site or open_target()  # only now is it known which views `safe` needs

        visit = Visit(Answerer(model, device), site, outcomes, known, seed)
        listings, compared = {"target": listing}, None
        facts = visit.write_tables(staging, show_images)
        if learner and shared is not None:
            listings = {"source": learner.listing} | listings
            compared = sites.compare([learner.site.domain, site.domain], visit.answerer, seed)
            facts["same_images"] = int(shared["same_image"].sum())
            facts["same_patients"] = shared["patient"][shared["same_patient"]].nunique()
        facts["left_out"] = sum(len(found.left_out) for found in listings.values())
        write_table(staging / NOTES, sites.notes(listings, shared))
        told = model, visit.outcomes, visit.answers
        write_text(
            staging / REPORT, page.report(*told, compared, facts, listing if show_images else None)
        )
        model.save(staging, facts | digests_as_written(staging))
        refuse_an_earlier_result(folder, overwrite)  # again: minutes have passed
        publish(staging, folder)
    kept = any(outcome.is_kept or outcome.refitted for outcome in visit.outcomes)
    return Adaptation(visit.answers, kept, page.summary(*told), folder / REPORT)


def is_a_model(origin: Path) -> bool:
    """And not class folders, beside which an earlier result happens to lie."""
    if not isinstance(record := read_cached_json(origin / RECORD), dict):
        return False
    return bool(record.get("awaits_target")) or not any(p.is_dir() for p in origin.iterdir())


def fitted_model(
    folder: Path, choices: Choices, training: Training, sensitivity: float | None
) -> Model:
    model = Model.load(folder)
    if not (model.awaits_target and model.source):
        raise SafeshiftError(
            f"{folder} holds a model that is already adapted. Give its source: the labelled "
            "images, or a folder that `fit` wrote."
        )
    if (
        training != Training()
        or any(vars(choices).values())
        or sensitivity not in (None, model.source.sensitivity)
    ):
        raise SafeshiftError(
            f"The model in {folder} has settled its method, backbone, classes or findings, and "
            "sensitivity. Leave out those options, or give them to `fit`."
        )
    return model


class Visit:
    """All that is done at the target, once the source is learned."""

    def __init__(
        self, answerer: Answerer, site: Site, outcomes: list[Outcome], known: Given, seed: int
    ) -> None:
        self.answerer, self.site, self.known, self.seed = answerer, site, known, seed
        self.model, features = (model := answerer.model), answerer.features(site.domain)
        assert model.source
        self.source = model.source
        if model.awaits_target:
            outcomes = [adapt_head(answerer, at, features, seed) for at in range(len(model.heads))]
            model.awaits_target = False
        self.labelling = Labelling(answerer, site, features, seed)
        if len(known.rows):
            outcomes = self.labelling.learn(known, outcomes, self.source.sensitivity)
        self.outcomes, self.strange_to_source = outcomes, None
        if model.watch and (novelty := answerer.novelty(features)) is not None:
            self.strange_to_source = float((novelty > model.watch.limit).mean())
        set_watch(answerer, features, seed, is_source=False)
        self.answers = answerer.table(site.listing.images, features, answerer.novelty(features))

    def write_tables(self, folder: Path, show_images: bool) -> dict[str, Any]:
        """Return the counts for model.json."""
        model, listing, known, source = self.model, self.site.listing, self.known, self.source
        size = audit_size(model, self.answers, source.shares)
        audit = audit_rows(~was_fitted_on(model, listing.images), size, self.seed)
        wanted = self.labelling.worth_labelling(known, audit)
        to_label = to_fill_in(model, listing, np.concatenate([wanted, known.rows]))
        to_label = with_labels(to_label, model, known)
        write_table(folder / PREDICTIONS, self.answers)
        write_table(folder / AUDIT, to_fill_in(model, listing, audit))
        write_table(folder / TO_LABEL, to_label)
        if show_images:
            files = listing.images["path"].iloc[wanted].tolist()
            write_text(folder / LABEL_PAGE, label_page(model, to_label, files))
        return {
            "method": source.method,
            "seed": self.seed,
            "sensitivity": source.sensitivity,
            "source_images": source.images,
            "target_images": len(self.answers),
            "source_shares": source.shares,
            "same_images": 0,
            "same_patients": 0,
            "strange_to_source": self.strange_to_source,
            "audit_images": len(audit),
            "labelled_images": len(known.rows),
            "trust": [outcome.decision.trust for outcome in self.outcomes],
        }
