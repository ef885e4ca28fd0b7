"""Choosing the device and its precision, and making it repeatable."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from safeshift.errors import SafeshiftError
from safeshift.gpus import has_nvidia_gpu
from safeshift.methods.parts.base import Method
from safeshift.models.backbones import Backbone

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h
COMPILED_FROM_STEPS = 2000  # a shorter run would not win back the time spent compiling
ONEDNN_PRODUCTS = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
CUDA_REMEDY = (
    "CUDA 13 needs a driver from 580 on, and a newer GPU than the V100. Update the driver, or "
    "install a torch for CUDA 12.6: `uv pip install --torch-backend cu126 --reinstall-package "
    "torch --reinstall-package torchvision 'torch<2.15' torchvision`. "
)


def choose_device(threads: int) -> torch.device:
    """Set this process up to train on the best device."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this
    torch.set_num_threads(threads)
    keep_freed_memory()
    device = usable_device()
    if device.type == "cpu" and products_suit_onednn():
        ONEDNN_PRODUCTS.fp32_precision = "bf16"
    if device.type == "cuda":
        # A backbone with an operation that cannot repeat still trains, and its log says so.
        torch.set_deterministic_debug_mode("warn")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        torch.backends.cudnn.benchmark = False
        torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions would keep 10 bits
    return device


def products_suit_onednn() -> bool:
    """On AMD's processors oneDNN multiplies float32 matrices twice as fast as MKL, the default.

    torch hands them over only with leave to round to bfloat16, which oneDNN takes only with AMX.
    """
    return torch.cpu._is_avx512_bf16_supported() and not torch.cpu._is_amx_tile_supported()


@contextmanager
def borrowed_device() -> Iterator[torch.device]:
    """For the library, whose caller gets back torch's random numbers and settings."""
    device, cudnn = usable_device(), torch.backends.cudnn
    mode, leave = torch.get_deterministic_debug_mode(), ONEDNN_PRODUCTS.fp32_precision
    flags = (cudnn.benchmark, cudnn.allow_tf32) if device.type == "cuda" else None
    states = {generator: generator.get_state() for generator in generators(device).values()}
    try:
        yield choose_device(torch.get_num_threads())
    finally:
        for generator, state in states.items():
            generator.set_state(state)
        ONEDNN_PRODUCTS.fp32_precision = leave
        if flags:
            torch.set_deterministic_debug_mode(mode)
            cudnn.benchmark, cudnn.allow_tf32 = flags


def usable_device() -> torch.device:
    """CUDA, else Apple's GPU, else the CPU. SAFESHIFT_DEVICE overrides the choice."""
    if not (name := os.environ.get("SAFESHIFT_DEVICE")):
        name = "mps" if torch.backends.mps.is_available() else "cpu"
        name = "cuda" if torch.cuda.is_available() or has_nvidia_gpu() else name
    try:
        return tried(torch.device(name))
    except (RuntimeError, AssertionError) as error:
        built = f"CUDA {torch.version.cuda}" if torch.version.cuda else "no CUDA"
        raise SafeshiftError(
            f"torch {torch.__version__}, built with {built}, cannot use the device {name!r}: "
            f"{str(error).strip().splitlines()[0]}\n{CUDA_REMEDY * name.startswith('cuda')}"
            "To use the CPU, set SAFESHIFT_DEVICE=cpu."
        ) from error


def tried(device: torch.device) -> torch.device:
    """torch calls a GPU available even if it has no kernels for it."""
    probe = torch.ones(1, device=device) + 1
    probe.item()
    return probe.device


def generators(device: torch.device) -> dict[str, torch.Generator]:
    """All that a run on this device draws from, by device type."""
    found = {"cpu": torch.default_generator}
    if device.type == "cuda":
        torch.cuda.init()
        index = torch.cuda.current_device() if device.index is None else device.index
        found["cuda"] = torch.cuda.default_generators[index]
    elif device.type == "mps":
        found["mps"] = torch.mps._get_default_mps_generator()
    return found


def seed_torch(seed: int, device: torch.device) -> None:
    """Not torch.manual_seed, which would reseed other people's GPUs too."""
    for generator in generators(device).values():
        generator.manual_seed(seed)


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


def precision_in_words(device: torch.device, mixed: bool) -> str:
    """TF32 is off, unless the environment or a caller has asked for it."""
    backends = torch.backends
    has_tf32 = device.type == "cuda" and (
        backends.cudnn.allow_tf32 or backends.cuda.matmul.fp32_precision == "tf32"
    )
    return str(precision_of(device, mixed)).removeprefix("torch.") + " with TF32" * has_tf32


def compile_if_it_pays(method: Method, device: torch.device, steps: int) -> None:
    """On CUDA, for long runs, unless SAFESHIFT_COMPILE is 0."""
    is_wanted = steps >= COMPILED_FROM_STEPS and os.environ.get("SAFESHIFT_COMPILE") != "0"
    if is_wanted and device.type == "cuda":
        # Deterministic: kernels are not chosen by timing, so a seed still repeats.
        compile_backbone(method, options={"deterministic": True})
        torch._dynamo.config.suppress_errors = True  # a node without a C compiler trains uncompiled


def compile_backbone(method: Method, **how: Any) -> None:
    if not isinstance(backbone := method.backbone, Backbone):
        return
    compiled = torch.compile(backbone.compute, **how)

    def for_any_batch_size(images: torch.Tensor) -> torch.Tensor:
        torch._dynamo.maybe_mark_dynamic(images, 0)
        return compiled(images)

    backbone.compiled = for_any_batch_size if method.varies_batch_size else compiled


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    parts = [platform.machine(), torch.backends.cpu.get_cpu_capability()]
    parts += ["oneDNN"] * (device.type == "cpu" and products_suit_onednn())
    return f"{device.type} ({', '.join(parts)})"
