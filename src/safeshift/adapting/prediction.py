"""`predict`: an adapted model's answers for any images, and whether they look like its site."""

import os
from contextlib import ExitStack

import pandas as pd

from safeshift.adapting.answers import Answerer, Features
from safeshift.adapting.cache import open_cache
from safeshift.adapting.cells import write_table
from safeshift.adapting.inputs import Reader, decoded
from safeshift.adapting.listing import list_images
from safeshift.adapting.model import Model
from safeshift.adapting.outputs import FILLED_IN, REPORT, one_file
from safeshift.adapting.templates import render
from safeshift.adapting.watch import answer_shares, drift_of
from safeshift.errors import DriftError, SafeshiftError
from safeshift.files import as_path, write_text, writing_errors
from safeshift.training.device import borrowed_device

NO_WATCH = "holds no picture of its site, being of format 1 or from under 20 patients"


@writing_errors()
def predict(
    model: str | os.PathLike[str],
    images: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    report: str | os.PathLike[str] | None = None,
    fail_on_drift: bool = False,
    skip_broken: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Classify `images` with the folder that `adapt` wrote. With `out`, write the table there.

    The table's `attrs["drift"]` says whether the batch looks like the model's site.
    """
    folder, origin = as_path(model, "model"), as_path(images, "images")
    spared = [origin, *(folder / name for name in (*FILLED_IN, REPORT))]
    with ExitStack() as stack:
        table, page = (
            None
            if path is None
            else stack.enter_context(one_file(as_path(path, name), suffix, overwrite, spared))
            for path, name, suffix in ((out, "out", ".csv"), (report, "report", ".html"))
        )
        cache, device = stack.enter_context(open_cache()), stack.enter_context(borrowed_device())
        loaded, listing = Model.load(folder), list_images(origin)
        if (page or fail_on_drift) and not loaded.watch:
            raise SafeshiftError(f"Drift cannot be checked: {folder} {NO_WATCH}. Adapt again.")
        reader, answerer = Reader(loaded, device, cache), Answerer(loaded, device)
        site = reader.open("the images", decoded("the images", listing, loaded, cache, skip_broken))
        patients = site.domain.patients.nunique()
        answers = watched_table(
            answerer, site.listing.images, answerer.features(site.domain), patients
        )
        if table:
            write_table(table, answers)
        if page:
            write_text(page, drift_page(loaded, answers))
    if fail_on_drift and answers.attrs["drift"].found:
        raise DriftError(str(answers.attrs["drift"]))
    return answers


def watched_table(
    answerer: Answerer, images: pd.DataFrame, features: Features, patients: int
) -> pd.DataFrame:
    answers = answerer.table(images, features, novelty := answerer.novelty(features))
    answers.attrs["drift"] = (
        None if novelty is None else drift_of(answerer.model, novelty, patients)
    )
    return answers


def drift_page(model: Model, answers: pd.DataFrame) -> str:
    assert model.watch
    names, shares = model.findings or model.classes, answer_shares(model, answers)
    rows = sorted(
        zip(names, model.watch.shares, shares, strict=True), key=lambda r: -abs(r[1] - r[2])
    )
    unsure = (answers["review"] == "unsure").mean()
    return render("drift.html", model=model, drift=answers.attrs["drift"], rows=rows, unsure=unsure)
