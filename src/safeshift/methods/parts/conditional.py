"""The conditional discriminator of CDAN and IW-CDAN."""

from torch import Tensor

from safeshift.methods.dann import DANN
from safeshift.methods.parts.base import Setup


class Conditional(DANN):
    """D reads the outer product of sg(p) and f."""

    def discriminator_width(self, setup: Setup) -> int:
        return setup.classes * setup.bottleneck_width

    def discriminate(self, f: Tensor, z: Tensor) -> Tensor:
        p = z.detach().softmax(1)
        return self.discriminator((p[:, :, None] * f[:, None, :]).flatten(1))
