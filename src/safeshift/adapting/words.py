"""Why an adaptation was kept or not, and how far two sites differ, in plain words."""

from dataclasses import dataclass

from safeshift.methods import safe
from safeshift.methods.parts.base import Method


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
    source, (weak, strong) = float(method.source_agreement), safe.SOURCE_AGREEMENT
    if targets <= safe.TARGET_IMAGES[0]:
        return Decision(0.0, f"The target's {targets} images are too few to learn anything from.")
    if source <= weak:
        return Decision(
            0.0,
            f"In the source, images that look alike seldom share a label (agreement {source:.2f}, "
            "where 0 is chance and 1 is always), so look-alikes in the target are no evidence.",
        )
    if (distinct := int(method.distinct_targets)) <= safe.TARGET_IMAGES[0]:
        return Decision(
            0.0,
            f"The target's {targets:,} images are copies or near copies of only {distinct}, which "
            "are too few to learn anything from.",
        )
    target, (low, high) = float(method.target_agreement), safe.TARGET_AGREEMENT
    if target <= low:
        return Decision(
            0.0,
            "Target images that look alike get the same answer too seldom (agreement "
            f"{target:.2f} beyond chance; more than {low} is needed). Either the sites differ too "
            "much for the classifier, or nearly all the images get one answer. Adapting could "
            "spread mistakes.",
        )
    if not method.balance:
        return Decision(
            0.0,
            "The classifier gives one class far more often than the source has it, and not "
            "decisively. That is likelier a bias from the change of site than the truth, and "
            "adapting would deepen it.",
        )
    doubts = [
        *["the predictions lean toward one class"] * bool(method.balance < 1),
        *["the target is small"] * (distinct < safe.TARGET_IMAGES[1]),
        *["the agreement in the source is modest"] * (source < strong),
        *["the agreement in the target is modest"] * (target < high),
    ]
    reason = (
        f"Images that look alike share a label in the source (agreement {source:.2f}, where 0 is "
        f"chance and 1 is always) and an answer in the target ({target:.2f}). So an image's "
        "look-alikes were allowed to overturn close calls."
    )
    if method.share_trust:
        reason += " Classes that seem absent were made less likely, but not for later images."
    if doubts:
        reason += f" Their say was cut to {float(method.trust):.0%}: {' and '.join(doubts)}."
    return Decision(float(method.trust), reason)


def distance_in_words(auroc: float) -> str:
    if auroc != auroc:
        return "There are too few images to say how far the sites differ."
    how = "hardly" if auroc < 0.6 else "somewhat" if auroc < 0.85 else "clearly"
    return (
        f"The sites {how} differ. A simple test tells a source image from a target image with an "
        f"AUROC of {auroc:.2f}, where 0.5 is a guess and 1 is always right. Another mix of classes "
        "counts as a difference too."
    )
