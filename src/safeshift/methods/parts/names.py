"""The class names as evidence, as far as they tell the source's labels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.methods.parts.fitted import Buffers, Evidence
from safeshift.methods.parts.losses import class_sums
from safeshift.methods.parts.ridge import FOLDS, SHARPEST
from safeshift.models.views import View

TEXT_SCALE = 100.0  # the one that CLIP was trained with
SAY = 0.45  # for each factor of e by which the names make fewer mistakes than guessing does
MEANINGLESS_BELOW, BEST = 0.25, 0.99  # accuracy beyond chance, from 0 to 1
UNSEEN_CONFUSION = 0.01


class Names(Buffers):
    """score = say * log of the sum over names of p(name | image) p(class | name)"""

    text: Tensor
    meaning: Tensor  # p(class | name), on the source
    accuracy: Tensor  # of the nearest name on the source, beyond chance
    say: Tensor

    def __init__(self, view: View | None) -> None:
        super().__init__()
        self.view = view

    def named(self, x: Tensor) -> Tensor:
        assert self.view
        return (TEXT_SCALE * F.normalize(self.view.of(x)) @ self.text.T).softmax(1)

    def scores(self, named: Tensor, meaning: Tensor) -> Tensor:
        log_p = (named @ meaning.T).log()
        return self.say / SHARPEST * (log_p - log_p.mean(1, keepdim=True))

    def forward(self, x: Tensor) -> Tensor | float:
        return self.scores(self.named(x), self.meaning) if len(self.say) else 0.0

    def fit(self, evidence: Evidence, folds: Tensor) -> Tensor | float:
        """Return the source's held-out scores."""
        if evidence.names is None:
            return 0.0
        self.text, y, classes = evidence.names, evidence.y_s, len(evidence.names)
        named = evidence.source.outputs(self.named)
        hits, counts = class_sums((named.argmax(1) == y)[:, None].float(), y, classes)
        self.accuracy = (((hits / counts).mean() - 1 / classes) / (1 - 1 / classes))[None]
        if self.accuracy < MEANINGLESS_BELOW:
            return 0.0
        self.say = -SAY * (1 - self.accuracy.clamp_max(BEST)).log()
        self.meaning, held_out = meaning_of(named, y), torch.empty_like(named)
        for fold in range(FOLDS):
            rows = folds == fold
            held_out[rows] = self.scores(named[rows], meaning_of(named[~rows], y[~rows]))
        return held_out


def meaning_of(named: Tensor, y: Tensor) -> Tensor:
    """So a name that suits another class better than its own speaks for that class."""
    sums, counts = class_sums(named, y, named.shape[1])
    return F.normalize(sums / counts.clamp_min(1) + UNSEEN_CONFUSION / len(sums), p=1, dim=0)
