"""A network as an ONNX graph, and ONNX Runtime to run one."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from safeshift.errors import SafeshiftError

INPUT = "images"


@contextmanager
def without_advice() -> Iterator[None]:
    """ONNX's tools list every optional package that is absent, and steps that were taken."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def converted(network: nn.Module, example: Tensor, **options: Any) -> Any:
    try:
        with without_advice():
            return torch.onnx.export(
                network, (example,), input_names=[INPUT], verbose=False, **options
            )
    except RuntimeError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise SafeshiftError(f"This model cannot be written as ONNX: {cause}") from error


def session_of(file: Path, threads: int = 0) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not torch.cpu._is_vnni_supported():  # sums of 8-bit products would overflow
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
