"""What a method states, and what the loop hands to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from safeshift.data.store import Indices
from safeshift.methods.parts.schedules import lr_factor
from safeshift.methods.parts.survey import Survey
from safeshift.models.layers import Classifier, dense
from safeshift.models.views import View

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class Setup:
    backbone: nn.Module  # the identity when the inputs are frozen features
    backbone_width: int
    frozen: bool
    classes: int
    bottleneck_width: int
    hidden_width: int
    views: tuple[View, ...] = ()  # where each lies in a row of features, if there are several
    text_view: View | None = None  # the one that class names can be compared with
    reads_pixels: bool = False  # and not features or activations from a cache


@dataclass(frozen=True)
class Batch:
    """b source rows with their labels, and b target rows. Target labels have no place here."""

    x_s: Tensor
    y_s: Tensor
    x_t: Tensor  # empty for a method that does not adapt
    progress: float  # r, from 0 to 1
    i_s: Tensor = field(default_factory=Tensor)  # each row's position in a Survey's outputs
    i_t: Tensor = field(default_factory=Tensor)
    x_extra: Tensor = field(default_factory=Tensor)  # more source rows, for a method that asks
    y_extra: Tensor = field(default_factory=Tensor)


@dataclass(frozen=True)
class Phase:
    """One update, which descends on the sum of the terms."""

    loss: Callable[[], Terms]
    trains: nn.Module | None = None  # None trains everything
    sharpness: float = 0.0  # the radius of a sharpness-aware second gradient


@dataclass(frozen=True)
class Group:
    """Parameters that share their optimiser settings."""

    parameters: list[nn.Parameter]
    backbone_lr: bool = False
    momentum: bool = True


class Method(nn.Module):
    """Backbone, bottleneck and head. A subclass adds its modules and states its loss.

    Its options in params.yaml are its annotated attributes, or else the keyword-only arguments
    of its `__init__`. If it defines `unadapted(x)`, those logits are its baseline.
    """

    adapts = True  # False: it sees no target, and one run serves every target
    answers_from_loop = True  # False: from `finish`, and the loop sees the source alone
    reads_other_findings = False  # of the source
    carries_threshold = False  # True: a finding's threshold follows the target's scores
    decays_lr = True
    uses_adam = False
    crops_target_at_random = True
    varies_batch_size = False  # True: the backbone is compiled once for every size
    extra_source_share = 0.0  # of b, drawn as `x_extra`

    def __init__(self, setup: Setup, **options: Any) -> None:
        super().__init__()
        vars(self).update(options)
        self.setup, self.backbone = setup, setup.backbone
        self.bottleneck, self.head = self.layers(setup)
        self.build(setup)

    def build(self, setup: Setup) -> None:
        """Add any further modules and buffers."""

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        """The bottleneck and the head."""
        width = setup.bottleneck_width
        return dense(setup.backbone_width, width), Classifier(width, setup.classes)

    def features(self, x: Tensor) -> Tensor:
        return self.bottleneck(self.backbone(x))

    def classify(self, f: Tensor) -> Tensor:
        return self.head(f)

    def forward(self, x: Tensor) -> Tensor:
        return self.classify(self.features(x))

    def before_step(self, step: int, survey: Survey) -> None:
        """The place for work on whole domains. What it keeps belongs in buffers."""

    def before_snapshot(self, survey: Survey) -> None:
        """The place for what `finish` does to the answers. It must not change the training."""

    def lr_factor(self, batch: Batch) -> float:
        return lr_factor(batch.progress) if self.decays_lr else 1.0

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor | None:
        """How much each image of the whole source counts now, if the method weights them."""
        return None

    def loss(self, batch: Batch) -> Terms:
        raise NotImplementedError("A method defines loss() or phases().")

    def phases(self, batch: Batch) -> Iterator[Phase]:
        yield Phase(partial(self.loss, batch))

    def groups(self) -> list[Group]:
        new = [p for name, p in self.named_parameters() if not name.startswith("backbone.")]
        return [Group(list(self.backbone.parameters()), backbone_lr=True), Group(new)]

    def used_views(self) -> set[View]:
        """Those that its answers depend on, once it is trained."""
        return set(self.setup.views)

    def needs_loop(self) -> bool:
        return True

    def finish(self, survey: Survey, held_out: Indices) -> tuple[Indices, Tensor]:
        """After the loop, with the whole labelled source, of which it has not seen `held_out`.

        Return some source images, with logits that were not learned from their patients.
        """
        return held_out, survey.source(self, held_out)


class PlainBottleneck(Method):
    """The network of most partial methods, whose bottleneck is the linear layer alone."""

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        width = setup.bottleneck_width
        return nn.Linear(setup.backbone_width, width), Classifier(width, setup.classes)


def both(network: Callable[[Tensor], Tensor], x_s: Tensor, x_t: Tensor, joint: bool) -> Tensor:
    """Source rows, then target rows. A joint pass gives them one set of BatchNorm statistics."""
    if joint:
        return network(torch.cat([x_s, x_t]))
    return torch.cat([network(x_s), network(x_t)])
