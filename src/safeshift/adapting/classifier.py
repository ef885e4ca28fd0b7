"""`load`: a model that stays in memory, for a program that answers images as they come."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from PIL import Image

from safeshift.adapting.answers import FITTED_KEYS, Answerer
from safeshift.adapting.listing import why_not_an_image, without_placeholder
from safeshift.adapting.model import Model
from safeshift.adapting.prediction import watched_table
from safeshift.data import pictures
from safeshift.data.domain import Domain
from safeshift.data.images import grey_or_colour, read_image, resized
from safeshift.errors import SafeshiftError
from safeshift.files import as_path, file_digest, writing_errors
from safeshift.training.device import borrowed_device

Picture = str | os.PathLike[str] | Image.Image | NDArray[Any]

IMAGES_AT_ONCE = 256


class Classifier:
    """It reads no cache and writes no file."""

    def __init__(self, model: Model) -> None:
        self.classes, self.findings = list(model.classes), list(model.findings)
        self.thresholds = model.thresholds
        model.keep("", model.tensors)  # copies, since the mapped file may be written over
        with borrowed_device() as device:
            # A CPU takes about as long for each image of a batch, so none waits for padding.
            singly = device.type == "cpu" and model.model.frozen
            self.model, self.answerer = model, Answerer(model, device, singly)
            self.backbone = model.frozen_backbone(device) if model.model.frozen else None
            if singly:
                model.unpad_graphs(torch.from_numpy(self.rows([Image.linear_gradient("L")], 0)))

    @writing_errors()
    def predict(self, images: Picture | Iterable[Picture]) -> pd.DataFrame:
        """The table of `safeshift.predict`, for one image or many. An image in memory is named by
        its position. An array is rows, columns and perhaps channels, in RGB order."""
        if not (given := as_list(images)):
            raise SafeshiftError("There is no image to predict.")
        with borrowed_device():
            starts = range(0, len(given), IMAGES_AT_ONCE)
            rows = np.concatenate([self.rows(given[at : at + IMAGES_AT_ONCE], at) for at in starts])
            domain = Domain("the images", rows, pd.Series(range(len(given))))
            features = self.answerer.features(domain)
            return watched_table(self.answerer, self.identities(given), features, len(given))

    def rows(self, images: list[Picture], start: int) -> NDArray[Any]:
        size, interpolation = self.model.model.image_size, self.model.interpolation
        found = [as_image(image, size, at) for at, image in enumerate(images, start)]
        pixels = np.stack([resized(image, size, 3, interpolation) for image in found])
        if not self.backbone:
            return pixels
        loader = self.answerer.loader(Domain("", pixels, pd.Series()))
        return loader.outputs(self.backbone).cpu().numpy()

    def identities(self, images: list[Picture]) -> pd.DataFrame:
        paths = {
            at: os.fspath(i) for at, i in enumerate(images) if isinstance(i, str | os.PathLike)
        }
        names = [paths.get(at, str(at)) for at in range(len(images))]
        table = pd.DataFrame({"name": names, "digest": "", "patient": ""}, dtype=object)
        if paths and FITTED_KEYS in self.model.tensors:
            ids = without_placeholder(Path(), [why_not_an_image(p)[1] for p in paths.values()])
            table.loc[list(paths), "digest"] = list(map(file_digest, paths.values()))
            table.loc[list(paths), "patient"] = ids
        return table


def as_list(images: Any) -> list[Picture]:
    """An array of three axes is one image if the last could be its channels."""
    if isinstance(images, np.ndarray) and images.dtype.kind in "buif":
        is_one = images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)
        if images.ndim == 3 and not is_one and len(images) == 3:
            raise SafeshiftError(
                f"An array of shape {images.shape} may be three grey images, or one with its "
                "channels first. Give a list of the images, or move the channels last."
            )
        return [images] if is_one else list(images)
    is_one = isinstance(images, str | os.PathLike | Image.Image) or not isinstance(images, Iterable)
    return [images] if is_one else list(images)


def as_image(image: Any, size: int, position: int) -> Image.Image:
    if isinstance(image, str | os.PathLike):
        return read_image(os.fspath(image), size)
    try:
        if isinstance(image, Image.Image):
            turn = pictures.orientation(image, b"")
            is_deep = image.mode in pictures.DEEP_MODES
            image = pictures.upright(
                pictures.from_samples(np.asarray(image)) if is_deep else image, turn
            )
        elif isinstance(image, np.ndarray) and image.ndim in (2, 3) and image.size:
            image = pictures.from_samples(image)
        else:
            kind = (
                f"an array of shape {image.shape}"
                if isinstance(image, np.ndarray)
                else f"a {type(image).__name__}"
            )
            raise ValueError(
                f"it is {kind}. Give a path, a PIL image, or a NumPy array of rows and columns"
            )
        return grey_or_colour(pictures.opaque(image))
    except (ValueError, TypeError, OSError) as error:
        raise SafeshiftError(f"Image {position} cannot be read: {error}.") from error


def load(folder: str | os.PathLike[str]) -> Classifier:
    """The model in a folder that `adapt` or `fit` wrote."""
    return Classifier(Model.load(as_path(folder, "folder")))
