"""Measure and avoid negative transfer when an image classifier moves to a new site."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from safeshift.errors import DriftError, SafeshiftError

if TYPE_CHECKING:
    from safeshift.adapting.adaptation import Adaptation, adapt
    from safeshift.adapting.classifier import Classifier, load
    from safeshift.adapting.comparison import Comparison, evaluate
    from safeshift.adapting.estimator import SafeClassifier
    from safeshift.adapting.exporting import export
    from safeshift.adapting.fitting import fit
    from safeshift.adapting.prediction import predict

# Apple's GPU lacks some linear algebra. torch reads this when it is imported.
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")

__all__ = [
    "Adaptation",
    "Classifier",
    "Comparison",
    "DriftError",
    "SafeClassifier",
    "SafeshiftError",
    "adapt",
    "evaluate",
    "export",
    "fit",
    "load",
    "predict",
]

HOMES = {
    "Adaptation": "adaptation",
    "adapt": "adaptation",
    "Comparison": "comparison",
    "evaluate": "comparison",
    "predict": "prediction",
    "fit": "fitting",
    "Classifier": "classifier",
    "load": "classifier",
    "SafeClassifier": "estimator",
    "export": "exporting",
}


def __getattr__(name: str) -> Any:
    """On first use, so that the command starts without importing torch."""
    if name not in HOMES:
        raise AttributeError(f"module 'safeshift' has no attribute {name!r}")
    return getattr(importlib.import_module(f"safeshift.adapting.{HOMES[name]}"), name)
