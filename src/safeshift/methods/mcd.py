"""MCD: Saito et al., "Maximum Classifier Discrepancy for Unsupervised Domain Adaptation", 2018."""

import math
from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Count, Weight
from safeshift.methods.parts.base import Batch, Group, Method, Phase, Setup, Terms, both
from safeshift.models.layers import TwoHeads, dense


def discrepancy(z_1: Tensor, z_2: Tensor) -> Tensor:
    return (z_1.softmax(1) - z_2.softmax(1)).abs().mean()


def balance(z: Tensor) -> Tensor:
    """-mean_k log(mean_t p_k), which is lowest when classes are predicted equally often."""
    return math.log(len(z)) - z.log_softmax(1).logsumexp(0).mean()


class MCD(Method):
    """Two heads learn to disagree on the target, and the features to make them agree."""

    decays_lr = False

    joint_pass: bool
    discrepancy_weight: Weight
    balance_weight: Weight
    feature_updates: Count

    @property
    def extractor(self) -> nn.Module:
        return self.bottleneck if self.setup.frozen else self.backbone

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        if not setup.frozen:
            return nn.Identity(), TwoHeads(setup.backbone_width, setup.hidden_width, setup.classes)
        # Frozen features cannot move, so a bottleneck stands in for the backbone.
        heads = TwoHeads(setup.bottleneck_width, setup.hidden_width, setup.classes)
        return dense(setup.backbone_width, setup.bottleneck_width), heads

    def groups(self) -> list[Group]:
        extractor, heads = list(self.extractor.parameters()), list(self.head.parameters())
        return [Group(extractor, momentum=False), Group(heads)]

    def classify(self, f: Tensor) -> Tensor:
        return self.head(f).mean(1)

    def phases(self, batch: Batch) -> Iterator[Phase]:
        def heads(x: Tensor) -> Tensor:
            return self.head(self.features(x))

        def logits() -> tuple[Tensor, ...]:
            return both(heads, batch.x_s, batch.x_t, self.joint_pass).chunk(2)

        def fit(z_s: Tensor, z_t: Tensor) -> Terms:
            ce_1, ce_2 = (F.cross_entropy(z, batch.y_s) for z in z_s.unbind(1))
            bal_1, bal_2 = (balance(z) for z in z_t.unbind(1))
            return {"classification": ce_1 + ce_2, "balance": self.balance_weight * (bal_1 + bal_2)}

        def weighted_discrepancy(z_t: Tensor) -> Tensor:
            return self.discrepancy_weight * discrepancy(*z_t.unbind(1))

        def disagree() -> Terms:
            z_s, z_t = logits()
            return fit(z_s, z_t) | {"disagreement": -weighted_discrepancy(z_t)}

        def agree() -> Terms:
            # Source rows reach this term only through shared BatchNorm statistics.
            z_t = logits()[1] if self.joint_pass else heads(batch.x_t)
            return {"discrepancy": weighted_discrepancy(z_t)}

        yield Phase(lambda: fit(*logits()))
        yield Phase(disagree, trains=self.head)
        for _ in range(self.feature_updates):
            yield Phase(agree, trains=self.extractor)
