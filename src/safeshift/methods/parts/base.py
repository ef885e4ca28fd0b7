"""What a method states, and what the loop hands to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from safeshift.models.layers import Classifier, dense

Terms = dict[str, Tensor]


@dataclass(frozen=True)
class Setup:
    backbone: nn.Module  # the identity when the inputs are frozen features
    backbone_width: int
    frozen: bool
    classes: int
    bottleneck_width: int
    hidden_width: int


@dataclass(frozen=True)
class Batch:
    """b source rows with their labels, and b target rows. Target labels have no place here."""

    x_s: Tensor
    y_s: Tensor
    x_t: Tensor  # empty for a method that does not adapt
    progress: float  # r, from 0 to 1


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

    The keyword-only arguments of a subclass's `__init__` are its options in params.yaml.
    """

    adapts = True  # False: it sees no target, and one run serves every target
    decays_lr = True
    crops_target_at_random = True

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.backbone = setup.backbone
        self.bottleneck, self.head = self.layers(setup)

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        """The bottleneck and the head."""
        width = setup.bottleneck_width
        return dense(setup.backbone_width, width), Classifier(width, setup.classes)

    def features(self, x: Tensor) -> Tensor:
        return self.bottleneck(self.backbone(x))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))

    def loss(self, batch: Batch) -> Terms:
        raise NotImplementedError("A method defines loss() or phases().")

    def phases(self, batch: Batch) -> Iterator[Phase]:
        yield Phase(partial(self.loss, batch))

    def groups(self) -> list[Group]:
        new = [p for name, p in self.named_parameters() if not name.startswith("backbone.")]
        return [Group(list(self.backbone.parameters()), backbone_lr=True), Group(new)]


def both(network: Callable[[Tensor], Tensor], x_s: Tensor, x_t: Tensor, joint: bool) -> Tensor:
    """Source rows, then target rows. A joint pass gives them one set of BatchNorm statistics."""
    if joint:
        return network(torch.cat([x_s, x_t]))
    return torch.cat([network(x_s), network(x_t)])
