"""DAN: Long et al., "Learning Transferable Features with Deep Adaptation Networks", ICML 2015."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Weight
from safeshift.methods.parts.base import Batch, Method, Setup, Terms, both
from safeshift.models.layers import Classifier, Dropout

BANDWIDTHS = (1 / 8, 1 / 4, 1 / 2, 1, 2)  # as multiples of the mean squared distance


def squared_mmd(f: Tensor) -> Tensor:
    """The unbiased estimate, from b source rows and then b target rows."""
    b, f = len(f) // 2, f - f.mean(0)
    lengths = f.square().sum(1)
    distances = (lengths[:, None] + lengths - 2 * f @ f.T).clamp_min(0)
    m = distances.detach().mean().clamp_min(1e-8)  # identical rows would leave no bandwidth
    kernel = torch.stack([torch.exp(-distances / (2 * a * m)) for a in BANDWIDTHS]).sum(0)
    within = kernel[:b, :b].sum() + kernel[b:, b:].sum() - kernel.diagonal().sum()
    return within / (b * (b - 1)) - 2 * kernel[:b, b:].mean()


class DAN(Method):
    """L = CE + MMD^2"""

    joint_pass: bool
    mmd_weight: Weight

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        width = setup.bottleneck_width
        bottleneck = nn.Sequential(nn.Linear(setup.backbone_width, width), nn.ReLU(), Dropout())
        return bottleneck, Classifier(width, setup.classes)

    def loss(self, batch: Batch) -> Terms:
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        f_s, _ = f.chunk(2)
        return {
            "classification": F.cross_entropy(self.head(f_s), batch.y_s),
            "mmd": self.mmd_weight * squared_mmd(f),
        }
