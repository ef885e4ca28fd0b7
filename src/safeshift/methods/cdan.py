"""CDAN: Long et al., "Conditional Adversarial Domain Adaptation", NeurIPS 2018."""

from torch import Tensor

from safeshift.methods.dann import DANN
from safeshift.methods.parts.base import Setup
from safeshift.methods.parts.losses import certainty, domain_loss


class CDAN(DANN):
    """DANN, but D reads the outer product of sg(p) and f."""

    entropy_weights: bool

    def discriminator_width(self, setup: Setup) -> int:
        return setup.classes * setup.bottleneck_width

    def domain_term(self, f: Tensor, z: Tensor) -> Tensor:
        p = z.detach().softmax(1)
        d = self.discriminator((p[:, :, None] * f[:, None, :]).flatten(1))
        return domain_loss(d, certainty(z) if self.entropy_weights else 1.0)
