"""Layers that several methods put above the backbone."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Classifier(nn.Linear):
    """A linear head. A binary task has one logit z, handed on as the two logits [0, z]."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__(width, 1 if classes == 2 else classes)

    def forward(self, input: Tensor) -> Tensor:
        logits = super().forward(input)
        return F.pad(logits, (1, 0)) if self.out_features == 1 else logits


class Dropout(nn.Dropout):
    """On a CPU torch spends half a layer's time on the mask. One draw here serves eight units."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and self.p == 0.5):
            return super().forward(input)
        draws = torch.empty(input.numel() // 8 + 1, dtype=torch.int64).random_()
        return input * (draws.view(torch.uint8)[: input.numel()] & 2).view(input.shape).float()


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU())


def discriminator(inputs: int, hidden: int) -> nn.Sequential:
    """Gives each row the logit of "source"."""
    return nn.Sequential(
        dense(inputs, hidden), dense(hidden, hidden), nn.Linear(hidden, 1), nn.Flatten(0)
    )


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    def block(width: int) -> list[nn.Module]:
        return [nn.Linear(width, hidden), nn.ReLU(), Dropout()]

    return nn.Sequential(*block(inputs), *block(hidden), nn.Linear(hidden, outputs))


def dropout_discriminator(inputs: int, hidden: int) -> nn.Sequential:
    return perceptron(inputs, hidden, 1).append(nn.Flatten(0))


class TwoHeads(nn.ModuleList):
    def __init__(self, inputs: int, hidden: int, classes: int, first_dropout: float = 0.5) -> None:
        def head() -> nn.Module:
            blocks = Dropout(first_dropout), dense(inputs, hidden), Dropout(), dense(hidden, hidden)
            return nn.Sequential(*blocks, Classifier(hidden, classes))

        super().__init__([head(), head()])

    def forward(self, f: Tensor) -> Tensor:
        """Logits of shape (rows, 2, classes)."""
        return torch.stack([head(f) for head in self], dim=1)


class ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, coefficient: Tensor | float) -> Tensor:
        context.coefficient = coefficient
        return features.view_as(features)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return -context.coefficient * gradients[0], None


def reverse_gradient(features: Tensor, coefficient: Tensor | float) -> Tensor:
    """R(f): the identity forwards; multiplies the gradient by -coefficient backwards."""
    return ReverseGradient.apply(features, coefficient)
