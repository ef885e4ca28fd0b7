"""IWAN: Zhang et al., "Importance Weighted Adversarial Nets", CVPR 2018."""

from torch import Tensor
from torch.nn import functional as F

from safeshift.kinds import Weight
from safeshift.methods.parts.base import Batch, Method, Setup, Terms, both
from safeshift.methods.parts.losses import (
    domain_loss,
    entropy,
    mean_one,
    source_weighted_domain_loss,
)
from safeshift.methods.parts.schedules import ramp
from safeshift.models.layers import dropout_discriminator, reverse_gradient


def importance(d1_s: Tensor) -> Tensor:
    """w = 1 - D1(f_s), from its logits."""
    return mean_one((-d1_s).sigmoid())


class IWAN(Method):
    """L = CE + 4.5 L_dom,D1 + 3 L_dom,D0(w) + 0.1 H_t. Only D0 is adversarial."""

    joint_pass: bool
    domain_weight: Weight
    entropy_weight: Weight

    def build(self, setup: Setup) -> None:
        self.d0 = dropout_discriminator(setup.bottleneck_width, setup.hidden_width)
        self.d1 = dropout_discriminator(setup.bottleneck_width, setup.hidden_width)

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor:
        return importance(self.d1(f_s))

    def loss(self, batch: Batch) -> Terms:
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        z_s, z_t = self.head(f).chunk(2)
        d0, d1 = self.d0(reverse_gradient(f, ramp(batch.progress))), self.d1(f.detach())
        w = importance(d1[: len(z_s)])
        return {
            "classification": F.cross_entropy(z_s, batch.y_s),
            "auxiliary_domain": 1.5 * self.domain_weight * domain_loss(d1),
            "domain": self.domain_weight * source_weighted_domain_loss(d0, w),
            "entropy": self.entropy_weight * entropy(z_t).mean(),
        }
