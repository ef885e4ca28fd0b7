"""MCC: Jin et al., "Minimum Class Confusion for Versatile Domain Adaptation", ECCV 2020."""

from torch import Tensor
from torch.nn import functional as F

from safeshift.kinds import Positive, Weight
from safeshift.methods.parts.base import Batch, Method, Terms, both
from safeshift.methods.parts.losses import certainty


def class_confusion(z_t: Tensor, temperature: float) -> Tensor:
    """The off-diagonal sum, over K, of C = P^T diag(u) P with each row scaled to sum 1."""
    p, u = (z_t / temperature).softmax(1), certainty(z_t / temperature)
    c = F.normalize(p.T @ (u[:, None] * p), p=1)
    return (c.sum() - c.diagonal().sum()) / len(c)


class MCC(Method):
    """L = CE + the target's class confusion"""

    joint_pass: bool
    confusion_weight: Weight
    temperature: Positive

    def loss(self, batch: Batch) -> Terms:
        z_s, z_t = both(self, batch.x_s, batch.x_t, self.joint_pass).chunk(2)
        return {
            "classification": F.cross_entropy(z_s, batch.y_s),
            "confusion": self.confusion_weight * class_confusion(z_t, self.temperature),
        }
