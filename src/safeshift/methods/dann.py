"""DANN: Ganin et al., "Domain-Adversarial Training of Neural Networks", JMLR 2016."""

from torch import Tensor
from torch.nn import functional as F

from safeshift.methods.parts.base import Batch, Method, Setup, Terms, both
from safeshift.methods.parts.losses import domain_loss
from safeshift.methods.parts.schedules import ramp
from safeshift.models.layers import discriminator, reverse_gradient


class DANN(Method):
    """L = CE + L_dom, where the discriminator D reads R(f)."""

    joint_pass: bool

    def build(self, setup: Setup) -> None:
        self.discriminator = discriminator(self.discriminator_width(setup), setup.hidden_width)

    def discriminator_width(self, setup: Setup) -> int:
        return setup.bottleneck_width

    def discriminate(self, f: Tensor, z: Tensor) -> Tensor:
        return self.discriminator(f)

    def loss(self, batch: Batch) -> Terms:
        return self.terms(batch, both(self.features, batch.x_s, batch.x_t, self.joint_pass))

    def terms(self, batch: Batch, f: Tensor) -> Terms:
        z = self.head(f)
        z_s, _ = z.chunk(2)
        return {
            "classification": F.cross_entropy(z_s, batch.y_s),
            "domain": self.domain_term(reverse_gradient(f, ramp(batch.progress)), z),
        }

    def domain_term(self, f: Tensor, z: Tensor) -> Tensor:
        return domain_loss(self.discriminate(f, z))
