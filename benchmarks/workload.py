"""What both sides of a comparison are given: generated images, sizes and a clock."""

import io
import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

RADIOGRAPH, SMALL = (2500, 3000), (256, 256)
FEATURE_WIDTH, FEATURE_BATCH = 2048, 64
CLASSES, IMAGES_OF = 31, {"amazon": 2817, "webcam": 795}  # as in Office-31


@dataclass(frozen=True)
class Workload:
    folder: Path
    device: str
    threads: int
    quick: bool  # to check the benchmark itself; its figures then mean nothing
    office31: Path | None
    backbone: str
    counts: dict[str, int]  # of each kind of file
    batch: int  # source images in a step of fine-tuning, and as many target images
    steps: int
    warm_steps: int
    frozen_steps: int

    @classmethod
    def on(cls, device, folder, quick=False, office31=None):
        threads = min(os.cpu_count(), 16)
        given = folder, device, threads, quick, office31 and office31.resolve()
        if quick:
            return cls(*given, "resnet10t", {"small": 8, "many": 8, "radiographs": 2}, 2, 1, 1, 2)
        counts = {"small": 64 * threads, "many": 5000 * threads, "radiographs": 48 * threads}
        if device == "cuda":
            return cls(*given, "resnet50", counts | {"small": 8192}, 32, 200, 10, 500)
        return cls(*given, "resnet50", counts, 8, 3, 1, 300)

    def files(self, kind):
        """Generated on first use."""
        if not (folder := self.folder / kind).exists():
            shape = (RADIOGRAPH, 1) if kind == "radiographs" else (SMALL, 3)
            write_pictures(folder, self.counts[kind], *shape)
        return sorted(map(str, folder.glob("*.jpg")))

    def site(self, name):
        """Class folders."""
        if self.office31:
            return self.office31 / name / "images"
        if not (folder := self.folder / name).exists():
            classes, count = (3, 8) if self.quick else (CLASSES, IMAGES_OF[name] // CLASSES)
            for label in range(classes):
                write_pictures(folder / f"class{label}", count, SMALL, 3, look=label)
        return folder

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


def write_copies(paths):
    """Distinct files of one picture: a JPEG ignores what follows its end."""
    picture, random = io.BytesIO(), np.random.default_rng(0)
    coarse = Image.fromarray(random.integers(256, size=(24, 24), dtype=np.uint8))
    coarse.resize(SMALL, Image.Resampling.BICUBIC).save(picture, "JPEG")
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture.getvalue() + bytes(path))


def write_pictures(folder, count, size, channels, look=None):
    """Smooth shapes with grain. At full size that makes about 1.5 MB, as MIMIC-CXR-JPG's are.

    Pictures with the same `look` resemble each other.
    """
    folder.mkdir(parents=True)
    random = np.random.default_rng(list("/".join(folder.parts[-1 - (look is not None) :]).encode()))
    grain = random.normal(0, 2.5, (size[1], size[0], channels)).squeeze().astype(np.int16)
    for index in range(count):
        coarse = random.integers(20, 235, (12, 12, channels), dtype=np.uint8)
        if look is not None:
            shared = np.random.default_rng(look).integers(20, 235, coarse.shape, dtype=np.uint8)
            coarse = coarse // 3 + shared // 3 * 2
        smooth = Image.fromarray(coarse.squeeze()).resize(size, Image.Resampling.BICUBIC)
        picture = (np.asarray(smooth) + grain).clip(0, 255).astype(np.uint8)
        Image.fromarray(picture).save(folder / f"{index:06d}.jpg", quality=95)
