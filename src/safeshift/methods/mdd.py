"""MDD: Zhang et al., "Bridging Theory and Algorithm for Domain Adaptation", ICML 2019."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Positive, Weight
from safeshift.methods.parts.base import Batch, Method, Setup, Terms, both
from safeshift.methods.parts.schedules import ramp
from safeshift.models.layers import Classifier, Dropout, dense, reverse_gradient


def margin_disparity(z: Tensor, z_adversary: Tensor, margin: float) -> Tensor:
    """margin * mean_s(-log p'[h]) + mean_t(-log(1 - p'[h])), with h the main head's answer."""
    log_p_s, log_p_t = (-F.cross_entropy(z_adversary, z.argmax(1), reduction="none")).chunk(2)
    return -margin * log_p_s.mean() - torch.log(1 - log_p_t.exp() + 1e-6).mean()


def two_layer_head(setup: Setup) -> nn.Module:
    width = setup.hidden_width
    return nn.Sequential(
        nn.Linear(width, width), nn.ReLU(), Dropout(), Classifier(width, setup.classes)
    )


class MDD(Method):
    """L = CE + the margin disparity of an adversarial head that reads R(f)."""

    joint_pass: bool
    margin: Positive
    reversal: Weight

    def build(self, setup: Setup) -> None:
        self.adversary = two_layer_head(setup)

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        bottleneck = nn.Sequential(dense(setup.backbone_width, setup.hidden_width), Dropout())
        return bottleneck, two_layer_head(setup)

    def loss(self, batch: Batch) -> Terms:
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        z = self.head(f)
        z_s, _ = z.chunk(2)
        z_adversary = self.adversary(reverse_gradient(f, self.reversal * ramp(batch.progress)))
        return {
            "classification": F.cross_entropy(z_s, batch.y_s),
            "disparity": margin_disparity(z, z_adversary, self.margin),
        }
