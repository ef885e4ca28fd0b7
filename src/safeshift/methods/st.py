"""ST: self-training, after Lee, "Pseudo-Label", ICML workshop 2013."""

from torch.nn import functional as F

from safeshift.kinds import Probability
from safeshift.methods.parts.base import Batch, Method, Terms, both
from safeshift.methods.parts.losses import pseudo_label_loss


class ST(Method):
    """L = CE + mean_t [max p > threshold] * -log p[argmax p]"""

    joint_pass: bool
    threshold: Probability

    def loss(self, batch: Batch) -> Terms:
        z_s, z_t = both(self, batch.x_s, batch.x_t, self.joint_pass).chunk(2)
        return {
            "classification": F.cross_entropy(z_s, batch.y_s),
            "self_training": pseudo_label_loss(z_t, z_t, self.threshold),
        }
