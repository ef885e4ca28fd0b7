"""BSP: Chen et al., "Batch Spectral Penalization for Adversarial Domain Adaptation", ICML 2019."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.kinds import Fraction, Weight
from safeshift.methods.dann import DANN
from safeshift.methods.parts.base import Batch, Terms, both
from safeshift.methods.parts.losses import squared_spectral_norms


def spectral_penalty(f: Tensor) -> Tensor:
    """smax(F_s)^2 + smax(F_t)^2, from b source rows and then b target rows."""
    return squared_spectral_norms(torch.stack(f.chunk(2))).sum()


class BSP(DANN):
    """Source-only at first. Then L = CE + L_dom + 2e-4 (smax(F_s)^2 + smax(F_t)^2)."""

    spectral_weight: Weight
    pretraining: Fraction  # of the run

    def staged(self, batch: Batch) -> Batch:
        """The schedules start anew when adaptation does."""
        r, start = batch.progress, self.pretraining
        return replace(batch, progress=r / start if r < start else (r - start) / (1 - start))

    def lr_factor(self, batch: Batch) -> float:
        return super().lr_factor(self.staged(batch))

    def loss(self, batch: Batch) -> Terms:
        if batch.progress < self.pretraining:
            idle = dict.fromkeys(["domain", "spectral"], batch.x_s.new_zeros(()))
            return idle | {"classification": F.cross_entropy(self(batch.x_s), batch.y_s)}
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        penalty = self.spectral_weight * spectral_penalty(f)
        return self.terms(self.staged(batch), f) | {"spectral": penalty}
