"""Choosing the device and its precision, and making it repeatable."""

import ctypes
import os
import platform

import torch
from torch import nn

from safeshift.data.cohort import CACHE
from safeshift.models.backbones import Backbone

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h
COMPILED_FROM_STEPS = 2000  # a shorter run would not win back the time spent compiling


def choose_device(threads: int) -> torch.device:
    """CUDA, else Apple's GPU, else the CPU. SAFESHIFT_DEVICE overrides the choice."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this
    torch.set_num_threads(threads)
    keep_freed_memory()
    if name := os.environ.get("SAFESHIFT_DEVICE"):
        device = torch.device(name)
    elif torch.cuda.is_available():
        device = torch.device("cuda")
    else:
        device = torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    if device.type == "cuda":
        # A backbone with an operation that cannot repeat still trains, and its log says so.
        torch.set_deterministic_debug_mode("warn")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    return device


def keep_freed_memory() -> None:
    """glibc hands large buffers back to the kernel, and every batch then faults them in anew."""
    if platform.libc_ver()[0] == "glibc":
        # One arena, because those of other threads shrink whatever the thresholds say.
        for option, value in {
            M_TRIM_THRESHOLD: 2**30,
            M_MMAP_THRESHOLD: 2**30,
            M_ARENA_MAX: 1,
        }.items():
            ctypes.CDLL(None).mallopt(option, value)


def precision_of(device: torch.device, mixed: bool) -> torch.dtype:
    """bfloat16 where the hardware has it. It keeps float32's range, so no loss is scaled."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if mixed and native else torch.float32


def compile_if_it_pays(backbone: nn.Module, device: torch.device, steps: int) -> None:
    """On CUDA, for long runs, unless SAFESHIFT_COMPILE is 0. Runs share what was compiled."""
    is_wanted = steps >= COMPILED_FROM_STEPS and os.environ.get("SAFESHIFT_COMPILE") != "0"
    if is_wanted and device.type == "cuda" and isinstance(backbone, Backbone):
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str((CACHE / "compiled").resolve()))
        compile_backbone(backbone)


def compile_backbone(backbone: Backbone) -> None:
    # Deterministic: kernels are not chosen by timing, so a seed still repeats.
    backbone.compiled = torch.compile(backbone.compute, options={"deterministic": True})
    torch._dynamo.config.suppress_errors = True  # a node without a C compiler trains uncompiled


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{device.type} ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()})"
