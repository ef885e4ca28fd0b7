"""Measure and avoid negative transfer when an image classifier moves to a new site."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from safeshift.errors import SafeshiftError

if TYPE_CHECKING:
    from safeshift.adapting.adaptation import Adaptation, adapt
    from safeshift.adapting.comparison import Comparison, evaluate
    from safeshift.adapting.prediction import predict

# Apple's GPU lacks some linear algebra. torch reads this when it is imported.
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")

__all__ = ["Adaptation", "Comparison", "SafeshiftError", "adapt", "evaluate", "predict"]

HOMES = {
    "Adaptation": "adaptation",
    "adapt": "adaptation",
    "Comparison": "comparison",
    "evaluate": "comparison",
    "predict": "prediction",
}


def __getattr__(name: str) -> Any:
    """On first use, so that the command starts without importing torch."""
    if name not in HOMES:
        raise AttributeError(f"module 'safeshift' has no attribute {name!r}")
    return getattr(importlib.import_module(f"safeshift.adapting.{HOMES[name]}"), name)
