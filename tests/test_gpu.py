"""Training on a GPU. These need neither Snakemake nor a network, and skip without a GPU."""

import linecache
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch

from safeshift.training.device import choose_device
from safeshift.training.loop import take_step
from safeshift.training.optimiser import Optimiser
from safeshift.training.run import task_of
from safeshift.training.trainer import Trainer

from support.shift import CPU, FROZEN, METHODS, MODEL, Shift, interrupt_at

CUDA = torch.cuda.is_available()
RESNET = replace(MODEL, backbone="resnet50", image_size=72, crop=64)

pytestmark = [
    pytest.mark.skipif(not (CUDA or torch.backends.mps.is_available()), reason="needs a GPU"),
    pytest.mark.usefixtures("scratch"),
]
every_method = pytest.mark.parametrize("method", METHODS)
cuda_only = pytest.mark.skipif(not CUDA, reason="needs CUDA")


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.delenv("SAFESHIFT_DEVICE")
    device = choose_device(threads=1)
    assert device.type != "cpu"
    return device


@every_method
@pytest.mark.parametrize("model", [MODEL, FROZEN], ids=["pixels", "frozen"])
def test_it_learns_in_mixed_precision(method, model, gpu):
    shift = Shift(model)
    assert shift.auroc(shift.run(method, device=gpu, steps=60, mixed_precision=True)) > 0.9


def test_the_gpu_computes_what_the_cpu_does(gpu):
    shift = Shift(FROZEN)
    runs = [shift.run("dca", device.type, device, steps=5) for device in (CPU, gpu)]
    cpu, ours = (
        np.loadtxt(run.predictions(shift.target), delimiter=",", skiprows=1) for run in runs
    )
    np.testing.assert_allclose(ours, cpu, atol=1e-2)


@cuda_only
@every_method
def test_resnet_50_resumes_to_the_same_bytes(method, gpu, monkeypatch):
    shift = Shift(RESNET)
    settings = {"device": gpu, "steps": 4, "lr": 0.001, "mixed_precision": True}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(2, patch)
        shift.run(method, "stopped", checkpoint_seconds=0, **settings)
    resumed, whole = (shift.run(method, name, **settings) for name in ("stopped", "whole"))
    assert shift.outcome(resumed) == shift.outcome(whole)
    if torch.cuda.get_device_capability() >= (8, 0):
        assert whole.read_record()["hardware"]["precision"] == "bfloat16"


@cuda_only
@every_method
def test_only_linear_algebra_makes_a_step_wait_for_the_gpu(method, gpu):
    shift = Shift()
    spec = shift.spec(method, mixed_precision=True)
    trainer = Trainer(task_of(spec), spec, gpu)
    network, batches = trainer.method, trainer.batches()
    optimiser = Optimiser(network, spec.training)
    network.before_step(0, trainer.survey)
    take_step(network, optimiser, batches[0])
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as waits:
            warnings.simplefilter("always")
            take_step(network, optimiser, batches[1])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    lines = [linecache.getline(wait.filename, wait.lineno) for wait in waits]
    assert [line for line in lines if "torch.linalg" not in line] == []


@cuda_only
def test_a_compiled_run_learns_and_repeats(gpu, monkeypatch):
    monkeypatch.setattr("safeshift.training.device.COMPILED_FROM_STEPS", 1)
    shift, settings = Shift(), {"device": gpu, "steps": 60, "mixed_precision": True}
    first, again = (shift.run("dann", name, **settings) for name in ("first", "again"))
    assert torch._dynamo.utils.counters["frames"]["ok"] > 0
    assert shift.auroc(first) > 0.9
    assert shift.outcome(first) == shift.outcome(again)
