"""DALN: Chen et al., "Reusing the Task-specific Classifier as a Discriminator", CVPR 2022."""

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.kinds import Weight
from safeshift.methods.parts.base import Batch, Method, Terms, both
from safeshift.methods.parts.schedules import ramp
from safeshift.models.layers import reverse_gradient


def nuclear_gap(z: Tensor) -> Tensor:
    """(nuc(P_s) - nuc(P_t)) / b"""
    p = z.softmax(1).unflatten(0, (2, -1))
    nuc_s, nuc_t = torch.linalg.svdvals(p).sum(1)
    return (nuc_s - nuc_t) / p.shape[1]


class DALN(Method):
    """L = CE - the nuclear-norm gap. The head widens it; through R the features narrow it."""

    joint_pass: bool
    gap_weight: Weight

    def loss(self, batch: Batch) -> Terms:
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        f_s, _ = f.chunk(2)
        z = self.head(reverse_gradient(f, ramp(batch.progress)))
        return {
            "classification": F.cross_entropy(self.head(f_s), batch.y_s),
            "gap": -self.gap_weight * nuclear_gap(z),
        }
