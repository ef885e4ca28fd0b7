"""A backbone in two parts: a trunk whose activations are cached, and a last stage that trains."""

from collections import OrderedDict

from torch import Tensor, nn

from safeshift.errors import SafeshiftError
from safeshift.models.backbones import Backbone


class Trunk(Backbone):
    """Gives (b, height, width, channels) in float16: a ResNet-50's take 0.4 MB even so."""

    def forward(self, images: Tensor) -> Tensor:
        return super().forward(images).permute(0, 2, 3, 1).half()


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
    statistics = whole.mean.flatten().tolist(), whole.std.flatten().tolist()
    trunk, tail = Trunk(first, 0, *statistics), Tail(last, whole.width, *statistics)
    trunk.precision = tail.precision = whole.precision
    return trunk, tail
