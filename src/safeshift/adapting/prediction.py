"""`predict`: an adapted model's answers for any images."""

import os
from pathlib import Path

import pandas as pd

from safeshift.adapting.cache import open_cache
from safeshift.adapting.cells import write_table
from safeshift.adapting.inputs import Reader
from safeshift.adapting.listing import list_images
from safeshift.adapting.model import Model
from safeshift.adapting.outputs import AUDIT, refuse_to_replace, staging_in
from safeshift.errors import SafeshiftError
from safeshift.files import as_path, writing_errors
from safeshift.training.device import borrowed_device


@writing_errors()
def predict(
    model: str | os.PathLike[str],
    images: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    skip_broken: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Classify `images` with the folder that `adapt` wrote. With `out`, write the table there."""
    folder, origin = as_path(model, "model"), as_path(images, "images")
    if out is None:
        return answers_of(folder, origin, skip_broken)
    if (table := as_path(out, "out")).suffix.lower() != ".csv":
        raise SafeshiftError(f"{out} must end in .csv.")
    with staging_in(table.parent, table.name) as staging:
        if table.exists() and not overwrite:
            raise SafeshiftError(f"{out} exists. Choose another name, or add --overwrite.")
        refuse_to_replace([table], [origin, folder / AUDIT])
        answers = answers_of(folder, origin, skip_broken)
        write_table(staging / "table.csv", answers)
        (staging / "table.csv").replace(table)
    return answers


def answers_of(folder: Path, images: Path, skip_broken: bool) -> pd.DataFrame:
    with open_cache() as cache, borrowed_device() as device:
        model, listing = Model.load(folder), list_images(images)
        reader = Reader(model, device, cache)
        site = reader.open("the images", reader.decode("the images", listing, skip_broken))
        return model.answer(site.listing.images["name"], site.domain, device)
