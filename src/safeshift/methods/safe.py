"""safe: a linear classifier whose close calls the target may overturn. See docs/safe.md."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.methods.parts import neighbours, ridge
from safeshift.methods.parts.base import Batch, Setup, Terms
from safeshift.methods.parts.copies import copies, copy_radius
from safeshift.methods.parts.fitted import Evidence, Fitted

NEIGHBOURS = 20
VOTE = 0.25  # the largest lead in score that unanimous neighbours overturn
SHARE_WEIGHT = 0.06  # of the log ratio of the target's class shares to the source's
ROUNDS = 10
SHRINKAGE = 0.9
# Trust starts at the first value and is full at the second.
TARGET_IMAGES = 20, 100  # not counting copies
SOURCE_AGREEMENT = 0.2, 0.5  # kappa of the labels of nearest neighbours
TARGET_AGREEMENT = 0.7, 0.8  # kappa of the predictions for the nearest three
WIDE_AGREEMENT = 0.75, 0.85  # the same for the nearest ten, which the class shares need as well
EXCESS = 0.25, 0.1  # how far a class's share of the predictions exceeds its share of the source
DECISIVENESS = 2.5, 3.5  # which excuses that excess
SAME_IMAGE = 0.9999  # similarity, allowing for rounding
MOST_KEPT = 20_000  # target images; the others are answered from these, as new images are
MOST_PROBED = 5_000  # source images


def trust_between(value: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    return ((value - low) / (high - low)).nan_to_num().clamp(0, 1)


def decisiveness(scores: Tensor) -> Tensor:
    """The best class's typical lead, against the scatter of the others. Two classes have none."""
    if scores.shape[1] == 2:
        return scores.new_zeros(())
    ranked = scores.sort(1, descending=True).values
    return (ranked[:, 0] - ranked[:, 1]).median() / ranked[:, 1:].std(1).median().clamp_min(1e-12)


def balance_trust(scores: Tensor, predicted: Tensor, source_shares: Tensor) -> Tensor:
    """Predictions that pile up on one class without being decisive are bias, not prevalence."""
    shares = torch.bincount(predicted, minlength=len(source_shares)) / len(scores)
    is_spread = trust_between((shares - source_shares).max(), *EXCESS)
    return is_spread.maximum(trust_between(decisiveness(scores), *DECISIVENESS))


def sample(count: int, most: int, seed: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))[:most].sort().values


def pseudo_counts(counts: Tensor, source_shares: Tensor) -> Tensor:
    """The Dirichlet prior around the source's shares that explains the target's counts best."""
    counts, shares = counts.cpu().double(), source_shares.cpu().double()
    a = torch.logspace(-2, 3, 41).double()[:, None] * len(shares) * shares
    evidence = (torch.lgamma(counts + a) - torch.lgamma(a)).sum(1)
    evidence += torch.lgamma(a.sum(1)) - torch.lgamma(a.sum(1) + counts.sum())
    return a[evidence.argmax()].to(source_shares)


def no_surer_than(lent: Tensor, p: Tensor, p_unadapted: Tensor) -> Tensor:
    """p's answer, at a confidence above the unadapted model's only as far as `lent` has it."""
    ranked, order = p.sort(dim=1, descending=True, stable=True)
    reserved = p_unadapted.sort(1, descending=True).values
    # As doubts, since float32 rounds a confidence near 1.
    before, after, least = (q[:, 1:].sum(1) for q in (reserved, ranked, lent.gather(1, order)))
    allowed = torch.where(after < before, (before - least) / (before - after), 1).clamp(0, 1)
    return p.scatter(1, order, reserved.lerp(ranked, allowed[:, None]))


class Safe(Fitted):
    """score = linear + trust * (0.25 * familiarity * vote + 0.06 * seen * log share ratio)"""

    weight: Tensor
    bias: Tensor
    scale: Tensor
    offsets: Tensor
    source_agreement: Tensor
    target_agreement: Tensor
    distinct_targets: Tensor
    balance: Tensor
    trust: Tensor
    share_trust: Tensor
    centre: Tensor
    whitening: Tensor
    bank: Tensor  # the target's whitened features
    copy_similarity: Tensor
    familiar: Tensor
    crowding: Tensor
    agreement: Tensor
    beliefs: Tensor
    unadapted_beliefs: Tensor
    share_term: Tensor

    train_backbone: bool

    def build(self, setup: Setup) -> None:
        self.trains_backbone = self.train_backbone and not setup.frozen
        if not self.trains_backbone:
            self.bottleneck = self.head = nn.Identity()
        for name, kind in Safe.__annotations__.items():
            if kind is Tensor:
                self.register_buffer(name, torch.empty(0))

    def loss(self, batch: Batch) -> Terms:
        """Source-only's, for a backbone that has to be trained first."""
        return {"classification": F.cross_entropy(self.head(self.features(batch.x_s)), batch.y_s)}

    def fit(self, evidence: Evidence) -> Tensor:
        x_s, y_s, seed = F.normalize(evidence.x_s, out=evidence.x_s), evidence.y_s, evidence.seed
        folds = ridge.patient_folds(evidence.patients_s, y_s, seed)
        if self.setup.classes == 2:
            linear = ridge.for_finding(x_s, y_s, evidence.related_s, folds)
        else:
            linear = ridge.for_classes(x_s, y_s, self.setup.classes, folds)
        self.weight, self.bias = linear.weight, linear.bias
        unseen = evidence.unseen_s
        self.offsets = (torch.bincount(y_s, minlength=self.setup.classes) / len(y_s)).log()
        self.scale = ridge.calibrate(linear.held_out[unseen], y_s[unseen], self.offsets)

        self.centre, self.whitening = ridge.whitening(x_s, y_s, linear, SHRINKAGE)
        self.probe(x_s, evidence)
        self.trust = trust_between(self.source_agreement, *SOURCE_AGREEMENT)
        if self.trust:
            x_t = self.distinct(evidence.x_t[sample(len(evidence.x_t), MOST_KEPT, seed)])
            self.distinct_targets = x_s.new_tensor(len(x_t))
            self.trust *= trust_between(self.distinct_targets, *TARGET_IMAGES)
        if self.trust:
            self.adapt(x_t)
        if not self.trust:  # keep nothing that has no use, least of all the target's features
            self.bank, self.whitening = x_s.new_empty(0), x_s.new_empty(0)
        return self.logits(linear.held_out[unseen])

    def probe(self, x_s: Tensor, evidence: Evidence) -> None:
        """How far look-alikes share a label in the source, and how alike copies are."""
        rows = sample(len(x_s), MOST_PROBED, evidence.seed).to(x_s.device)
        z, y = self.whitened(x_s[rows]), evidence.y_s[rows]
        self.copy_similarity = (1 - copy_radius(z, y) / 2).clamp_max(SAME_IMAGE)
        # A backbone puts the images that it was trained on beside their class, whatever that is.
        unseen = torch.isin(rows, evidence.unseen_s).nonzero()[:, 0]
        _, closest = neighbours.nearest(z, evidence.patients_s[rows], 1, of=unseen)
        self.source_agreement = neighbours.agreement_beyond_chance(
            y[unseen], y[closest]
        ).nan_to_num()

    def distinct(self, x_t: Tensor) -> Tensor:
        """One image for each group of copies, which would agree on any answer."""
        x_t = F.normalize(x_t)
        groups = copies(self.whitened(x_t), 2 * (1 - self.copy_similarity))
        _, firsts = np.unique(groups.cpu().numpy(), return_index=True)
        return x_t[firsts]

    def adapt(self, x_t: Tensor) -> None:
        """Mean-field rounds over the target's beliefs and its class shares."""
        scores, self.bank = x_t @ self.weight + self.bias, self.whitened(x_t)
        itself, predicted = torch.arange(len(x_t), device=x_t.device), scores.argmax(1)
        similarities, closest = neighbours.nearest(self.bank, itself, NEIGHBOURS)
        # Under a shift too large for the classifier, look-alikes get different answers. Votes
        # would then only spread its bias.
        self.target_agreement = neighbours.agreement_beyond_chance(
            predicted, predicted[closest[:, :3]]
        )
        self.balance = balance_trust(scores, self.logits(scores).argmax(1), self.offsets.exp())
        self.trust *= trust_between(self.target_agreement, *TARGET_AGREEMENT) * self.balance
        if not self.trust:
            return
        wide_agreement = neighbours.agreement_beyond_chance(predicted, predicted[closest[:, :10]])
        # The shares of two classes cannot be told from a shift of their one score.
        self.share_trust = trust_between(wide_agreement, *WIDE_AGREEMENT) * (self.setup.classes > 2)
        self.crowding = similarities.mean(1)
        self.familiar = neighbours.familiar_range(similarities[:, 0])
        edges = neighbours.edge_features(similarities, self.crowding[closest])
        self.agreement = neighbours.fit_agreement(edges, predicted[:, None] == predicted[closest])
        votes = neighbours.votes(edges, self.agreement)
        q = self.unadapted_beliefs = self.logits(scores).softmax(1)
        for _ in range(ROUNDS):
            # An image is left out of the counts that judge it.
            support = VOTE * neighbours.tally(q, closest, votes) + self.shares(q, left_out=q)
            q = self.logits(scores + self.trust * support).softmax(1)
        self.beliefs, self.share_term = q, self.shares(q, left_out=torch.zeros_like(q[:1]))

    def shares(self, q: Tensor, left_out: Tensor) -> Tensor:
        counts = (q.sum(0) - left_out).relu() + pseudo_counts(q.sum(0), self.offsets.exp())
        log_ratio = (counts / counts.sum(1, keepdim=True)).log() - self.offsets
        return self.share_trust * SHARE_WEIGHT * log_ratio

    def whitened(self, x: Tensor) -> Tensor:
        return F.normalize((x - self.centre) @ self.whitening)

    def logits(self, scores: Tensor) -> Tensor:
        return self.scale * scores + self.offsets

    def unadapted(self, x: Tensor) -> Tensor:
        return self.logits(F.normalize(self.backbone(x)) @ self.weight + self.bias)

    def forward(self, x: Tensor) -> Tensor:
        x = F.normalize(self.backbone(x))
        scores = x @ self.weight + self.bias
        if not len(self.bank):
            return self.logits(scores)
        similarities, closest = (self.whitened(x) @ self.bank.T).topk(NEIGHBOURS + 1)
        edges = neighbours.edge_features(similarities, self.crowding[closest])
        votes = neighbours.votes(edges, self.agreement)
        # A later image may be of a class that the target lacked. So the class shares bear only on
        # the images that they were counted from, and votes only on those much like them.
        is_seen = similarities[:, :1] >= self.copy_similarity
        familiarity = trust_between(similarities[:, :1], *self.familiar).maximum(is_seen)
        vote = neighbours.tally(self.beliefs, closest, votes)
        support = VOTE * familiarity * vote + is_seen * self.share_term
        p = self.logits(scores + self.trust * support).softmax(1)
        # Look-alikes can lend the confidence that they had before adapting, and no more.
        lent = neighbours.tally(self.unadapted_beliefs, closest, F.normalize(votes + 1e-6, p=1))
        return no_surer_than(lent, p, self.logits(scores).softmax(1)).clamp_min(1e-37).log()
