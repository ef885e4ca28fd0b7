"""CSDN: Li et al., "Critical Classes and Samples Discovering for Partial Domain Adaptation"."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from safeshift.kinds import Count, Weight
from safeshift.methods.parts.base import Batch, Method, Phase, Setup, Terms, both
from safeshift.methods.parts.losses import entropy, unit_by_constant, weighted_cross_entropy
from safeshift.methods.parts.survey import Survey
from safeshift.models.layers import TwoHeads

DIRECTIONS = 256


def class_weights(z_t: Tensor, progress: float) -> Tensor:
    """From logits of shape (rows, heads, classes), at a temperature that falls from 2 to 0.5."""
    return z_t.shape[2] * (z_t / (2 - 1.5 * progress)).softmax(2).mean((0, 1))


def sliced_gaps(p_1: Tensor, p_2: Tensor, theta: Tensor) -> Tensor:
    """The squared gap at each sorted position, averaged over the directions. SWD is their sum."""
    theta = theta / theta.sum(1, keepdim=True)
    first, second = ((p @ theta.T).sort(0).values for p in (p_1, p_2))
    return (first - second).square().mean(1)


def ambiguity(p_1: Tensor, p_2: Tensor) -> Tensor:
    a = 1 - (unit_by_constant(p_1) * unit_by_constant(p_2)).sum(1)
    return a / a.max().clamp_min(1e-6)


class CSDN(Method):
    """MCD's game on a sliced Wasserstein discrepancy, with PADA's kind of class weights."""

    decays_lr = False

    joint_pass: bool
    entropy_weight: Weight
    periods: Count

    def build(self, setup: Setup) -> None:
        self.g: Tensor = nn.Buffer(torch.ones(setup.classes))

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        width = setup.bottleneck_width
        heads = TwoHeads(width, setup.hidden_width, setup.classes, first_dropout=0.2)
        return nn.Linear(setup.backbone_width, width), heads

    def both_heads(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))

    def classify(self, f: Tensor) -> Tensor:
        return self.head(f).sum(1)

    def before_step(self, step: int, survey: Survey) -> None:
        if survey.begins_period(step, self.periods):
            self.g = class_weights(survey.target(self.both_heads), step / survey.steps)

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor:
        return self.g[y_s]

    def phases(self, batch: Batch) -> Iterator[Phase]:
        def logits() -> tuple[Tensor, ...]:
            return both(self.both_heads, batch.x_s, batch.x_t, self.joint_pass).chunk(2)

        def fit(z_s: Tensor, z_t: Tensor) -> Terms:
            w = self.g[batch.y_s]
            ce_1, ce_2 = (weighted_cross_entropy(z, batch.y_s, w) for z in z_s.unbind(1))
            h_1, h_2 = (entropy(z).mean() for z in z_t.unbind(1))
            return {"classification": ce_1 + ce_2, "entropy": self.entropy_weight * (h_1 + h_2)}

        def gaps(p_1: Tensor, p_2: Tensor) -> Tensor:
            return sliced_gaps(p_1, p_2, torch.rand(DIRECTIONS, len(self.g), device=p_1.device))

        def disagree() -> Terms:
            z_s, z_t = logits()
            return fit(z_s, z_t) | {"disagreement": -gaps(*z_t.softmax(2).unbind(1)).sum()}

        def agree() -> Terms:
            p_1, p_2 = logits()[1].softmax(2).unbind(1)
            # Weights in batch order meet gaps in sorted order, as in the authors' code.
            return {"discrepancy": (ambiguity(p_1, p_2) * gaps(p_1, p_2)).sum()}

        yield Phase(lambda: fit(*logits()))
        yield Phase(disagree, trains=self.head)
        yield Phase(agree, trains=nn.ModuleList([self.backbone, self.bottleneck]))
