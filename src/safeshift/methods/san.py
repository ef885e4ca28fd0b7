"""SAN: Cao et al., "Partial Transfer Learning with Selective Adversarial Networks", CVPR 2018."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Count, Weight
from safeshift.methods.parts.base import Batch, PlainBottleneck, Setup, Terms, both
from safeshift.methods.parts.losses import domain_loss, entropy
from safeshift.methods.parts.schedules import ramp
from safeshift.models.layers import Dropout, reverse_gradient
from safeshift.models.loader import Network


class LinearPerClass(nn.Module):
    """K linear layers in one product, on inputs of shape (K, rows, width)."""

    def __init__(self, classes: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5  # as in nn.Linear
        self.weight = nn.Parameter(torch.empty(classes, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(classes, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


def class_weights(p: Tensor) -> Tensor:
    return p.mean(0) / p.mean(0).max()


def selective_domain_loss(discriminators: Network, f: Tensor, z: Tensor, c: float) -> Tensor:
    """sum_k L_dom,k, where D_k reads sg(p_k) f and reverses with the coefficient c g_k."""
    p = z.detach().softmax(1)
    reversed_f = reverse_gradient(f.expand(p.shape[1], -1, -1), c * class_weights(p)[:, None, None])
    d = discriminators(p.T[:, :, None] * reversed_f)
    return p.shape[1] * domain_loss(d.flatten(1).T)


class SAN(PlainBottleneck):
    """L = CE + sum_k L_dom,k + 0.2 * the mean entropy of all rows"""

    joint_pass: bool
    entropy_weight: Weight
    discriminator_width: Count

    def build(self, setup: Setup) -> None:
        k, width = setup.classes, self.discriminator_width
        self.discriminators = nn.Sequential(
            *(LinearPerClass(k, setup.bottleneck_width, width), nn.ReLU(), Dropout()),
            *(LinearPerClass(k, width, width), nn.ReLU(), Dropout()),
            LinearPerClass(k, width, 1),
        )

    def loss(self, batch: Batch) -> Terms:
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        z = self.head(f)
        z_s, _ = z.chunk(2)
        return {
            "classification": F.cross_entropy(z_s, batch.y_s),
            "domain": selective_domain_loss(self.discriminators, f, z, ramp(batch.progress)),
            "entropy": self.entropy_weight * entropy(z).mean(),
        }
