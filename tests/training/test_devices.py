"""What can be checked of the GPU paths without a GPU."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from safeshift.errors import SafeshiftError
from safeshift.models import backbones
from safeshift.training import device

from support.shift import LOOP_METHODS, MODEL, trainer_on

CUDA = torch.device("cuda")


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def having(cuda=False, mps=False, smi="exit 1"):
        monkeypatch.delenv("SAFESHIFT_DEVICE")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{smi}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return having


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_best_device_is_chosen(machine, monkeypatch, cuda, mps, chosen):
    machine(cuda, mps)
    monkeypatch.setattr(device, "tried", lambda found: found)
    assert device.usable_device().type == chosen


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA works here")
@pytest.mark.parametrize(
    "signs",
    [{"smi": "echo 0"}, {"smi": "echo Driver/library version mismatch; exit 18"}, {"cuda": True}],
    ids=["old driver", "half-upgraded driver", "no kernels"],
)
def test_a_gpu_that_cannot_be_used_is_an_error_with_the_remedy(machine, monkeypatch, signs):
    machine(**signs)
    with pytest.raises(SafeshiftError, match=r"(?s)cu126.*SAFESHIFT_DEVICE=cpu"):
        device.usable_device()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert device.usable_device().type == "cpu"


def test_a_device_that_does_not_exist_is_refused_in_words(monkeypatch):
    monkeypatch.setenv("SAFESHIFT_DEVICE", "gpu")
    with pytest.raises(SafeshiftError, match="cannot use the device 'gpu'"):
        device.usable_device()


@pytest.fixture
def two_gpus(monkeypatch):
    """The second is in use."""
    generators = torch.Generator().manual_seed(1), torch.Generator().manual_seed(2)
    monkeypatch.setattr(device, "usable_device", lambda: torch.device("cuda", 1))
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setattr(torch.cuda, "default_generators", generators)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    return generators


def test_the_random_state_is_that_of_the_gpu_in_use_and_is_given_back(two_gpus):
    with device.borrowed_device() as used:
        assert device.generators(used)["cuda"] is two_gpus[1]
        device.seed_torch(7, used)
        assert [generator.initial_seed() for generator in two_gpus] == [1, 7]
    assert [generator.initial_seed() for generator in two_gpus] == [1, 2]
    assert torch.get_deterministic_debug_mode() == 0


def test_tf32_is_off_or_else_recorded(two_gpus):
    with device.borrowed_device() as used:
        assert device.precision_in_words(used, mixed=False) == "float32"
    assert device.precision_in_words(used, mixed=False) == "float32 with TF32"  # torch's default


def test_attention_on_cuda_uses_the_kernel_that_repeats():
    flags = torch.backends.cuda
    with backbones.repeatable_attention(CUDA):
        fused = (
            flags.flash_sdp_enabled(),
            flags.mem_efficient_sdp_enabled(),
            flags.cudnn_sdp_enabled(),
        )
    assert not any(fused)


def test_apples_gpu_gets_no_channels_last():
    mps = SimpleNamespace(to=lambda where, memory_format: memory_format)
    assert backbones.moved(mps, torch.device("mps")) == torch.contiguous_format
    assert backbones.moved(mps, CUDA) == torch.channels_last


def test_dca_copies_its_mix_without_waiting_only_to_cuda(monkeypatch):
    trainer = trainer_on("dca", *[np.ones((4, 3), "f"), np.arange(4) % 2, np.ones((4, 3), "f")])
    batch, copies = trainer.batches()[0], []
    monkeypatch.setattr(
        torch.Tensor, "to", lambda x, where, non_blocking: copies.append(non_blocking)
    )
    trainer.method.mix(batch)
    assert copies == [False]


@pytest.mark.parametrize("method", LOOP_METHODS)
def test_a_backbone_is_compiled_once(method):
    pixels = np.random.default_rng(0).integers(256, size=(40, 10, 10, 3), dtype=np.uint8)
    trainer = trainer_on(method, pixels, np.arange(40) % 3, pixels, MODEL, steps=10)
    graphs = []
    torch._dynamo.reset()
    device.compile_backbone(
        trainer.method,
        backend=lambda graph, inputs: graphs.append(torch.is_grad_enabled()) or graph,
    )
    trainer.fit()
    assert graphs.count(True) == 1
    assert graphs.count(False) <= 1  # a pass without gradients is another graph


def test_a_job_names_the_compile_cache_before_timm_can(tmp_path):
    script = (
        "from safeshift.workflow.requests import Machine; Machine().device\n"
        "import timm, torch._inductor.runtime.cache_dir_utils as c; print(c.cache_dir())"
    )
    env = {name: value for name, value in os.environ.items() if "INDUCTOR" not in name}
    folder = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, text=True
    )
    assert folder.strip() == str(tmp_path / "data/cache/compiled")
