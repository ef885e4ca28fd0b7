"""safe: a classifier on several views, which the target may correct. See docs/safe.md."""

from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.methods.parts import checks, neighbours
from safeshift.methods.parts import self_training as st
from safeshift.methods.parts.base import Batch, Setup, Terms
from safeshift.methods.parts.copies import copies
from safeshift.methods.parts.fitted import Buffers, Evidence, Fitted, sample
from safeshift.methods.parts.losses import class_sums
from safeshift.methods.parts.panel import Panel
from safeshift.methods.parts.space import Space
from safeshift.models.loader import Loader
from safeshift.models.views import View

NEIGHBOURS = 20
EMPTINESS = 0.15, 0.05  # of a target whose correction holds for no later image, and for all
LATER_VOTE = 0.7  # of the usual weight
MOST_KEPT = 20_000  # target images; the others are answered from these, as new images are


def no_surer_than(lent: Tensor, p: Tensor, p_unadapted: Tensor) -> Tensor:
    """p's answer, at a confidence above the unadapted model's only as far as `lent` has it."""
    ranked, order = p.topk(p.shape[1])
    reserved = p_unadapted.topk(p.shape[1]).values
    # As doubts, since float32 rounds a confidence near 1.
    before, after, least = (q[:, 1:].sum(1) for q in (reserved, ranked, lent.gather(1, order)))
    allowed = torch.where(after < before, (before - least) / (before - after), 1).clamp(0, 1)
    return p.scatter(1, order, reserved.lerp(ranked, allowed[:, None]))


class Site(Buffers):
    """What is kept of the target."""

    bank: Tensor  # its images' unit rows in the space
    familiar: Tensor
    crowding: Tensor
    agreement: Tensor
    offset: Tensor
    bias: Tensor
    prototypes: Tensor
    absence: Tensor
    coverage: Tensor  # 1 if it seems to have had every class
    later_say: Tensor
    beliefs: Tensor
    unadapted_beliefs: Tensor


class Safe(Fitted):
    """score = panel + trust * (0.6 * cosine to prototype + 0.35 * vote + absence - bias)"""

    carries_threshold = True

    trust: Tensor
    source_agreement: Tensor
    class_scores: Tensor

    train_backbone: bool
    without: Literal[
        "nothing", "views", "names", "copies", "bias", "prototypes", "votes", "absence", "checks"
    ] = "nothing"  # for the ablation

    def build(self, setup: Setup) -> None:
        self.trains_backbone = self.train_backbone and not setup.frozen
        if not self.trains_backbone:
            self.bottleneck = self.head = nn.Identity()
        views = setup.views or (View.whole(setup.backbone_width),)
        views = views[:1] if self.without == "views" else views
        self.terms = st.Terms(**{self.without: 0.0} if hasattr(st.Terms, self.without) else {})
        self.panel = Panel(views, setup.text_view, setup.classes)
        self.space, self.site = Space(views), Site()
        self.checked: dict[str, Tensor] = {}  # as far as the checks got
        for name in ("trust", "source_agreement", "class_scores"):
            self.register_buffer(name, torch.empty(0))

    def loss(self, batch: Batch) -> Terms:
        """Source-only's, for a backbone that has to be trained first."""
        return {"classification": F.cross_entropy(self.head(self.features(batch.x_s)), batch.y_s)}

    def used_views(self) -> set[View]:
        names = self.panel.names
        read = [names.view] if names.view and len(names.say) else []
        return {*self.panel.weighted, *self.space.used, *read}

    def passes(self, **found: Tensor) -> bool:
        self.checked |= found
        self.trust = checks.trusts(self.checked).prod()
        return bool(self.trust)

    def fit(self, evidence: Evidence) -> Tensor:
        panel, classes, self.checked = self.panel, self.setup.classes, {}
        if self.without == "names":
            evidence = replace(evidence, names=None)
        if self.without == "copies":
            evidence = replace(evidence, originals=evidence.originals[:0])
        heads = panel.fit_last_layers(evidence)
        held_out = panel.weigh(heads, evidence)
        self.source_agreement = self.space.fit(panel.weighted, evidence, classes)
        self.passes(source_agreement=self.source_agreement)
        # Where look-alikes share no label, it lies in a detail, which middle layers keep. Elsewhere
        # they would win on the source and fail at the next site.
        if self.trust < 1 and (middle := panel.fit_middle_layers(evidence)):
            held_out = panel.weigh(heads | middle, evidence)
        unseen = evidence.unseen_s
        sums, counts = class_sums(held_out[unseen], evidence.y_s[unseen], classes)
        self.class_scores = sums / counts.clamp_min(1)
        if len(evidence.target.rows) or not self.trust:
            self.adapt(evidence.target, evidence.seed)
        return panel.logits(held_out[unseen])

    def adapt(self, target: Loader, seed: int) -> None:
        """It needs only sums over the source, and so can follow `fit` at another place."""
        self.checked = {}
        if self.passes(source_agreement=self.source_agreement):
            self.self_train(*self.distinct(target, seed))
        if not self.trust:  # keep nothing that has no use, least of all the target's features
            self.space.forget()
            self.site.forget()

    def distinct(self, target: Loader, seed: int) -> tuple[Tensor, Tensor]:
        """Scores and places, of one image for each group of copies, which agree on anything."""
        rows = sample(len(target.rows), MOST_KEPT, seed)
        z = target.outputs(self.space, rows)
        groups = copies(F.normalize(z), 2 * (1 - self.space.copy_similarity))
        _, firsts = np.unique(groups.cpu().numpy(), return_index=True)
        return target.outputs(self.panel, rows[firsts]), z[firsts]

    def self_train(self, scores: Tensor, z: Tensor) -> None:
        panel, site = self.panel, self.site
        prior = panel.offsets / panel.scale
        source = st.Source(self.class_scores, self.space.class_means, panel.scale, prior)
        if not self.passes(images=scores.new_tensor(len(z))):
            return
        site.bank, before = F.normalize(z), scores.argmax(1)
        itself = torch.arange(len(z), device=z.device)
        similarities, closest = neighbours.nearest(site.bank, itself, NEIGHBOURS)

        def agreement(predicted: Tensor) -> Tensor:
            return neighbours.agreement_beyond_chance(predicted, predicted[closest[:, :3]])

        def fit(predicted: Tensor) -> Tensor:
            return checks.fit(scores, predicted, source.class_scores)

        site.crowding = similarities.mean(1)
        site.familiar = neighbours.familiar_range(similarities[:, 0])
        edges = neighbours.edge_features(similarities, site.crowding[closest])
        site.agreement = neighbours.fit_agreement(edges, before[:, None] == before[closest])
        site.offset = st.offset_beyond_classes(z, source.class_means)
        votes = neighbours.votes(edges, site.agreement)
        target = st.Target(scores, F.normalize(z - site.offset), closest, votes)
        if self.setup.classes == 2:
            found = other = st.vote_only(source, target, self.terms)
            self.passes(agreement=agreement(before))  # or votes would only spread a bias
        else:  # from two opposite guesses: that the mean score is all class shares, and all site
            guesses = torch.zeros_like(scores[0]), scores.mean(0)
            found, other = (st.self_train(source, target, self.terms, bias) for bias in guesses)
        after = found.q.argmax(1)
        if self.without != "checks":
            self.passes(
                final_agreement=agreement(after),
                stability=(after == other.q.argmax(1)).float().mean(),
                fit=fit(after),
                better_fit=fit(after) - fit(before),
            )
        site.beliefs, site.bias, site.prototypes = found.q, found.bias, found.prototypes
        site.absence = found.absence
        site.coverage = checks.trust_between(st.emptiness(found.q)[0], *EMPTINESS) * (
            self.setup.classes > 2
        )
        site.later_say = LATER_VOTE * checks.trusts({"agreement": agreement(before)})
        site.unadapted_beliefs = self.panel.logits(scores).softmax(1)

    def unadapted(self, x: Tensor) -> Tensor:
        return self.panel.logits(self.panel(self.backbone(x)))

    def support(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """What the target adds to an image's scores, and the confidence that it can lend."""
        z, site = self.space(x), self.site
        similarities, closest = (F.normalize(z) @ site.bank.T).topk(NEIGHBOURS + 1)
        edges = neighbours.edge_features(similarities, site.crowding[closest])
        votes = neighbours.votes(edges, site.agreement)
        correction = F.normalize(z - site.offset) @ site.prototypes.T - site.bias
        vote = self.terms.votes * (votes[:, :, None] * site.beliefs[closest]).sum(1)
        # If the target lacked classes, a later image may be of one. It then gets only votes, and
        # only as far as it is like the stored ones.
        familiarity = checks.trust_between(similarities[:, :1], *site.familiar)
        support = torch.where(
            similarities[:, :1] >= self.space.copy_similarity,
            correction + vote + site.absence,
            (correction + vote) * site.coverage
            + (1 - site.coverage) * site.later_say * familiarity * vote,
        )
        lenders = F.normalize(votes + 1e-6, p=1)
        return support, (lenders[:, :, None] * site.unadapted_beliefs[closest]).sum(1)

    def forward(self, x: Tensor) -> Tensor:
        panel, x = self.panel, self.backbone(x)
        if not len(self.site.bank):
            return panel.logits(panel(x))
        scores, (support, lent) = panel(x), self.support(x)
        p = panel.logits(scores + self.trust * support).softmax(1)
        return no_surer_than(lent, p, panel.logits(scores).softmax(1)).clamp_min(1e-37).log()
