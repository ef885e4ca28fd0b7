"""CST: Liu, Wang and Long, "Cycle Self-Training for Domain Adaptation", NeurIPS 2021."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.kinds import Probability, Weight
from safeshift.methods.parts.base import Batch, Method, Phase, Terms, both
from safeshift.methods.parts.losses import certainty, pseudo_label_loss
from safeshift.methods.parts.strong_view import strong_view
from safeshift.models.layers import Dropout


def tsallis_entropy(z: Tensor, temperature: float = 2.0, alpha: float = 1.9) -> Tensor:
    """L_ts = (K - sum_k [sum_i u_i p_ik^alpha / sum_i u_i p_ik]) / (alpha - 1)"""
    log_p = (z / temperature).log_softmax(1)
    log_u = certainty(z / temperature).log()[:, None]
    # In logarithms, since a class that no row predicts would give 0 / 0.
    ratio = ((log_u + alpha * log_p).logsumexp(0) - (log_u + log_p).logsumexp(0)).exp()
    return (z.shape[1] - ratio.sum()) / (alpha - 1)


def cycle_loss(f_s: Tensor, y_s: Tensor, f_t: Tensor, z_t: Tensor, ridge: float = 1e-3) -> Tensor:
    """L_cyc: the error on the source of a ridge regression fitted to the target's pseudo-labels."""
    classes = z_t.shape[1]
    a, b = F.normalize(f_s), F.normalize(f_t)
    codes = torch.eye(classes, device=b.device) - 1 / classes
    kernel = b @ b.T + ridge * torch.eye(len(b), device=b.device)
    coefficients, _ = torch.linalg.solve_ex(kernel, codes[z_t.argmax(1)])  # _ex: no read-back
    return F.mse_loss(a @ b.T @ coefficients, codes[y_s])


class CST(Method):
    """L = CE + L_ts + L_cyc + L_fix, each with its weight, under sharpness-aware updates."""

    crops_target_at_random = False  # the weak view
    varies_batch_size = True

    joint_pass: bool
    tsallis_weight: Weight
    cycle_weight: Weight
    consistency_weight: Weight
    threshold: Probability
    sharpness: Weight

    def phases(self, batch: Batch) -> Iterator[Phase]:
        # Drawn here, so that both gradients of the update see one view.
        x_strong = strong_view(batch.x_t) if self.setup.reads_pixels else Dropout()(batch.x_t)
        yield Phase(lambda: self.terms(batch, x_strong), sharpness=self.sharpness)

    def terms(self, batch: Batch, x_strong: Tensor) -> Terms:
        g = both(self.backbone, batch.x_s, batch.x_t, self.joint_pass)
        g_s, g_t = g.chunk(2)
        f = both(self.bottleneck, g_s, g_t, self.joint_pass)
        z_s, z_t = self.head(f).chunk(2)
        # Frozen features cannot move, so the bottleneck stands in for the backbone.
        f_s, f_t = (f if self.setup.frozen else g).chunk(2)
        consistency = pseudo_label_loss(self(x_strong), z_t, self.threshold)
        return {
            "classification": F.cross_entropy(z_s, batch.y_s),
            "tsallis": self.tsallis_weight * tsallis_entropy(z_t),
            "cycle": self.cycle_weight * cycle_loss(f_s, batch.y_s, f_t, z_t),
            "consistency": self.consistency_weight * consistency,
        }
