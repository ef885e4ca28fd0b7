"""`adapt`: from a labelled source and an unlabelled target to a model, predictions and a page."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from safetensors import SafetensorError

from safeshift.adapting import page, sites
from safeshift.adapting.audit import audit_sample, audit_size
from safeshift.adapting.cells import write_table
from safeshift.adapting.designs import Designer, pretrained_weights
from safeshift.adapting.heads import Trainer
from safeshift.adapting.inputs import Images, reading
from safeshift.adapting.listing import list_images
from safeshift.adapting.model import BACKBONE, RECORD, WEIGHTS, Model
from safeshift.adapting.source import Problems, problems_of, read_source
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, read_json, write_text, writing_errors
from safeshift.methods.parts.survey import Network
from safeshift.progress import say
from safeshift.training.device import choose_device
from safeshift.training.embed import frozen_backbone
from safeshift.training.network import restore_method

PREDICTIONS, AUDIT, NOTES, REPORT = "predictions.csv", "audit.csv", "notes.csv", "report.html"
FILES = (PREDICTIONS, AUDIT, NOTES, REPORT, WEIGHTS, RECORD)  # the record vouches for the others


@dataclass(frozen=True)
class Adaptation:
    predictions: pd.DataFrame  # as in predictions.csv
    kept: bool  # whether any of the adaptation was; if not, both predictions are the same
    summary: str
    report: Path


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
    show_images: bool = False,
    skip_broken: bool = False,
    overwrite: bool = False,
) -> Adaptation:
    """Fit a classifier to `source`, adapt it to `target`, and write the results into `out`.

    docs/adapting.md describes the arguments. Bad input raises SafeshiftError before any training.
    """
    folder = Path(out)
    check_destination(folder, overwrite)
    if not 0 < sensitivity <= 1:
        raise SafeshiftError(f"The sensitivity must be above 0 and at most 1, not {sensitivity}.")
    designer = Designer(method, backbone, finetune, steps, seed)
    source_listing, labels = read_source(Path(source), findings)
    problems = problems_of(source_listing, labels)
    target_listing = list_images(Path(target))
    say(f"Learning {', '.join(problems.findings) or f'{len(problems.classes)} classes'}.")
    pretrained = pretrained_weights(designer.model, None if weights is None else Path(weights))
    model = Model(designer.model, problems.classes, problems.findings)
    keep_backbone(model, pretrained)

    device = choose_device(torch.get_num_threads())
    with writing_errors(), reading(designer.model, model.backbone(), device) as reader:
        source_listing = reader.decode("source", source_listing, skip_broken)
        target_listing = reader.decode("target", target_listing, skip_broken)
        problems = problems_of(source_listing, labels)  # a class may have lost its only images
        model.classes = problems.classes
        source_images = reader.open("source", source_listing)
        target_images = reader.open("target", target_listing)
        shared = report_overlap(source_images, target_images)
        trainer = Trainer(model, designer, source_images, target_images, pretrained, sensitivity)
        outcomes = trainer.add_heads(problems)
        answers = model.answer(target_listing.images["name"], target_images.feed)
        features = features_of(model, source_images)
        compared = sites.compare(source_images, target_images, features, seed)

    shares = source_shares(problems)
    audit = audit_sample(model, target_listing, audit_size(model, answers, shares), seed)
    facts = {
        "method": designer.method,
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
    shown = target_listing if show_images else None
    check_destination(folder, overwrite)  # again: minutes have passed
    folder.mkdir(parents=True, exist_ok=True)
    with writing_errors(), tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as name:
        staging = Path(name)
        write_table(staging / PREDICTIONS, answers)
        write_table(staging / AUDIT, audit)
        write_table(staging / NOTES, notes(source_images, target_images, shared))
        write_text(staging / REPORT, page.render(model, outcomes, answers, compared, facts, shown))
        trust = [outcome.decision.trust for outcome in outcomes]
        model.save(staging, facts | {"trust": trust, "audit_sha256": file_digest(staging / AUDIT)})
        publish(staging, folder)
    return Adaptation(answers, any(trust), page.summary(model, outcomes, answers), folder / REPORT)


def check_destination(folder: Path, overwrite: bool) -> None:
    if taken := [name for name in FILES if (folder / name).exists() and not overwrite]:
        raise SafeshiftError(
            f"{folder} already has {', '.join(taken)}. Choose another folder, or add --overwrite."
        )
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise SafeshiftError(
            f"Cannot write the results to {folder}: {nearest} is not a writable folder."
        )


def keep_backbone(model: Model, weights: Path | None) -> None:
    """Also for a backbone that will train, so that wrong weights are noticed now."""
    try:
        backbone = frozen_backbone(model.settings, weights)
    except (RuntimeError, SafetensorError, KeyError) as error:
        problem = str(error)[:300]
        raise SafeshiftError(
            f"{weights} does not fit {model.settings.backbone}: {problem}"
        ) from error
    if model.settings.frozen:
        model.keep(BACKBONE, backbone.state_dict())


def features_of(model: Model, images: Images) -> Network:
    """The unadapted backbone's. An adapted one would hide how far the sites differ."""
    head = model.heads[0]["unadapted"]
    return restore_method(head.design, images.feed, model.state(head.tensors)).backbone


def source_shares(problems: Problems) -> list[float]:
    counts = [
        pd.Series(labels[labels >= 0]).value_counts(normalize=True) for labels in problems.labels
    ]
    return (
        [float(shares[1]) for shares in counts]
        if problems.findings
        else counts[0].sort_index().tolist()
    )


def report_overlap(source: Images, target: Images) -> pd.DataFrame:
    shared = sites.overlap(source, target)
    for column, what in (
        ("same_image", "are in the source too"),
        ("same_patient", "have a patient id that the source has too"),
    ):
        if count := shared[column].sum():
            example = shared["name"][shared[column]].iloc[0]
            say(f"{count:,} target image(s) {what}, such as {example}. {NOTES} lists them.")
    return shared


def notes(source: Images, target: Images, shared: pd.DataFrame) -> pd.DataFrame:
    lines = [
        (name, side, f"left out: {why}")
        for side, images in (("source", source), ("target", target))
        for name, why in images.listing.left_out.items()
    ]
    for image in shared.itertuples():
        if image.same_image:
            lines.append((image.name, "target", f"the same image is in the source: {image.twin}"))
        if image.same_patient:
            lines.append((image.name, "target", "the same patient id is in the source"))
    return pd.DataFrame(lines, columns=["path", "side", "note"], dtype=object)


def publish(staging: Path, folder: Path) -> None:
    """Labels that someone typed into audit.csv cannot be made again, so they are never replaced."""
    audit = folder / AUDIT
    if audit.exists() and (digest := file_digest(audit)) != blank_audit_digest(folder):
        kept = audit.replace(audit.with_stem(f"audit-{digest[:8]}"))
        say(f"{audit} had been edited, and is kept as {kept.name}.")
    for name in FILES:
        (staging / name).replace(folder / name)


def blank_audit_digest(folder: Path) -> str | None:
    try:
        return str(read_json(folder / RECORD)["audit_sha256"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
