"""`adapt`: from a labelled source and an unlabelled target to a model, predictions and a page."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from safeshift.adapting import page, sites
from safeshift.adapting.audit import audit_sample, audit_size
from safeshift.adapting.cache import open_cache, pretrained_weights
from safeshift.adapting.cells import write_table
from safeshift.adapting.configs import Configs
from safeshift.adapting.duplicates import held_together
from safeshift.adapting.heads import add_heads
from safeshift.adapting.inputs import Reader
from safeshift.adapting.listing import list_images
from safeshift.adapting.model import Model
from safeshift.adapting.outputs import (
    AUDIT,
    FILES,
    NOTES,
    PREDICTIONS,
    REPORT,
    publish,
    refuse_an_earlier_result,
    refuse_to_replace,
    staging_in,
)
from safeshift.adapting.source import Choices, in_words, problems_of, read_source
from safeshift.data.pretrained import trained_interpolation
from safeshift.errors import SafeshiftError
from safeshift.files import as_path, file_digest, write_text, writing_errors
from safeshift.models.embed import frozen_backbone
from safeshift.models.loader import Loader
from safeshift.progress import say
from safeshift.specs import ModelSettings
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
    method: str = "safe",
    backbone: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    finetune: bool = False,
    steps: int | None = None,
    seed: int = 0,
    sensitivity: float = 0.8,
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
    if not 0 < sensitivity <= 1:
        raise SafeshiftError(f"The sensitivity must be above 0 and at most 1, not {sensitivity}.")
    refuse_to_replace([folder / name for name in FILES], filter(None, [*origins, given]))
    choices = Choices(listed(findings), listed(classes), label_column, patient_column, class_depth)
    with staging_in(folder) as staging, open_cache() as cache, borrowed_device() as device:
        refuse_an_earlier_result(folder, overwrite)
        configs = Configs(method, backbone, bool(given), finetune, steps, seed)
        source_listing, labels = read_source(origins[0], choices)
        problems_of(source_listing, labels)
        target_listing = list_images(origins[1])
        pretrained = pretrained_weights(configs.model, given, cache)
        model = untrained_model(configs.model, pretrained)

        reader = Reader(model, device, cache)
        source_listing = reader.decode("the source", source_listing, skip_broken)
        target_listing = reader.decode("the target", target_listing, skip_broken)
        problems = problems_of(source_listing, labels)  # a class may have lost its only images
        model.classes, model.findings = problems.classes, problems.findings
        say("\n".join([in_words(source_listing, problems), *labels.notes]))
        say(f"Adapting to {target_listing.size_in_words()}.")
        source_site = reader.open("the source", source_listing)
        target_site = reader.open("the target", target_listing)
        shared = sites.report_overlap(source_site, target_site)
        source_domain, names = source_site.domain, None
        if model.classes and model.model.views:
            source_domain = reader.with_disturbed_copies(source_site)
            names = reader.embed_names(model.classes, pretrained)
        loaders = [
            Loader(site.domain.rows, model.model, device) for site in (source_site, target_site)
        ]
        labelled, on_copies = held_together(source_domain, loaders[0], problems.labels)
        for note in on_copies:
            say(note)
        by_role = configs.by_role(bool(model.findings), labelled.patients.nunique())
        outcomes = [
            add_heads(
                model, task, by_role, device, pretrained.get(model.model.backbone), sensitivity
            )
            for task in problems.tasks(labelled, target_site.domain, names)
        ]
        model.drop_views_but({view for outcome in outcomes for view in outcome.views})
        answers = model.answer(target_listing.images["name"], target_site.domain, device)
        # The unadapted backbone's, since an adapted one would hide how far the sites differ.
        features = model.features(model.heads[0]["unadapted"].tensors, device)
        compared = sites.compare([source_site.domain, target_site.domain], loaders, features, seed)

        shares = problems.shares
        audit = audit_sample(model, target_listing, audit_size(model, answers, shares), seed)
        facts = {
            "method": configs.row,
            "seed": seed,
            "sensitivity": sensitivity,
            "source_images": len(source_listing.images),
            "target_images": len(answers),
            "source_shares": shares,
            "left_out": len(source_listing.left_out) + len(target_listing.left_out),
            "same_images": int(shared["same_image"].sum()),
            "same_patients": shared["patient"][shared["same_patient"]].nunique(),
            "audit_images": len(audit),
        }
        told = facts | {"source_notes": [*labels.notes, *on_copies]}
        shown = target_listing if show_images else None
        write_table(staging / PREDICTIONS, answers)
        write_table(staging / AUDIT, audit)
        write_table(staging / NOTES, sites.notes(source_site, target_site, shared))
        write_text(staging / REPORT, page.render(model, outcomes, answers, compared, told, shown))
        trust = [outcome.decision.trust for outcome in outcomes]
        model.save(staging, facts | {"trust": trust, "audit_sha256": file_digest(staging / AUDIT)})
        refuse_an_earlier_result(folder, overwrite)  # again: minutes have passed
        publish(staging, folder)
    kept = any(outcome.is_kept for outcome in outcomes)
    return Adaptation(answers, kept, page.summary(model, outcomes, answers), folder / REPORT)


def listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


def untrained_model(settings: ModelSettings, weights: dict[str, Path]) -> Model:
    """A backbone that will train is loaded too, so that wrong weights are noticed now."""
    backbone = frozen_backbone(settings, weights)
    model = Model(settings, trained_interpolation(settings))
    model.keep("input/", {"mean": backbone.mean, "std": backbone.std})
    model.keep("backbone/", backbone.state_dict() if settings.frozen else {})
    return model
