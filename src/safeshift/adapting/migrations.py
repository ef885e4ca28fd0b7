"""Opening the models that earlier releases stored. docs/formats.md describes the formats."""

from typing import Any

import torch
from torch import Tensor

from safeshift.methods.parts import neighbours

Tensors = dict[str, Tensor]

SAME_IMAGE = 0.995  # similarity, allowing for another machine's rounding


def from_format_1(record: dict[str, Any], tensors: Tensors) -> tuple[dict[str, Any], Tensors]:
    """It answers its own target as before, and later images as a new model would."""
    heads = [head for pair in record["heads"] for head in pair.values()]
    for prefix in {head["tensors"] for head in heads if head["design"]["method"] == "safe"}:
        bank, beliefs = tensors[f"{prefix}/bank"], tensors[f"{prefix}/beliefs"]
        closest = neighbours.nearest(bank, torch.arange(len(bank)), 1)[0] if len(bank) else bank
        tensors |= {
            f"{prefix}/distinct_targets": torch.tensor(len(bank)),
            f"{prefix}/familiar": neighbours.familiar_range(closest) if len(bank) else bank,
            f"{prefix}/copy_similarity": torch.tensor(SAME_IMAGE),
            f"{prefix}/unadapted_beliefs": torch.zeros_like(beliefs),  # no doubt, and so no bound
        }
    return record | {"interpolation": "bilinear"}, tensors
