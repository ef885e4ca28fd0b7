"""`predict`: an adapted model's answers for any images."""

import os
from pathlib import Path

import pandas as pd
import torch

from safeshift.adapting.cells import write_table
from safeshift.adapting.inputs import reading
from safeshift.adapting.listing import list_images
from safeshift.adapting.model import Model
from safeshift.errors import SafeshiftError
from safeshift.files import writing_errors
from safeshift.training.device import choose_device


def predict(
    model: str | os.PathLike[str],
    images: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    skip_broken: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Classify `images` with the folder that `adapt` wrote. With `out`, write the table there."""
    if out is not None and Path(out).suffix.lower() != ".csv":
        raise SafeshiftError(f"{out} must end in .csv.")
    if out is not None and Path(out).exists() and not overwrite:
        raise SafeshiftError(f"{out} exists. Choose another name, or add --overwrite.")
    loaded, listing = Model.load(Path(model)), list_images(Path(images))
    device = choose_device(torch.get_num_threads())
    with writing_errors(), reading(loaded.settings, loaded.backbone(), device) as reader:
        opened = reader.open("images", reader.decode("images", listing, skip_broken))
        answers = loaded.answer(opened.listing.images["name"], opened.feed)
        if out is not None:
            write_table(Path(out), answers)
    return answers
