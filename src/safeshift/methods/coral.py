"""Deep CORAL: Sun and Saenko, "Correlation Alignment for Deep Domain Adaptation", 2016."""

from torch import Tensor
from torch.nn import functional as F

from safeshift.kinds import Weight
from safeshift.methods.parts.base import Batch, Method, Terms, both


def coral_loss(f_s: Tensor, f_t: Tensor) -> Tensor:
    """|C_s - C_t|_F^2 / (4 d^2), of the two covariances."""

    def covariance(f: Tensor) -> Tensor:
        centred = f - f.mean(0)
        return centred.T @ centred / (len(f) - 1)

    return F.mse_loss(covariance(f_s), covariance(f_t)) / 4


class CORAL(Method):
    """L = CE + lambda * L_coral"""

    joint_pass: bool
    coral_weight: Weight

    def loss(self, batch: Batch) -> Terms:
        f_s, f_t = both(self.features, batch.x_s, batch.x_t, self.joint_pass).chunk(2)
        return {
            "classification": F.cross_entropy(self.head(f_s), batch.y_s),
            "coral": self.coral_weight * coral_loss(f_s, f_t),
        }
