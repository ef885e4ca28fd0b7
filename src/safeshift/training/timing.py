"""Timing a few steps on generated rows, for `safeshift plan`."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from safeshift.methods.parts.fitted import Fitted
from safeshift.models.backbones import Backbone
from safeshift.models.inference import for_inference
from safeshift.specs import Design, ModelSettings
from safeshift.training.batches import Pool
from safeshift.training.device import choose_device, describe
from safeshift.training.embed import frozen_backbone
from safeshift.training.feed import Feed
from safeshift.training.learn import Learner, Source
from safeshift.training.loop import take_step
from safeshift.training.optimiser import Optimiser

LONGEST = 0.3  # seconds spent on one measurement, after its first call
ROWS = 256


@dataclass(frozen=True)
class Costs:
    fixed_seconds: float
    step_seconds: float
    image_seconds: float  # to predict one
    weight_bytes: int


class Stopwatch:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.device = choose_device(threads)
        self.backbones: dict[ModelSettings, tuple[Backbone, float]] = {}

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

    def feed(self, model: ModelSettings, pixels: bool) -> Feed:
        random, side = np.random.default_rng(0), model.image_size
        if pixels:
            rows: Any = random.integers(256, size=(ROWS, side, side, 3), dtype=np.uint8)
        else:
            rows = random.random((ROWS, self.embedding(model)[0]), dtype=np.float32)
        return Feed(rows, model, self.device)

    def per_image(self, feed: Feed, network: Callable[[torch.Tensor], torch.Tensor]) -> float:
        rows = np.arange(feed.batch_size)
        return self.seconds(lambda: list(feed.outputs(network, rows))) / len(rows)

    def embedding(self, model: ModelSettings) -> tuple[int, float]:
        """The width of the frozen features, and the seconds that an image takes."""
        if model not in self.backbones:
            backbone = for_inference(frozen_backbone(replace(model, pretrained=False)), self.device)
            self.backbones[model] = backbone, self.per_image(self.feed(model, True), backbone)
        backbone, seconds = self.backbones[model]
        return backbone.width, seconds

    def costs(self, design: Design) -> Costs:
        feed = self.feed(design.model, pixels=not design.model.frozen)
        design = replace(design, model=replace(design.model, pretrained=False))
        rows = np.arange(ROWS)
        source = Source("generated", feed, rows % design.classes, pd.Series(rows))
        learner = Learner(design, source, Pool(feed, rows))
        method, step = learner.method, 0.0
        if not isinstance(method, Fitted) or method.trains_backbone:
            batches, optimiser = learner.batches(), Optimiser(method, design.training)
            method.before_step(0, learner.survey)
            step = self.seconds(lambda: take_step(method, optimiser, batches[0]))
        fitting = (
            self.seconds(learner.finish)
            if isinstance(method, Fitted) and design.model.frozen
            else 0.0
        )
        network = method.eval().backbone if isinstance(method, Fitted) else method.eval()
        stored = sum(tensor.nbytes for tensor in method.state_dict().values())
        return Costs(self.start_seconds + fitting, step, self.per_image(feed, network), stored)
