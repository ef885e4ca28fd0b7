"""AdaBN: Li et al., "Revisiting Batch Normalization for Practical Domain Adaptation", 2016."""

import math

import numpy as np
from torch import Tensor
from torch.optim.swa_utils import update_bn

from safeshift.data.store import Indices
from safeshift.methods.parts.survey import Survey
from safeshift.methods.source_only import SourceOnly
from safeshift.models.loader import Loader

MOST_ROWS = 20_000  # more would no longer move a mean or a variance
ROWS_PER_BATCH = 64


class AdaBN(SourceOnly):
    """Source-only, with the target's means and variances in every BatchNorm layer."""

    adapts = True

    def before_snapshot(self, survey: Survey) -> None:
        self.take_statistics(survey.target_loader, survey.seed)

    def finish(self, survey: Survey, held_out: Indices) -> tuple[Indices, Tensor]:
        """Each domain is answered under its own statistics."""
        self.take_statistics(survey.source_loader, survey.seed)
        answers = super().finish(survey, held_out)
        self.take_statistics(survey.target_loader, survey.seed)
        return answers

    def take_statistics(self, domain: Loader, seed: int) -> None:
        # Shuffled, or a batch of like images would understate the variance.
        rows = np.random.default_rng(seed).permutation(len(domain.rows))[:MOST_ROWS]
        batches = np.resize(rows, (math.ceil(len(rows) / ROWS_PER_BATCH), ROWS_PER_BATCH))
        update_bn(map(domain.for_prediction, batches), self)
