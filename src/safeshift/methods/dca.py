"""DCA: debiased curriculum adaptation. Equation numbers are the paper's.

docs/methods.md gives the reading taken wherever the paper is silent.
"""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.kinds import Positive, Probability, Weight
from safeshift.methods.parts.base import Batch, Method, Terms
from safeshift.methods.parts.curriculum import beta_parameters, target_share
from safeshift.methods.parts.losses import squared_spectral_norms
from safeshift.models.loader import Network


def curriculum_loss(network: Network, batch: Batch, z_t: Tensor, m: Tensor, tau: float) -> Tensor:
    """L_st, Eqs. 4 and 6: source rows mixed with confident target rows, of which m is the share."""
    confidence, y_t = z_t.softmax(1).max(1)
    codes = torch.eye(z_t.shape[1], device=z_t.device)
    x = torch.lerp(batch.x_s, batch.x_t, m.view(-1, *[1] * (batch.x_s.dim() - 1)))
    y = torch.lerp(codes[batch.y_s], codes[y_t], m[:, None])
    return ((confidence > tau) * F.cross_entropy(network(x), y, reduction="none")).mean()


def spectral_debiasing(f_s: Tensor, y_s: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """L_csd and L_dsd, Eqs. 8 and 9."""
    by_class = y_s == torch.arange(classes, device=y_s.device)[:, None]
    norms = squared_spectral_norms(F.pad(by_class, (0, 0, 0, 1), value=True)[:, :, None] * f_s)
    return norms[:-1].sum(), norms[-1]


class DCA(Method):
    """L = CE + L_st + lambda * (L_csd + L_dsd), Eq. 10."""

    curriculum: bool
    threshold: Probability
    concentration: Positive
    schedule: Literal["ramp", "printed", "charbonnier"]
    eta: Positive
    class_debiasing: bool
    domain_debiasing: bool
    spectral_weight: Weight
    spectral_features: Literal["plain", "centred", "unit", "backbone"]

    def loss(self, batch: Batch) -> Terms:
        # Source, target and mixed rows pass separately. With shared BatchNorm statistics the
        # network meets the spectral penalty by coding the domain, and collapses.
        g_s = self.backbone(batch.x_s)
        f_s = self.bottleneck(g_s)
        terms = {"classification": F.cross_entropy(self.head(f_s), batch.y_s)}
        if self.curriculum:
            with torch.no_grad():
                z_t = self(batch.x_t)
            terms["curriculum"] = curriculum_loss(self, batch, z_t, self.mix(batch), self.threshold)
        if self.class_debiasing or self.domain_debiasing:
            f = self.debiased(g_s, f_s)
            l_csd, l_dsd = spectral_debiasing(f, batch.y_s, self.setup.classes)
            terms["class_debiasing"] = self.class_debiasing * self.spectral_weight * l_csd
            terms["domain_debiasing"] = self.domain_debiasing * self.spectral_weight * l_dsd
        return terms

    def mix(self, batch: Batch) -> Tensor:
        """One m for each pair of rows, Eq. 5."""
        t = target_share(batch.progress, self.schedule, self.eta)
        beta = torch.distributions.Beta(*beta_parameters(t, self.concentration))
        # CUDA stages the copy at once. Apple's GPU would read the memory after it is freed.
        return beta.sample((len(batch.x_t),)).to(batch.x_t.device, non_blocking=batch.x_t.is_cuda)

    def debiased(self, g_s: Tensor, f_s: Tensor) -> Tensor:
        """The matrix F_s, which the paper calls only "the features"."""
        match self.spectral_features:
            case "centred":
                return f_s - f_s.mean(0)
            case "unit":
                return F.normalize(f_s)
            case "backbone":
                return g_s
        return f_s
