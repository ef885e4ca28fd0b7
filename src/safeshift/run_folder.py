"""What decides a run, and the files that it leaves. docs/formats.md describes them."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from safeshift.data.cohort import Cohort, Labels
from safeshift.data.domain import Domain
from safeshift.data.splits import split_target
from safeshift.data.store import Indices, RowStore
from safeshift.errors import SafeshiftError
from safeshift.files import key_of, read_json
from safeshift.specs import Config

FORMAT = 2


@dataclass(frozen=True)
class Inputs:
    """Names a cached domain. It leads to no label."""

    cohort: Cohort
    store: Path  # where its rows are, which has no bearing on any result
    holdout: float = 0.0  # the share of a target's patients that is scored and not adapted on
    pixels: str = ""  # a hash of the decoded images

    @property
    def key(self) -> str:
        return key_of(self.cohort, self.holdout, self.pixels)

    def split(self) -> tuple[Indices, Indices]:
        """The images to adapt on, and those to score."""
        adapted, scored = split_target(open_domain(self).patients, self.holdout)
        return np.flatnonzero(adapted), np.flatnonzero(scored)


@cache  # the runs of one job share their inputs
def open_domain(inputs: Inputs) -> Domain:
    images = inputs.cohort.read()
    if images.empty:
        raise SafeshiftError(f"{inputs.cohort.domain} has no image for this task.")
    rows = RowStore(inputs.store).open(images["digest"].tolist())
    return Domain(inputs.cohort.domain, rows, images["patient"])


@dataclass(frozen=True)
class RunSpec(Config):
    classes: int
    source: Inputs
    source_labels: Labels
    target: Inputs | None  # None if the run neither adapts nor takes snapshots
    related_labels: tuple[Labels, ...] = ()  # the source's other findings, if the method uses them
    backbone_sha256: str | None = None  # of the pretrained weights
    class_names: tuple[str, ...] = ()  # if a text model reads them
    disturbed: float = 0.0  # copies of each source image, on average

    def wherever_stored(self) -> "RunSpec":
        target = self.target and replace(self.target, store=Path())
        return replace(self, source=replace(self.source, store=Path()), target=target)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def curve(self) -> Path:
        return self.path / "curve.csv"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def source_predictions(self) -> Path:
        return self.path / "predictions" / "source_holdout.csv"

    def predictions(self, target: Inputs, unadapted: bool = False) -> Path:
        name = f"{target.cohort.domain}-{target.key}{'-unadapted' * unadapted}"
        return self.path / "predictions" / f"{name}.csv"

    def snapshot(self, step: int) -> Path:
        return self.path / "snapshots" / f"{step:07d}.safetensors"

    @property
    def snapshots(self) -> list[Path]:
        return sorted(self.path.glob("snapshots/[0-9]*.safetensors"))

    @property
    def record(self) -> Path:
        """Written last: a run that has it is finished."""
        return self.path / "run.json"

    def read_record(self) -> dict[str, Any]:
        record = read_json(self.record)
        if record["format"] > FORMAT:
            raise SafeshiftError(f"{self.record} was written by a newer safeshift. Upgrade.")
        return record
