"""A frozen ResNet in 8-bit integers, which ONNX Runtime runs on the CPU."""

import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.errors import SafeshiftError
from safeshift.models.backbones import Backbone
from safeshift.models.disturb import disturbed
from safeshift.models.to_onnx import INPUT, converted, session_of, without_advice

CALIBRATION_IMAGES = 16


class Int8(Backbone):
    """Its ranges come from fixed pictures, so an image's features depend on no other image."""

    def __init__(self, exact: Backbone, side: int) -> None:
        from onnxruntime.quantization import QuantType, quantize_static

        if (kind := type(exact.body).__name__) != "ResNet":
            raise SafeshiftError(f"int8 needs one of timm's ResNets, and this is a {kind}.")
        super().__init__(nn.Identity(), exact.width, *exact.statistics)
        images = self.normalised(calibration_images(side)).split(1)
        inputs = ({INPUT: image.contiguous().numpy()} for image in images)
        with tempfile.TemporaryDirectory() as folder, without_advice():
            converted(exact.body.eval(), images[0]).save(file := Path(folder, "backbone.onnx"))
            quantize_static(
                file,
                quantised := Path(folder, "int8.onnx"),
                SimpleNamespace(get_next=partial(next, inputs, None)),
                op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
                per_channel=True,
                activation_type=QuantType.QUInt8,
            )
            self.session = session_of(quantised, threads=1)  # each core has a batch of its own

    def compute(self, images: Tensor) -> Tensor:
        inputs = images.cpu().contiguous().numpy()[:, None]
        rows = np.concatenate([self.session.run(None, {INPUT: image})[0] for image in inputs])
        return torch.from_numpy(rows).to(images.device)


def calibration_images(side: int) -> Tensor:
    """scikit-learn's two sample photographs, and disturbed copies of them."""
    from sklearn.datasets import load_sample_images

    pixels = torch.from_numpy(np.stack(load_sample_images().images)).permute(0, 3, 1, 2)
    photographs = F.interpolate(pixels / 255, side, mode="bilinear", antialias=True)
    copies = (disturbed(photographs[at % 2], str(at)) for at in range(CALIBRATION_IMAGES - 2))
    return torch.stack([*photographs, *copies])
