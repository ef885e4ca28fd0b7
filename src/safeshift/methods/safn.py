"""SAFN: Xu et al., "Larger Norm More Transferable", ICCV 2019."""

from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.kinds import Weight
from safeshift.methods.parts.base import Batch, Group, Method, Setup, Terms, both
from safeshift.methods.parts.losses import entropy
from safeshift.models.layers import Classifier, Dropout, dense


def norm_growth(f: Tensor) -> Tensor:
    """N(f) is always 1. Its gradient lengthens every row."""
    length = f.norm(dim=1)
    return (length - length.detach() - 1).square().mean()


class NormKeepingDropout(Dropout):
    """Keeps the expected squared length of a row, where dropout keeps its expected sum."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * (1 - self.p) ** 0.5 if self.training else input


class SAFN(Method):
    """L = CE + 0.05 (N(f_s) + N(f_t)) + 0.1 H_t"""

    decays_lr = False

    joint_pass: bool
    norm_weight: Weight
    entropy_weight: Weight

    def layers(self, setup: Setup) -> tuple[nn.Module, nn.Module]:
        width = setup.hidden_width
        bottleneck = nn.Sequential(dense(setup.backbone_width, width), NormKeepingDropout())
        return bottleneck, Classifier(width, setup.classes)

    def groups(self) -> list[Group]:
        backbone, new = super().groups()
        return [Group(backbone.parameters, momentum=False), new]

    def loss(self, batch: Batch) -> Terms:
        f_s, f_t = both(self.features, batch.x_s, batch.x_t, self.joint_pass).chunk(2)
        return {
            "classification": F.cross_entropy(self.head(f_s), batch.y_s),
            "norm": self.norm_weight * (norm_growth(f_s) + norm_growth(f_t)),
            "entropy": self.entropy_weight * entropy(self.head(f_t)).mean(),
        }
