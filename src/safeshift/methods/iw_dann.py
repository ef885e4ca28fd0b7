"""IW-DANN: Tachet des Combes et al., "Conditional Distribution Matching and Generalized Label
Shift", NeurIPS 2020."""

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.errors import DivergedError
from safeshift.kinds import Count
from safeshift.methods.dann import DANN
from safeshift.methods.parts.base import Batch, Setup, Terms
from safeshift.methods.parts.losses import class_sums, source_weighted_domain_loss
from safeshift.methods.parts.schedules import ramp
from safeshift.methods.parts.survey import Survey
from safeshift.models.layers import reverse_gradient

CONSTRAINT_WEIGHT = 1e3  # holds the equality to about 1e-6


def importance_weights(c: Tensor, mu: Tensor, pi: Tensor) -> Tensor:
    """The v >= 0 with v . pi = 1 that minimises |mu - C v|^2."""
    rows = torch.vstack([c, CONSTRAINT_WEIGHT * pi]).cpu().double()
    v, _ = nnls(rows, np.append(mu.cpu(), CONSTRAINT_WEIGHT), maxiter=100 * len(pi))
    return pi.new_tensor(v)


def weighted_terms(z_s: Tensor, y_s: Tensor, d: Tensor, w: Tensor, pi: Tensor, q: Tensor) -> Terms:
    """Classes are drawn with the probabilities q, so pi / q makes each mean the source's own."""
    ce = F.cross_entropy(z_s, y_s, reduction="none")
    return {
        "classification": ((w / (len(pi) * q))[y_s] * ce).mean(),
        "domain": source_weighted_domain_loss(d, (w * pi / q)[y_s]),
    }


class IWDANN(DANN):
    """L = mean_s(w CE / (K pi)) + L_dom(w), where w estimates target prior / source prior pi."""

    periods: Count

    def build(self, setup: Setup) -> None:
        super().build(setup)
        classes = setup.classes
        self.w: Tensor = nn.Buffer(torch.ones(classes))
        self.pi: Tensor = nn.Buffer(torch.ones(classes) / classes)
        self.q: Tensor = nn.Buffer(torch.ones(classes) / classes)
        # This period's probabilities, summed over each source class and then over the target.
        self.sums: Tensor = nn.Buffer(torch.zeros(classes + 1, classes))

    def before_step(self, step: int, survey: Survey) -> None:
        if step == 0:
            self.pi = survey.y_s.bincount(minlength=len(self.pi)) / len(survey.y_s)
            self.q = self.q if survey.is_balanced else self.pi.clone()
        if survey.begins_period(step, self.periods):
            if not self.sums.isfinite().all():
                raise DivergedError(step, "a prediction")
            # A class that the period never drew counts as predicted rightly.
            means = F.normalize(self.sums + 1e-6 * torch.eye(*self.sums.shape).to(self.w), p=1)
            v = importance_weights(means[:-1].T * self.pi, means[-1], self.pi)
            self.w, self.sums = (self.w + v) / 2, torch.zeros_like(self.sums)

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor:
        return self.w[y_s]

    def terms(self, batch: Batch, f: Tensor) -> Terms:
        z, classes = self.head(f), self.setup.classes
        groups = F.pad(batch.y_s, (0, len(batch.x_t)), value=classes)
        self.sums += class_sums(z.detach().softmax(1), groups, classes + 1)[0]
        d = self.discriminate(reverse_gradient(f, ramp(batch.progress)), z)
        return weighted_terms(z.chunk(2)[0], batch.y_s, d, self.w, self.pi, self.q)
