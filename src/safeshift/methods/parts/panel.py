"""`safe`'s unadapted model: a linear classifier for each view, and the class names, weighed."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from safeshift.methods.parts import ridge
from safeshift.methods.parts.fitted import Buffers, Evidence, sample
from safeshift.methods.parts.losses import class_sums
from safeshift.methods.parts.names import Names
from safeshift.models.views import GRID, View

Heads = dict[View, ridge.Linear]

PENALTY = 5.0
DETAIL_PENALTY = 12.0  # for a middle view, and for a finding among others
EDGE = 0.5  # the weight of the grid's outer cells, where sites differ most: markers, borders
SURVIVING = 0.6  # of the accuracy beyond chance, that disturbed copies must keep
MOST_LOST, MOST_LOST_BY_A_CLASS = 0.1, 0.25  # of held-out recall, by learning from them
WEIGHT_SPREAD = 3.0  # of the prior on a view's weight, in logits
LEAST_WEIGHT = 0.05  # a view with a smaller share is dropped
MOST_STACKED = 2**23  # scores of one view


class Panel(Buffers):
    """score = sum of share * (view's ridge regression) + what the names say"""

    shares: Tensor  # of each view
    centre: Tensor  # this and the next standardise the middle views
    spread: Tensor
    weight: Tensor  # of the views in use, side by side
    bias: Tensor
    scale: Tensor
    offsets: Tensor  # the log of the source's class shares

    def __init__(self, views: tuple[View, ...], text_view: View | None, classes: int) -> None:
        super().__init__()
        self.views, self.classes, self.names = views, classes, Names(text_view)

    @property
    def weighted(self) -> list[View]:
        return [view for view, share in zip(self.views, self.shares.tolist(), strict=True) if share]

    def unit(self, view: View, x: Tensor) -> Tensor:
        if view.kind != "middle":
            return F.normalize(view.of(x))
        return F.normalize((view.of(x) - view.of(self.centre)) / view.of(self.spread))

    def forward(self, x: Tensor) -> Tensor:
        scores = torch.cat([self.unit(view, x) for view in self.weighted], 1) @ self.weight
        return scores + self.bias + self.names(x)

    def logits(self, scores: Tensor) -> Tensor:
        return self.scale * scores + self.offsets

    def fit_last_layers(self, evidence: Evidence) -> Heads:
        views = [view for view in self.views if view.kind != "middle"]
        plain = {view: self.fit_head(view, evidence) for view in views}
        if not len(evidence.originals):
            return plain
        hardened = {view: self.fit_head(view, evidence, with_copies=True) for view in views}
        return hardened if labels_survive(plain, hardened, evidence) else plain

    def fit_middle_layers(self, evidence: Evidence) -> Heads:
        """Without the copies: what a middle view knows is where things are, and they move them."""
        if views := [view for view in self.views if view.kind == "middle"]:
            rows = sample(len(evidence.y_s), ridge.ROWS_AT_ONCE, evidence.seed)
            x = evidence.source.outputs(lambda x: x, rows)
            self.centre, self.spread = x.mean(0, keepdim=True), x.std(0, keepdim=True) + 1e-6
        for view in views:
            side = F.pad(self.spread.new_ones(GRID - 2), (1, 1), value=EDGE)
            view.of(self.spread).view(-1, GRID, GRID).div_(side[:, None] * side)
        return {view: self.fit_head(view, evidence) for view in views}

    def fit_head(self, view: View, evidence: Evidence, with_copies: bool = False) -> ridge.Linear:
        """Its held-out scores are of the source, and then of any copies."""
        unit, rows = partial(self.unit, view), torch.arange(len(evidence.y_s)).to(evidence.y_s)
        x = evidence.source.outputs(unit)
        if with_copies:
            x = torch.cat([x, evidence.disturbed.outputs(unit)])
            rows = torch.cat([rows, evidence.originals])
        y, folds = evidence.y_s[rows], folds_of(evidence)[rows]
        is_detail = view.kind == "middle" or evidence.related_s.numel()
        penalty = (DETAIL_PENALTY if is_detail else PENALTY) * len(y) / len(evidence.y_s)
        if self.classes == 2:
            return ridge.for_finding(x, y, evidence.related_s[rows], folds, penalty)
        return ridge.for_classes(x, y, self.classes, folds, penalty)

    def weigh(self, heads: Heads, evidence: Evidence) -> Tensor:
        """Return the source's held-out scores."""
        y, unseen = evidence.y_s, evidence.unseen_s
        held_out = torch.stack([head.held_out[: len(y)] for head in heads.values()])
        found = stacked(*to_judge_by(list(heads.values()), evidence), evidence.seed)
        shares = dict(zip(heads, found, strict=True))
        self.shares = held_out.new_tensor([shares.get(view, 0) for view in self.views])
        self.weight = torch.cat([shares[view] * heads[view].weight for view in self.weighted])
        self.bias = torch.stack([shares[view] * heads[view].bias for view in heads]).sum(0)
        scores = torch.einsum("v,vnk->nk", held_out.new_tensor(found), held_out)
        scores += self.names.fit(evidence, folds_of(evidence))
        self.offsets = (torch.bincount(y, minlength=self.classes) / len(y)).log()
        self.scale = ridge.calibrate(scores[unseen], y[unseen], self.offsets)
        return scores


def labels_survive(plain: Heads, hardened: Heads, evidence: Evidence) -> bool:
    """Not where colour or scale is what tells some classes apart."""
    y, y_copies = evidence.y_s, evidence.y_s[evidence.originals]
    before, after = (
        torch.stack([h.held_out for h in heads.values()]).sum(0) for heads in (plain, hardened)
    )
    classes = before.shape[1]

    def recalls(scores: Tensor, y: Tensor) -> Tensor:
        hits, counts = class_sums((scores.argmax(1) == y)[:, None].float(), y, classes)
        return (hits / counts)[:, 0]

    clean, on_copies = recalls(before, y), recalls(after[len(y) :], y_copies).nanmean()
    lost, noise = clean - recalls(after[: len(y)], y), torch.bincount(y).rsqrt()
    return bool(
        on_copies - 1 / classes >= SURVIVING * (clean.mean() - 1 / classes)
        and lost.mean() <= MOST_LOST
        and (lost - noise).max() <= MOST_LOST_BY_A_CLASS
    )


def to_judge_by(heads: list[ridge.Linear], evidence: Evidence) -> tuple[Tensor, Tensor]:
    """Each view's held-out scores, and their labels."""
    y = evidence.y_s
    # What holds up on disturbed copies is likelier to hold up at the next site.
    if all(len(head.held_out) > len(y) for head in heads):
        return torch.stack([head.held_out[len(y) :] for head in heads]), y[evidence.originals]
    # A rare finding alone has too few positives to choose among views.
    if evidence.related_s.numel() and (pooled := [head.pooled for head in heads if head.pooled]):
        return torch.stack([scores for scores, _ in pooled]), pooled[0][1]
    return torch.stack([head.held_out[: len(y)] for head in heads]), y


def folds_of(evidence: Evidence) -> Tensor:
    return ridge.patient_folds(evidence.patients_s, evidence.y_s, evidence.seed)


def balanced(y: Tensor) -> Tensor:
    """Weights that add up to 1, and to as much for one class as for another."""
    return F.normalize(1 / torch.bincount(y)[y], p=1, dim=0)


def stacked(scores: Tensor, y: Tensor, seed: int) -> list[float]:
    """The shares of the views, from the weights that make their held-out scores likeliest."""
    from scipy.optimize import minimize

    if len(scores) == 1:
        return [1.0]
    rows = sample(len(y), MOST_STACKED // scores.shape[2], seed)
    scores, y = scores[:, rows].cpu().double(), y[rows].cpu()
    w = balanced(y).double()
    prior = float(w.square().sum()) / WEIGHT_SPREAD**2

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        logits = torch.einsum("v,vnk->nk", torch.from_numpy(values), scores)
        errors = w[:, None] * (logits.softmax(1) - F.one_hot(y, logits.shape[1]))
        loss = float(w @ F.cross_entropy(logits, y, reduction="none"))
        gradient = torch.einsum("nk,vnk->v", errors, scores).numpy()
        return loss + prior * values @ values / 2, gradient + prior * values

    start = np.ones(len(scores))
    weights = minimize(loss_and_gradient, start, jac=True, bounds=[(1e-6, None)] * len(start)).x
    weights[weights < LEAST_WEIGHT * weights.sum()] = 0
    return (weights / weights.sum()).tolist()
