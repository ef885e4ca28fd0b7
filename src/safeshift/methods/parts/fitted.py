"""Methods whose predictor is fitted to the backbone's features, with no need of the loop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from safeshift.data.store import Indices
from safeshift.errors import DivergedError
from safeshift.methods.parts.base import Method
from safeshift.methods.parts.survey import Survey
from safeshift.models.loader import Loader


@dataclass(frozen=True)
class Evidence:
    """Backbone features, which the method may overwrite. Target labels have no place here."""

    source: Loader
    y_s: Tensor
    related_s: Tensor  # a column for each of the source's other findings; -1 is unknown
    patients_s: Tensor
    unseen_s: Tensor  # the source rows that the backbone was not trained on
    target: Loader
    seed: int
    disturbed: Loader  # copies of some source images; it may be empty
    originals: Tensor  # the source row behind each copy
    names: Tensor | None  # a row for each class, from the text model

    @cached_property
    def x_s(self) -> Tensor:
        return self.source.outputs(nn.Identity())

    @cached_property
    def x_t(self) -> Tensor:
        return self.target.outputs(nn.Identity())


class Fitted(Method):
    answers_from_loop = False
    reads_other_findings = True
    trains_backbone = False  # True runs the loop first, on the source alone

    def needs_loop(self) -> bool:
        return self.trains_backbone

    def finish(self, survey: Survey, held_out: Indices) -> tuple[Indices, Tensor]:
        task, source, target = survey.task, survey.source_loader, survey.target_loader
        unseen = held_out if self.trains_backbone else np.arange(len(task.labels))
        related = np.array(task.other_findings, dtype=np.int64).reshape(-1, len(task.labels)).T
        if not self.setup.frozen:
            source, target = (
                side.over(survey.outputs(self.backbone, side).cpu().numpy())
                for side in (source, target)
            )
        source.keep_on_device_if_it_fits()  # a method may read it once for each view
        if not all(side.outputs(lambda x: x.sum(1)).isfinite().all() for side in (source, target)):
            raise DivergedError(survey.steps, "a feature")
        send, copies = source.send, task.source.disturbed
        evidence = Evidence(
            source=source,
            y_s=survey.y_s,
            related_s=send(related.copy()),
            patients_s=send(task.source.patients.factorize()[0]),
            unseen_s=send(unseen),
            target=target,
            seed=survey.seed,
            disturbed=source.over(copies.rows if copies else np.empty((0, 0))),
            originals=send(copies.originals if copies else np.arange(0)),
            names=None if task.names is None else send(task.names),
        )
        return unseen, self.fit(evidence)

    def fit(self, evidence: Evidence) -> Tensor:
        """Return each `unseen_s` image's logits, from a predictor that did not see its patient."""
        raise NotImplementedError

    def unadapted(self, x: Tensor) -> Tensor:
        """The logits that it would give had it never seen the target."""
        raise NotImplementedError


class Buffers(nn.Module):
    """Each attribute that is annotated as a Tensor is a buffer, empty until it is fitted."""

    def __init__(self) -> None:
        super().__init__()
        self.forget()

    def forget(self) -> None:
        for name, kind in type(self).__annotations__.items():
            if kind is Tensor:
                self.register_buffer(name, getattr(self, name, torch.empty(0)).new_empty(0))


def sample(count: int, most: int, seed: int) -> Indices:
    order = torch.randperm(count, generator=torch.Generator().manual_seed(seed))
    return order[:most].sort().values.numpy()
