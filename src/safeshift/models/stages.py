"""A backbone in two parts: a trunk whose activations are cached, and a last stage that trains."""

from collections import OrderedDict

from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.errors import SafeshiftError
from safeshift.models.backbones import Backbone


class Trunk(Backbone):
    """Gives (b, height, width, channels) in float16: a ResNet-50's take 0.4 MB even so."""

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images).permute(0, 2, 3, 1).half()


class FixedStatistics(nn.Module):
    """A BatchNorm layer that keeps its pretrained means and variances."""

    def __init__(self, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.weight, self.bias, self.eps = norm.weight, norm.bias, norm.eps
        self.mean = nn.Buffer(norm.get_buffer("running_mean"))
        self.variance = nn.Buffer(norm.get_buffer("running_var"))

    def forward(self, x: Tensor) -> Tensor:
        return F.batch_norm(x, self.mean, self.variance, self.weight, self.bias, eps=self.eps)


class Tail(Backbone):
    def normalised(self, images: Tensor) -> Tensor:
        return images.permute(0, 3, 1, 2)


def split(whole: Backbone) -> tuple[Trunk, Tail]:
    layers = list(whole.body.named_children())
    names = [name for name, _ in layers]
    if (kind := type(whole.body).__name__) not in ("ResNet", "Sequential"):
        raise SafeshiftError(f"`tail` needs one of timm's ResNets, and this backbone is a {kind}.")
    # The small backbone ends in a convolution, BatchNorm, ReLU and Flatten.
    at = names.index("layer4") if "layer4" in names else -4
    first, last = (nn.Sequential(OrderedDict(part)) for part in (layers[:at], layers[at:]))
    # Statistics of one narrow domain would spoil the features far more than a short run mends them.
    for name, layer in list(last.named_modules()):
        if isinstance(layer, nn.BatchNorm2d):
            last.set_submodule(name, FixedStatistics(layer))
    trunk, tail = Trunk(first, 0, *whole.statistics), Tail(last, whole.width, *whole.statistics)
    trunk.precision = tail.precision = whole.precision
    return trunk, tail
