"""BA3US: Liang et al., "A Balanced and Uncertainty-aware Approach", ECCV 2020."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Count, Weight
from safeshift.methods.parts.base import Batch, PlainBottleneck, Setup, Terms
from safeshift.methods.parts.losses import entropy, mean_one, weighted_cross_entropy
from safeshift.methods.parts.schedules import ramp
from safeshift.methods.parts.survey import Survey
from safeshift.models.layers import dropout_discriminator, reverse_gradient


def complement_entropy(z_s: Tensor, y_s: Tensor, g: Tensor) -> Tensor:
    """L_comp, which is lowest when the wrong classes are equally likely."""
    classes = z_s.shape[1]
    if classes == 2:
        return z_s.new_zeros(())
    is_label = y_s[:, None] == torch.arange(classes, device=y_s.device)
    w = mean_one(g[y_s] * (z_s.softmax(1) * ~is_label).sum(1))
    return -(w * entropy(z_s.masked_fill(is_label, -1e9))).mean() / math.log(classes - 1)


def balanced_domain_loss(d: Tensor, z: Tensor, g_y: Tensor, b: int) -> Tensor:
    """L_adv over b source rows, then e extra ones that D must call "target", then b target rows."""
    u = 1 + torch.exp(-entropy(z.detach()))
    w = torch.cat([mean_one(u[:-b] * g_y), mean_one(u[-b:])])  # the sums are as b + e to b
    return (w * -F.logsigmoid(torch.cat([d[:b], -d[b:]]))).mean()


class BA3US(PlainBottleneck):
    """L = CE_g + L_adv + 0.1 H_t + L_comp. Ever fewer source rows pad the target's batch."""

    extra_source_share = 0.25
    varies_batch_size = True

    entropy_weight: Weight
    complement_weight: Weight
    periods: Count

    def build(self, setup: Setup) -> None:
        self.padding = 1.0  # the share of the extra rows that is used
        self.discriminator = dropout_discriminator(setup.bottleneck_width, setup.hidden_width)
        self.g: Tensor = nn.Buffer(torch.ones(setup.classes))

    def before_step(self, step: int, survey: Survey) -> None:
        self.padding = 1 - survey.period(step, self.periods) / self.periods
        if survey.begins_period(step, self.periods):
            self.g = survey.target(self).softmax(1).mean(0)

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor:
        return self.g[y_s]

    def loss(self, batch: Batch) -> Terms:
        b, e = len(batch.x_s), math.floor(self.padding * len(batch.x_extra))
        f = self.features(torch.cat([batch.x_s, batch.x_extra[:e], batch.x_t]))
        z, d = self.head(f), self.discriminator(reverse_gradient(f, ramp(batch.progress)))
        g_y = self.g[torch.cat([batch.y_s, batch.y_extra[:e]])]
        return {
            "classification": weighted_cross_entropy(z[:b], batch.y_s, g_y[:b]),
            "domain": balanced_domain_loss(d, z, g_y, b),
            "entropy": self.entropy_weight * entropy(z[-b:]).mean(),
            "complement": self.complement_weight * complement_entropy(z[:b], batch.y_s, self.g),
        }
