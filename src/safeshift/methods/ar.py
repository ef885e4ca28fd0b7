"""AR: Gu et al., "Adversarial Reweighting for Partial Domain Adaptation", NeurIPS 2021."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Count, Positive, Probability, Weight
from safeshift.methods.parts.base import Batch, Method, Setup, Terms, both
from safeshift.methods.parts.losses import entropy, weighted_cross_entropy
from safeshift.methods.parts.reweighting import critic_scores, weights_within_band
from safeshift.methods.parts.survey import Survey

RADIUS = 8.5
PERIODS, FIRST_REFRESH = 6, 1 / 15  # of 3,000 steps: every 500, and at step 200


class SphericalHead(nn.Linear):
    def forward(self, input: Tensor, learns: bool = True) -> Tensor:
        weight, bias = F.normalize(self.weight), RADIUS * self.bias.tanh()
        if not learns:
            weight, bias = weight.detach(), bias.detach()
        return F.linear(input, weight, bias)


class AR(Method):
    """L = sum_s(w CE) / sum_s w + 0.1 H_t, with a weight w for each source image."""

    joint_pass: bool
    entropy_weight: Weight
    entropy_from: Probability
    critic_steps: Count

    def __init__(self, setup: Setup, *, rho: Positive, **options: Any) -> None:
        super().__init__(setup, **options)
        self.w: Tensor = nn.Buffer(torch.ones(0))
        self.rho: Tensor = nn.Buffer(torch.tensor(float(rho)))

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        width = setup.bottleneck_width
        return nn.Linear(setup.backbone_width, width), SphericalHead(width, setup.classes)

    def features(self, x: Tensor) -> Tensor:
        return RADIUS * F.normalize(super().features(x))

    def before_step(self, step: int, survey: Survey) -> None:
        if step == 0:
            self.w = self.w.new_ones(len(survey.y_s))
        elif survey.begins_period(step, PERIODS) or step == round(FIRST_REFRESH * survey.steps):
            f_s, f_t = survey.source(self.features), survey.target(self.features)
            width = self.setup.hidden_width
            c = critic_scores(f_s, f_t, width, self.critic_steps, survey.batch_size)
            self.w, rho = weights_within_band(*c, self.rho.item())
            self.rho.fill_(rho)

    def source_weights(self, f_s: Tensor, y_s: Tensor) -> Tensor:
        return self.w

    def loss(self, batch: Batch) -> Terms:
        f_s, f_t = both(self.features, batch.x_s, batch.x_t, self.joint_pass).chunk(2)
        weight = self.entropy_weight * (batch.progress >= self.entropy_from)
        return {
            "classification": weighted_cross_entropy(self.head(f_s), batch.y_s, self.w[batch.i_s]),
            "entropy": weight * entropy(self.head(f_t, learns=False)).mean(),
        }
