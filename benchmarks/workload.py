"""What both sides of a comparison are given: generated images, sizes and a clock."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

RADIOGRAPH = (2500, 3000)
FEATURE_WIDTH, FEATURE_BATCH = 2048, 64


@dataclass(frozen=True)
class Workload:
    folder: Path
    device: str
    backbone: str
    threads: int
    images: int
    radiographs: int
    batch: int  # source images in a step of fine-tuning, and as many target images
    steps: int
    warm_steps: int
    frozen_steps: int

    @classmethod
    def on(cls, device, folder, quick=False):
        threads = min(os.cpu_count(), 16)
        if quick:  # to check the benchmark itself; its figures mean nothing
            return cls(folder, device, "resnet10t", threads, 8, 2, 2, 1, 1, 2)
        if device == "cuda":
            return cls(folder, device, "resnet50", threads, 8192, 8 * threads, 32, 200, 10, 500)
        return cls(folder, device, "resnet50", threads, 48 * threads, 16 * threads, 8, 2, 1, 300)

    def files(self, kind):
        return sorted(map(str, (self.folder / kind).glob("*.jpg")))

    def generate(self):
        random = np.random.default_rng(0)
        write_pictures(self.folder / "small", self.images, (256, 256), 3, random)
        write_pictures(self.folder / "radiographs", self.radiographs, RADIOGRAPH, 1, random)

    def clock(self):
        if self.device == "cuda":
            import torch

            torch.cuda.synchronize()
        return time.perf_counter()

    def rate(self, step, warm, count, images_per_step):
        """Images per second, after some steps of warming up."""
        for _ in range(warm):
            step()
        started = self.clock()
        for _ in range(count):
            step()
        return count * images_per_step / (self.clock() - started)


def write_pictures(folder, count, size, channels, random):
    """Smooth shapes with grain. At full size that makes about 1.5 MB, as MIMIC-CXR-JPG's are."""
    folder.mkdir()
    grain = random.normal(0, 2.5, (size[1], size[0], channels)).squeeze().astype(np.int16)
    for index in range(count):
        coarse = random.integers(20, 235, (12, 12, channels), dtype=np.uint8).squeeze()
        smooth = np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))
        picture = (smooth + grain).clip(0, 255).astype(np.uint8)
        Image.fromarray(picture).save(folder / f"{index:06d}.jpg", quality=95)
