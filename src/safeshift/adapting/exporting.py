"""`export`: an adapted model as one ONNX file, which answers without safeshift."""

import json
import os
from typing import Any

import torch
from torch import Tensor, nn

from safeshift.adapting.model import Model
from safeshift.adapting.outputs import one_file
from safeshift.errors import SafeshiftError
from safeshift.files import as_path, writing_errors
from safeshift.models.loader import to_rgb
from safeshift.models.to_onnx import INPUT, converted, session_of
from safeshift.training.checkpoint import under

FORMAT = 1
OUTPUT = "probabilities"
TOLERANCE = 1e-3
MOST_BYTES = 2**31 - 2**24  # of one ONNX file


class Whole(nn.Module):
    """From resized RGB bytes to the adapted model's probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.heads, self.settings = [pair["adapted"] for pair in model.heads], model.model
        self.for_findings = bool(model.findings)
        prefixes = [f"{head.tensors}/backbone." for head in self.heads]
        backbones = list(map(model.backbone, ["backbone/"] if model.model.frozen else prefixes))
        for backbone in backbones:
            backbone.precision = torch.float32
        self.backbones = nn.ModuleList(backbones)
        self.constants = [under(head.prefix("adapted"), model.tensors) for head in self.heads]

    def forward(self, images: Tensor) -> Tensor:
        start = (self.settings.image_size - self.settings.crop) // 2  # 0, except in format 1
        centre = slice(start, start + self.settings.crop)
        features, found = [net(to_rgb(images[:, centre, centre])) for net in self.backbones], []
        for at, (head, constants) in enumerate(zip(self.heads, self.constants, strict=True)):
            logits = head.graph.apply(constants, features[at % len(features)])
            p = head.calibrated(logits).softmax(1)
            found.append(p[:, 1:] if self.for_findings else p)
        return torch.cat(found, 1)


def metadata_of(model: Model) -> dict[str, Any]:
    size = model.model.image_size
    return {
        "format": FORMAT,
        "classes": model.classes,
        "findings": model.findings,
        "thresholds": model.thresholds,
        "preprocessing": {
            "size": [size, size],
            "interpolation": model.interpolation,
            "input": "uint8, (images, rows, columns, RGB). Scaling is inside the model.",
            "steps": [
                f"For a JPEG, Pillow's image.draft(None, ({size}, {size})).",
                "Turn it upright, by its EXIF orientation, and convert it to 8-bit RGB.",
                "Resize the whole frame to `size`, with Pillow's filter of that name.",
            ],
        },
    }


@writing_errors()
def export(
    model: str | os.PathLike[str], out: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write the model in that folder to `out`, once ONNX Runtime has given the same answers."""
    folder = as_path(model, "model")
    with one_file(as_path(out, "out"), ".onnx", overwrite, []) as file, torch.random.fork_rng([]):
        loaded = Model.load(folder)
        if sum(tensor.nbytes for tensor in loaded.tensors.values()) > MOST_BYTES:
            raise SafeshiftError(
                f"The model in {folder} exceeds the 2 GB that one ONNX file holds."
            )
        whole, size = Whole(loaded).eval().requires_grad_(False), loaded.model.image_size
        probe = torch.randint(256, (3, size, size, 3), dtype=torch.uint8)
        any_number = ({0: torch.export.Dim("images")},)
        program = converted(whole, probe[:2], output_names=[OUTPUT], dynamic_shapes=any_number)
        if isinstance(program.model.graph.inputs[0].shape[0], int):
            raise SafeshiftError(
                f"{folder} cannot be exported: its network fixes the batch's size."
            )
        notes = {key: json.dumps(value) for key, value in metadata_of(loaded).items()}
        program.model.metadata_props.update(notes)
        for node in program.model.graph:  # they name files of this machine
            node.metadata_props.clear()
        program.save(file, external_data=False)
        (found,) = session_of(file).run(None, {INPUT: probe.numpy()})
        if not (gap := float((torch.from_numpy(found) - whole(probe)).abs().max())) <= TOLERANCE:
            raise SafeshiftError(
                f"{folder} cannot be exported: ONNX Runtime's answers differ by {gap:.2g}."
            )
