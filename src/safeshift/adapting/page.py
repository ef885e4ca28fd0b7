"""report.html: what `adapt` found and did, on one page that needs no other file."""

from typing import Any

import pandas as pd

from safeshift.adapting.heads import Outcome
from safeshift.adapting.listing import Listing
from safeshift.adapting.model import Model
from safeshift.adapting.sites import Sites
from safeshift.adapting.templates import as_jpeg, render
from safeshift.adapting.words import distance_in_words

LISTED_MOVES = 8
SHOWN_IMAGES, THUMBNAIL = 24, 128
CONFIDENT = 0.8
WEAK = 0.4  # of the way from chance to perfect


def summary(model: Model, outcomes: list[Outcome], answers: pd.DataFrame) -> str:
    kept, names = sum(outcome.is_kept for outcome in outcomes), model.findings or [""]
    changed = (answers["prediction"] != answers["unadapted_prediction"]).sum()
    change = f"changed {changed:,} of {len(answers):,} predictions."
    if any(outcome.from_labels for outcome in outcomes):
        said = [f"{n}: " * bool(n) + o.from_labels for n, o in zip(names, outcomes, strict=True)]
        return "\n".join([f"Adapting and the labels {change}", *said])
    if not kept:
        return "The adaptation was not kept: the predictions are the unadapted model's."
    extent = outcomes[0].decision.word
    if model.findings:
        extent = f"kept for {kept} of {len(outcomes)} finding(s)"
    return f"The adaptation was {extent}. It {change}"


def checked_rows(model: Model, outcomes: list[Outcome]) -> list[dict[str, Any]]:
    """Each task's score on held-out source images, beside what guessing would get."""
    assert model.source
    chance = 0.5 if model.findings else max(model.source.shares)
    return [
        {
            "name": name,
            "outcome": outcome,
            "learned": learned,
            "chance": chance,
            "is_weak": learned.score is not None and learned.score - chance < WEAK * (1 - chance),
            "thresholds": [pair[role].threshold for role in ("unadapted", "adapted")],
        }
        for name, outcome, learned, pair in zip(
            model.findings or [""], outcomes, model.source.tasks, model.heads, strict=True
        )
    ]


def class_rows(model: Model, answers: pd.DataFrame, shares: list[float]) -> list[dict[str, Any]]:
    rows = []
    for name, source_share in zip(model.classes, shares, strict=True):
        chosen = answers["prediction"] == name
        # By the unadapted model, since images of no known class can vote one another into any.
        confident = (chosen & (answers[f"unadapted_probability_{name}"] >= CONFIDENT)).sum()
        # A few confident answers are as likely to be mistakes as a rare class.
        is_present = confident >= max(3, 0.1 * len(answers) / len(model.classes))
        seems = "present" if is_present else "rare or absent" if chosen.any() else "not seen"
        shares_of = {"source": source_share, "target": chosen.mean()}
        rows.append({"name": name, "seems": seems, "images": chosen.sum(), **shares_of})
    return sorted(rows, key=lambda row: -row["images"])


def finding_rows(model: Model, answers: pd.DataFrame, shares: list[float]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "source": source_share,
            "target": answers[f"probability_{name}"].mean(),
            "images": answers[f"decision_{name}"].sum(),
            "before": answers[f"unadapted_decision_{name}"].sum(),
        }
        for name, source_share in zip(model.findings, shares, strict=True)
    ]


def thumbnails(changed: pd.DataFrame, target: Listing) -> list[dict[str, Any]]:
    files = dict(zip(target.images["name"], target.images["path"], strict=True))
    shown = changed.head(SHOWN_IMAGES)[["path", "prediction", "unadapted_prediction"]].to_dict(
        "records"
    )
    for image in shown:
        image["jpeg"] = as_jpeg(files[image["path"]], THUMBNAIL)
    return shown


def report(
    model: Model,
    outcomes: list[Outcome],
    answers: pd.DataFrame,
    sites: Sites | None,
    facts: dict[str, Any],
    shown: Listing | None,
) -> str:
    changed = answers[answers["prediction"] != answers["unadapted_prediction"]]
    moves = changed.value_counts(["unadapted_prediction", "prediction"]).head(LISTED_MOVES)
    rows = (finding_rows if model.findings else class_rows)(model, answers, facts["source_shares"])
    points = zip(sites.places.round(3), sites.is_target, strict=True) if sites else ()
    return render(
        "report.html",
        **facts,
        model=model,
        summary=summary(model, outcomes, answers),
        tasks=checked_rows(model, outcomes),
        distance=distance_in_words(sites.auroc) if sites else "",
        points=[(*place, is_target) for place, is_target in points],
        reviews=answers["review"].value_counts().to_dict(),
        shows_images=bool(shown),
        rows=rows,
        widest=max(max(row["source"], row["target"]) for row in rows),
        moves=[(*move, count) for move, count in moves.items()],
        images=thumbnails(changed, shown) if shown else [],
    )
