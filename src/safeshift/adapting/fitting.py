"""`fit`: a model of the source alone, for where its images may not leave."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from safeshift.adapting.cache import open_cache
from safeshift.adapting.configs import Training
from safeshift.adapting.learning import USUAL_SENSITIVITY, Learner, listed, require_in_range
from safeshift.adapting.outputs import (
    FILES,
    publish,
    refuse_an_earlier_result,
    refuse_to_replace,
    staging_in,
)
from safeshift.adapting.source import Choices, Problems
from safeshift.data.cohort import UNKNOWN
from safeshift.errors import SafeshiftError
from safeshift.files import as_path, writing_errors
from safeshift.training.device import borrowed_device

FEWEST_IMAGES = 3  # of a class, whose mean the model holds


@writing_errors()
def fit(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    backbone: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    image_size: int | None = None,
    finetune: bool = False,
    steps: int | None = None,
    seed: int = 0,
    sensitivity: float = USUAL_SENSITIVITY,
    findings: Sequence[str] = (),
    classes: Sequence[str] = (),
    label_column: str | None = None,
    patient_column: str | None = None,
    class_depth: int | None = None,
    skip_broken: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a model that holds nothing of any one image. `adapt` takes it in place of `source`."""
    folder, origin = as_path(out, "out"), as_path(source, "source")
    given = None if weights is None else as_path(weights, "weights")
    require_in_range(sensitivity, seed)
    refuse_to_replace([folder / name for name in FILES], filter(None, [origin, given]))
    choices = Choices(listed(findings), listed(classes), label_column, patient_column, class_depth)
    training = Training("safe", backbone, given, image_size, finetune, steps)
    with staging_in(folder) as staging, open_cache() as cache, borrowed_device() as device:
        refuse_an_earlier_result(folder, overwrite)
        learner = Learner(origin, choices, training, seed)
        learner.decode(cache, device, skip_broken)
        refuse_tiny_classes(learner.problems)
        learner.embed()
        learner.learn(None, sensitivity)
        learner.model.save(staging, {"seed": seed})
        refuse_an_earlier_result(folder, overwrite)  # again: minutes have passed
        publish(staging, folder)
    return folder


def refuse_tiny_classes(problems: Problems) -> None:
    for at, y in enumerate(problems.labels):
        if (counts := np.bincount(y[y != UNKNOWN])).min() < FEWEST_IMAGES:
            name = problems.classes[counts.argmin()] if problems.classes else problems.findings[at]
            raise SafeshiftError(
                f"A mean of {counts.min()} image(s), as {name!r} would have, gives them away. It "
                f"takes {FEWEST_IMAGES}. Name what to learn with --class or --finding."
            )
