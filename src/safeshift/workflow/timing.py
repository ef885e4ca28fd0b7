"""Timing a few steps on generated rows, for `safeshift plan`."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from safeshift.data.domain import Domain, Task
from safeshift.models.embed import for_inference, frozen_backbone
from safeshift.models.loader import Loader, Network
from safeshift.specs import Config, ModelSettings
from safeshift.training.device import choose_device, describe
from safeshift.training.loop import take_step
from safeshift.training.optimiser import Optimiser
from safeshift.training.trainer import Trainer

LONGEST = 0.3  # seconds spent on one measurement, after its first call
ROWS = 256


@dataclass(frozen=True)
class Costs:
    fixed_seconds: float
    step_seconds: float
    image_seconds: float  # to predict one
    whole_passes: int  # over both domains, beside the loop
    weight_bytes: int


class Stopwatch:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.device = choose_device(threads)
        self.embedding = cache(self.time_embedding)
        self.timed: dict[Any, Costs] = {}

    @property
    def machine(self) -> str:
        return describe(self.device)

    @property
    def jobs_at_once(self) -> int:
        if self.device.type == "cpu":
            return max((os.cpu_count() or 1) // self.threads, 1)
        return max(torch.cuda.device_count(), 1)

    @cached_property
    def start_seconds(self) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import safeshift.training.run"], check=True)
        return time.perf_counter() - started

    def seconds(self, work: Callable[[], Any]) -> float:
        times: list[float] = []
        while len(times) < 2 or sum(times[1:]) < LONGEST:
            started = time.perf_counter()
            work()
            torch.get_device_module(self.device).synchronize()
            times.append(time.perf_counter() - started)
        return statistics.median(times[1:])

    def rows(self, model: ModelSettings, pixels: bool) -> NDArray[Any]:
        random, side = np.random.default_rng(0), model.image_size
        if pixels:
            return random.integers(256, size=(ROWS, side, side, 3), dtype=np.uint8)
        row, _ = self.embedding(model)
        return random.random((ROWS, *row.shape), dtype=np.float32).astype(row.dtype)

    def per_image(self, loader: Loader, network: Network) -> float:
        rows = np.arange(loader.batch_size) % len(loader.rows)
        return self.seconds(lambda: loader.outputs(network, rows)) / len(rows)

    def time_embedding(self, model: ModelSettings) -> tuple[NDArray[Any], float]:
        """An image's features or activations, and the seconds that an image takes."""
        backbone = for_inference(frozen_backbone(replace(model, pretrained=False)), self.device)
        loader = Loader(self.rows(model, True), model, self.device)
        row = loader.outputs(backbone, np.arange(1))[0].cpu().numpy()
        return row, self.per_image(loader, backbone)

    def costs(self, config: Config, classes: int) -> Costs:
        kind = config.method, config.training.batch_size, config.model, classes
        if kind not in self.timed:
            untrained = replace(config, model=replace(config.model, pretrained=False))
            domain = Domain(
                "", self.rows(config.model, not config.model.is_embedded), pd.Series(range(ROWS))
            )
            task = Task(domain, np.arange(ROWS) % classes, classes, domain)
            self.timed[kind] = self.time_run(Trainer(task, untrained, self.device))
        return self.timed[kind]

    def time_run(self, trainer: Trainer) -> Costs:
        method, fixed, step = trainer.method, 0.0, 0.0
        if method.needs_loop():
            batches, optimiser = trainer.batches(), Optimiser(method, trainer.config.training)
            method.before_step(0, trainer.survey)
            step = self.seconds(lambda: take_step(method, optimiser, batches[0]))
        elif trainer.config.model.frozen:
            fixed = self.seconds(trainer.fit)
        network = method.eval() if method.answers_from_loop else method.eval().backbone
        stored = sum(tensor.nbytes for tensor in method.state_dict().values())
        image = self.per_image(trainer.survey.source_loader, network)
        return Costs(fixed, step, image, not method.answers_from_loop, stored)
