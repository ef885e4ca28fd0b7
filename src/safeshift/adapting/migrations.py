"""Opening the models that earlier releases stored. docs/formats.md describes the formats."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from safeshift.files import from_json
from safeshift.methods.parts.neighbours import nearest
from safeshift.models.embed import frozen_backbone
from safeshift.models.graph import record
from safeshift.specs import Config, ModelSettings
from safeshift.training.checkpoint import under
from safeshift.training.network import restore_method

CPU = torch.device("cpu")


def from_format_1(model: dict[str, Any]) -> None:
    """Format 1 stored each method's training state, and no graph."""
    tensors, settings = model["tensors"], from_json(ModelSettings, model["model"])
    backbone = frozen_backbone(replace(settings, pretrained=False))
    model["tensors"] = tensors | {"input/mean": backbone.mean, "input/std": backbone.std}
    for role, head in (item for pair in model["heads"] for item in pair.items()):
        design, state = dict(head["design"]), under(f"{head['tensors']}/", tensors)
        classes, config = design.pop("classes"), from_json(Config, design)
        network: Any = partial(safe_of_format_1, state, role == "adapted")
        if config.method != "safe":
            method = restore_method(config, classes, backbone.width, CPU, state)
            method.backbone = nn.Identity()
            network = getattr(method, role, method)
        graph, constants = record(network, backbone.width, CPU)
        head["graph"] = asdict(graph)
        model["tensors"] |= {f"{head['tensors']}/{role}.{k}": v for k, v in constants.items()}
    model |= {"interpolation": "bilinear", "mixed_precision": config.training.mixed_precision}


def safe_of_format_1(t: dict[str, Tensor], adapts: bool, x: Tensor) -> Tensor:
    """That release's numbers. Its target's images keep their answers, and later ones are spared."""
    x = F.normalize(x)
    scores = x @ t["weight"] + t["bias"]
    if adapts and len(bank := t["bank"]):
        similarities, closest = (F.normalize((x - t["centre"]) @ t["whitening"]) @ bank.T).topk(21)
        edges = torch.stack([similarities, t["crowding"][closest]], -1)
        w = 2 * ((edges @ t["agreement"][:-1] + t["agreement"][-1]).sigmoid() - 0.5).relu()
        vote = (w[:, :, None] * t["beliefs"][closest]).sum(1) / (1 + w.sum(1, keepdim=True))
        low, high = nearest(bank, torch.arange(len(bank)), 1)[0].quantile(torch.tensor([0.3, 0.8]))
        is_seen = similarities[:, :1] >= 0.995  # allowing for another machine's rounding
        familiarity = ((similarities[:, :1] - low) / (high - low)).nan_to_num().clamp(0, 1)
        support = 0.25 * familiarity.maximum(is_seen) * vote + is_seen * t["share_term"]
        scores = scores + t["trust"] * support
    return t["scale"] * scores + t["offsets"]
