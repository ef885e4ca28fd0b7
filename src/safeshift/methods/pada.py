"""PADA: Cao et al., "Partial Adversarial Domain Adaptation", ECCV 2018."""

import torch
from torch import Tensor, nn

from safeshift.kinds import Count
from safeshift.methods.parts.base import Batch, PlainBottleneck, Setup, Terms, both
from safeshift.methods.parts.losses import (
    mean_one,
    source_weighted_domain_loss,
    weighted_cross_entropy,
)
from safeshift.methods.parts.schedules import ramp
from safeshift.methods.parts.survey import Survey
from safeshift.models.layers import dropout_discriminator, reverse_gradient


def class_weights(z_t: Tensor) -> Tensor:
    return mean_one(z_t.softmax(1).mean(0))


def weighted_terms(z_s: Tensor, y_s: Tensor, d: Tensor, g: Tensor) -> Terms:
    w = mean_one(g[y_s])
    return {
        "classification": weighted_cross_entropy(z_s, y_s, w),
        "domain": source_weighted_domain_loss(d, w / w.max()),
    }


class PADA(PlainBottleneck):
    """DANN, with each source class weighted by g, its mean probability over the whole target."""

    joint_pass: bool
    periods: Count

    def build(self, setup: Setup) -> None:
        self.discriminator = dropout_discriminator(setup.bottleneck_width, setup.hidden_width)
        self.g: Tensor = nn.Buffer(torch.ones(setup.classes))

    def before_step(self, step: int, survey: Survey) -> None:
        if survey.begins_period(step, self.periods):
            self.g = class_weights(survey.target(self))

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor:
        return self.g[y_s]

    def loss(self, batch: Batch) -> Terms:
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        f_s, _ = f.chunk(2)
        d = self.discriminator(reverse_gradient(f, ramp(batch.progress)))
        return weighted_terms(self.head(f_s), batch.y_s, d, self.g)
