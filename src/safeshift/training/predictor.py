"""What fitting gives, and all that answering needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from safeshift.data.domain import Domain
from safeshift.errors import SafeshiftError
from safeshift.methods.parts.base import Method
from safeshift.models.loader import Loader, Network
from safeshift.specs import ModelSettings

Logits = NDArray[np.float32]

QUICK_ROWS = 20_000  # of features, which need no progress bar


@dataclass(frozen=True)
class Predictor:
    network: Network
    model: ModelSettings
    device: torch.device
    shift: Sequence[float]  # added to each class's logit
    singly: bool = False

    def logits(self, domain: Domain) -> Logits:
        loader = Loader(domain.rows, self.model, self.device, self.singly)
        is_slow = not loader.is_flat or len(domain) > QUICK_ROWS
        outputs = loader.outputs(self.network, task=f"Predicting {domain.name}" * is_slow)
        logits = shifted(outputs, self.shift)
        if not np.isfinite(logits).all():
            raise SafeshiftError(f"A prediction for {domain.name} is not finite. Try a lower lr.")
        return logits


def shifted(logits: torch.Tensor, shift: Sequence[float]) -> Logits:
    return (logits.cpu().numpy().reshape(-1, len(shift)) + np.array(shift)).astype(np.float32)


def predictors_of(
    method: Method, model: ModelSettings, device: torch.device, shift: Sequence[float]
) -> dict[str, Predictor]:
    """The method's own unadapted model, if it has one, and then the adapted one."""
    networks = {"unadapted": getattr(method, "unadapted", None), "adapted": method}
    return {role: Predictor(f, model, device, shift) for role, f in networks.items() if f}
