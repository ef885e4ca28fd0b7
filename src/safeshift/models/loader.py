"""From cached rows to the network's input, a batch at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from safeshift.data.store import Indices, Rows
from safeshift.progress import counted
from safeshift.specs import ModelSettings

Network = Callable[[Tensor], Tensor]

# Large enough to fill a GPU, small enough for the activations to stay in a CPU's cache.
PIXELS_PER_BATCH = {"cpu": 4 * 224**2, "mps": 32 * 224**2, "cuda": 128 * 224**2}
MOST_ROWS_PER_BATCH = 256
# Of a GPU's free memory, for each domain. Up to four runs share one, and each has two domains.
RESIDENT_SHARE = 1 / 16
RESIDENT_BYTES = 2**27  # on other devices
ROWS_PER_UPLOAD = 1024


class Loader:
    """Features and activations pass whole. Images travel as bytes and are cropped on the device."""

    def __init__(
        self, rows: Rows, model: ModelSettings, device: torch.device, singly: bool = False
    ) -> None:
        self.singly = singly  # predicts one row at a time, for a caller who waits for it
        self.rows = rows
        self.model = model
        self.device = device
        self.holds_images = rows.dtype == np.uint8
        self.is_flat = len(rows.shape) == 2
        self.resident: Tensor | None = None

    def over(self, rows: Rows) -> "Loader":
        return Loader(rows, self.model, self.device)

    def keep_on_device_if_it_fits(self) -> None:
        room = RESIDENT_BYTES
        if self.device.type == "cuda":
            room = int(RESIDENT_SHARE * torch.cuda.mem_get_info(self.device)[0])
        if (
            self.resident is None
            and 0 < math.prod(self.rows.shape) * self.rows.dtype.itemsize <= room
        ):
            self.keep_on_device()

    def keep_on_device(self) -> None:
        first = self.read(np.arange(1))
        resident = first.new_empty(len(self.rows), *first.shape[1:])
        for start in range(0, len(resident), ROWS_PER_UPLOAD):
            stop = min(start + ROWS_PER_UPLOAD, len(resident))
            resident[start:stop] = self.read(np.arange(start, stop))
        self.resident = resident

    def read(self, indices: Indices) -> Tensor:
        if self.resident is None:
            return self.send(self.rows[indices])
        return self.resident.index_select(0, self.send(indices))

    def for_training(
        self, indices: Indices, random: np.random.Generator, centred: bool = False
    ) -> Tensor:
        if not self.holds_images:
            return self.for_prediction(indices)
        rows = self.read(indices)
        margin = self.model.image_size - self.model.crop
        corners = random.integers(margin + 1, size=(2, len(indices)))
        if centred:
            corners[:] = margin // 2
        flips = self.model.flip & (random.random(len(indices)) < 0.5)
        return to_rgb(crop(rows, self.model.crop, *self.send(np.vstack([corners, flips]))))

    def for_prediction(self, indices: Indices) -> Tensor:
        rows = self.read(indices)
        if not self.holds_images:
            return rows.float()
        start = (self.model.image_size - self.model.crop) // 2
        centre = slice(start, start + self.model.crop)
        return to_rgb(rows[:, centre, centre])

    @property
    def batch_size(self) -> int:
        """For prediction."""
        if self.singly:
            return 1
        if self.is_flat:
            return MOST_ROWS_PER_BATCH
        fitting = PIXELS_PER_BATCH[self.device.type] // self.model.crop**2
        fitting *= 1 if self.holds_images else 8  # a last stage works on a coarse grid
        return min(max(fitting, 1), MOST_ROWS_PER_BATCH)

    def outputs(self, network: Network, indices: Indices | None = None, task: str = "") -> Tensor:
        """The network's outputs for the central crops of some images, or of all."""
        indices = np.arange(len(self.rows)) if indices is None else indices
        outputs, size = torch.empty(0, device=self.device), self.batch_size
        starts = range(0, len(indices), size)
        for start in counted(starts, task, len(starts), "batches"):
            wanted = indices[start : start + size]
            # Kernels round by batch size; a padded last batch keeps each row's answer its own.
            with torch.inference_mode():
                batch = network(self.for_prediction(np.resize(wanted, size)))[: len(wanted)]
            if not start:  # in one piece, since joining the batches would need the memory twice
                outputs = batch.new_empty(len(indices), *batch.shape[1:])
            outputs[start : start + size] = batch
        return outputs

    def send(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":  # pinned, so that the copy does not stall the loop
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)


def crop(images: Tensor, side: int, top: Tensor, left: Tensor, flip: Tensor) -> Tensor:
    """Each image's own crop and mirror, in one gather over (b, height, width, channels)."""
    span = torch.arange(side, device=images.device)
    rows = top[:, None] + span
    columns = left[:, None] + torch.where(flip[:, None] == 1, side - 1 - span, span)
    which = torch.arange(len(images), device=images.device)
    return images[which[:, None, None], rows[:, :, None], columns[:, None, :]]


def to_rgb(images: Tensor) -> Tensor:
    """Bytes to (b, 3, height, width) in [0, 1], laid out channels-last."""
    return (images.expand(-1, -1, -1, 3) / 255).permute(0, 3, 1, 2)
