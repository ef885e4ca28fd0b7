"""Saving weights, and the whole state of an unfinished run, as safetensors."""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from safeshift.files import atomic
from safeshift.methods.parts.base import Method
from safeshift.training.device import generators
from safeshift.training.optimiser import Optimiser

Curve = list[dict[str, float]]


def save_tensors(path: Path, tensors: dict[str, Tensor], **metadata: str) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as temporary:
        temporary.write_bytes(save(packed, metadata or None))


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}


def optimised_state(method: Method, optimiser: Optimiser) -> dict[str, Tensor]:
    return method.state_dict() | {
        f"{kind}/{index}": tensor
        for kind, tensors in optimiser.state.items()
        for index, tensor in enumerate(tensors.values())
    }


def size_buffers(method: Method, saved: dict[str, Tensor]) -> None:
    """A buffer that holds something for each image has no size until the method has seen them."""
    for name, buffer in method.named_buffers():
        if name in saved and buffer.numel() == 0:
            buffer.resize_(saved[name].shape)


def save_checkpoint(
    path: Path, method: Method, optimiser: Optimiser, curve: Curve, device: torch.device
) -> None:
    random = {f"random/{kind}": owner.get_state() for kind, owner in generators(device).items()}
    save_tensors(path, optimised_state(method, optimiser) | random, curve=json.dumps(curve))


def load_checkpoint(
    path: Path, method: Method, optimiser: Optimiser, device: torch.device
) -> Curve:
    """Restore the state, and return the curve so far. Its last step is where to go on."""
    saved = load_file(path)
    size_buffers(method, saved)
    for name, tensor in optimised_state(method, optimiser).items():
        tensor.copy_(saved[name])
    for kind, owner in generators(device).items():
        if f"random/{kind}" in saved:  # absent if the run began on another kind of device
            owner.set_state(saved[f"random/{kind}"])
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["curve"])
