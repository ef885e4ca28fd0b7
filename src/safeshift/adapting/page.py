"""report.html: what `adapt` found and did, on one page that needs no other file."""

import base64
import io
import math
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from PIL import Image

from safeshift.adapting.heads import Outcome
from safeshift.adapting.listing import Listing
from safeshift.adapting.model import Model
from safeshift.adapting.sites import Sites
from safeshift.adapting.words import distance_in_words
from safeshift.data.images import decode

LISTED_MOVES = 8
SHOWN_IMAGES, THUMBNAIL = 24, 128
CONFIDENT = 0.8


def summary(model: Model, outcomes: list[Outcome], answers: pd.DataFrame) -> str:
    kept = sum(outcome.is_kept for outcome in outcomes)
    if not kept:
        return "The adaptation was not kept: the predictions are the unadapted model's."
    extent = outcomes[0].decision.word
    if model.findings:
        extent = f"kept for {kept} of {len(outcomes)} finding(s)"
    changed = (answers["prediction"] != answers["unadapted_prediction"]).sum()
    return f"The adaptation was {extent}. It changed {changed:,} of {len(answers):,} predictions."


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
        picture = io.BytesIO()
        Image.fromarray(decode(files[image["path"]], THUMBNAIL, 3)).save(picture, "JPEG")
        image["jpeg"] = base64.b64encode(picture.getvalue()).decode()
    return shown


def render(
    model: Model,
    outcomes: list[Outcome],
    answers: pd.DataFrame,
    sites: Sites,
    facts: dict[str, Any],
    shown: Listing | None,
) -> str:
    changed = answers[answers["prediction"] != answers["unadapted_prediction"]]
    moves = changed.value_counts(["unadapted_prediction", "prediction"]).head(LISTED_MOVES)
    rows = (finding_rows if model.findings else class_rows)(model, answers, facts["source_shares"])
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("safeshift.adapting", "resources"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["percent"] = lambda x: "not known" if math.isnan(x) else f"{x:.1%}"
    templates.filters["count"] = "{:,}".format
    return templates.get_template("report.html").render(
        **facts,
        model=model,
        summary=summary(model, outcomes, answers),
        outcomes=list(zip(model.findings or [""], outcomes, strict=True)),
        distance=distance_in_words(sites.auroc),
        points=[
            (*np.round(place, 3), t) for place, t in zip(sites.places, sites.is_target, strict=True)
        ],
        rows=rows,
        widest=max(max(row["source"], row["target"]) for row in rows),
        moves=[(*move, count) for move, count in moves.items()],
        images=thumbnails(changed, shown) if shown else [],
    )
