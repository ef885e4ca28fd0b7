"""Why an adaptation was kept or not, and how far two sites differ, in plain words."""

from dataclasses import dataclass

from safeshift.methods import safe
from safeshift.methods.parts import checks
from safeshift.methods.parts.base import Method

DOUBTS = {
    "source_agreement": "in the source, images that look alike seldom share a label",
    "images": "the target is small",
    "agreement": "target images that look alike get different answers from the unadapted model",
    "final_agreement": "target images that look alike still get different answers once adapted, "
    "or nearly all get the same one",
    "stability": "the result depends on whether the site or its mix of classes is first blamed",
    "fit": "the target's images do not score as their new classes do in the source",
    "better_fit": "the new answers explain the classifier's scores less well than the old ones",
}
VIEWS = {
    "whole": "the last layer",
    "centre": "the frame's centre in the last layer",
    "middle": "the middle layers",
}


@dataclass(frozen=True)
class Decision:
    trust: float  # from 0, the unadapted model, to 1
    reason: str

    @property
    def word(self) -> str:
        return "not kept" if not self.trust else "kept" if self.trust == 1 else "kept in part"


def decision_of(method: Method, name: str, targets: int) -> Decision:
    if not method.adapts:
        return Decision(0.0, f"{name} does not adapt.")
    if not isinstance(method, safe.Safe):
        return Decision(
            1.0, f"You chose {name}, which is always applied. It has no check against harm."
        )
    found = {check: float(value) for check, value in method.checked.items()}
    trusts = dict(zip(found, checks.trusts(method.checked).tolist(), strict=True))
    fewest = checks.RANGES["images"][0]
    if targets <= fewest:
        return Decision(0.0, f"The target's {targets} images are too few to learn anything from.")
    if found.get("images", targets) <= fewest:
        return Decision(
            0.0,
            f"The target's {targets:,} images are copies or near copies of only "
            f"{found['images']:.0f}, which are too few to learn anything from.",
        )
    if failed := [check for check, trust in trusts.items() if not trust]:
        check, needed = failed[0], checks.RANGES[failed[0]][0]
        figure = f"it scores {found[check]:.2f}, where more than {needed} is needed"
        return Decision(0.0, f"A check failed: {DOUBTS[check]} ({figure}). Adapting could harm.")
    reason = (
        "Images that look alike share a label in the source (agreement "
        f"{found['source_agreement']:.2f}, where 0 is chance and 1 is always) and, once adapted, "
        "an answer in the target. So an image's look-alikes were allowed to overturn close calls."
    )
    if method.setup.classes > 2:
        reason += " The site's bias toward some classes was removed, and its own examples learned."
    if method.setup.classes > 2 and method.site.coverage < 1:
        reason += " Some classes seem scarce or absent, so later images are corrected with caution."
    if doubts := [DOUBTS[check] for check, trust in trusts.items() if trust < 1]:
        reason += f" All this was cut to {float(method.trust):.0%}, since to some degree "
        reason += "; ".join(doubts) + "."
    return Decision(float(method.trust), reason)


def evidence_in_words(method: Method) -> str:
    """Empty where there was nothing to weigh."""
    if not isinstance(method, safe.Safe) or len(method.panel.views) == 1:
        return ""
    panel, names = method.panel, method.panel.names
    shares = [
        f"{share:.0%} to {VIEWS[view.kind]} of {view.backbone}"
        for view, share in zip(panel.views, panel.shares.tolist(), strict=True)
        if share
    ]
    words = f"Held-out source images gave {', '.join(shares)}."
    if len(names.accuracy):
        use = "were used" if len(names.say) else "were not used"
        words += (
            f" The class names {use}: alone they score {float(names.accuracy):z.2f} on the "
            "source, where 0 is chance and 1 is always right."
        )
    return words


def distance_in_words(auroc: float) -> str:
    if auroc != auroc:
        return "There are too few images to say how far the sites differ."
    how = "hardly" if auroc < 0.6 else "somewhat" if auroc < 0.85 else "clearly"
    return (
        f"The sites {how} differ. A simple test tells a source image from a target image with an "
        f"AUROC of {auroc:.2f}, where 0.5 is a guess and 1 is always right. Another mix of classes "
        "counts as a difference too."
    )
