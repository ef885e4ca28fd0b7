"""ETN: Cao et al., "Learning to Transfer Examples for Partial Domain Adaptation", CVPR 2019."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.kinds import Weight
from safeshift.methods.parts.base import Batch, PlainBottleneck, Setup, Terms, both
from safeshift.methods.parts.losses import (
    domain_loss,
    entropy,
    mean_one,
    source_weighted_domain_loss,
    weighted_cross_entropy,
)
from safeshift.methods.parts.schedules import ramp
from safeshift.models.layers import dropout_discriminator, perceptron, reverse_gradient


def source_logit(aux: Tensor) -> Tensor:
    """The logit of d1 = sum_k a_k, under the leaky softmax a_k = exp(z_k) / (K + sum exp(z))."""
    return aux.logsumexp(1) - math.log(aux.shape[1])


def transferability(aux_s: Tensor) -> Tensor:
    """1 - d1"""
    return (-source_logit(aux_s.detach())).sigmoid()


def auxiliary_classification(aux_s: Tensor, y_s: Tensor) -> Tensor:
    """sum_k BCE(a_k, [y = k]) of each row."""
    classes = aux_s.shape[1]
    log_a = F.pad(aux_s, (0, 1), value=math.log(classes)).log_softmax(1)[:, :-1]
    is_label = y_s[:, None] == torch.arange(classes, device=y_s.device)
    return -torch.where(is_label, log_a, torch.log(1e-7 - log_a.expm1())).sum(1)


class ETN(PlainBottleneck):
    """L = mean_s(w CE) + 2 L_dom(w) + 0.2 H_t + L_ac + 10 L_ad, with w = 1 - d1."""

    joint_pass: bool
    domain_weight: Weight
    entropy_weight: Weight

    def build(self, setup: Setup) -> None:
        self.discriminator = dropout_discriminator(setup.bottleneck_width, setup.hidden_width)
        self.auxiliary = perceptron(setup.bottleneck_width, setup.hidden_width, setup.classes)

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor:
        return transferability(self.auxiliary(f_s))

    def loss(self, batch: Batch) -> Terms:
        f = both(self.features, batch.x_s, batch.x_t, self.joint_pass)
        aux = self.auxiliary(f.detach())
        aux_s, _ = aux.chunk(2)
        return self.weighted_terms(batch, f, aux, mean_one(transferability(aux_s)))

    def weighted_terms(self, batch: Batch, f: Tensor, aux: Tensor, w: Tensor) -> Terms:
        """L_ETN(w)"""
        z_s, z_t = self.head(f).chunk(2)
        aux_s, _ = aux.chunk(2)
        d = self.discriminator(reverse_gradient(f, ramp(batch.progress)))
        return {
            "classification": weighted_cross_entropy(z_s, batch.y_s, w),
            "domain": self.domain_weight * source_weighted_domain_loss(d, w),
            "entropy": self.entropy_weight * entropy(z_t).mean(),
            "auxiliary_classification": auxiliary_classification(aux_s, batch.y_s).mean(),
            "auxiliary_domain": 10 * 2 * domain_loss(source_logit(aux)),  # L_ad is 2 L_dom
        }
