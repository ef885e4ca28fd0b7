"""CDAN: Long et al., "Conditional Adversarial Domain Adaptation", NeurIPS 2018."""

from torch import Tensor

from safeshift.methods.parts.conditional import Conditional
from safeshift.methods.parts.losses import certainty, domain_loss


class CDAN(Conditional):
    """DANN, but D reads the outer product of sg(p) and f."""

    entropy_weights: bool

    def domain_term(self, f: Tensor, z: Tensor) -> Tensor:
        return domain_loss(self.discriminate(f, z), certainty(z) if self.entropy_weights else 1.0)
