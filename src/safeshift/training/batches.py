"""Which rows each step trains on. A step's batch depends on the seed and the step alone."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from safeshift.methods.parts.base import Batch
from safeshift.specs import TrainingSettings
from safeshift.training.feed import Feed

Indices = NDArray[np.int64]

# Separate random streams give every method the same source batches for a seed.
SOURCE_ORDER, TARGET_ORDER, VIEWS = range(3)


@dataclass(frozen=True)
class Pool:
    """The rows of a domain that training may draw."""

    feed: Feed
    indices: Indices  # ascending


def shuffled_epochs(indices: Indices, count: int, random: np.random.Generator) -> Indices:
    """`count` draws that run through every index before any repeats."""
    epochs = [random.permutation(indices) for _ in range(count // len(indices) + 1)]
    return np.concatenate(epochs)[:count]


def balanced_epochs(
    indices: Indices, labels: Indices, count: int, random: np.random.Generator
) -> Indices:
    """`count` draws, each from any class with equal probability."""
    classes = np.unique(labels[indices])
    drawn = random.choice(classes, count)
    order = np.empty(count, dtype=np.int64)
    for label in classes:
        members = indices[labels[indices] == label]
        order[drawn == label] = shuffled_epochs(members, int((drawn == label).sum()), random)
    return order


class Batches:
    def __init__(
        self,
        source: Pool,
        labels: Indices,
        target: Pool | None,
        training: TrainingSettings,
        seed: int,
        centre_target: bool = False,
        extra_share: float = 0.0,
    ) -> None:
        self.source, self.labels, self.target = source, labels, target
        self.seed, self.centre_target = seed, centre_target
        self.extras = int(extra_share * training.batch_size)
        self.horizon = training.schedule_steps or training.steps
        count = training.steps * training.batch_size
        random = np.random.default_rng([seed, SOURCE_ORDER])
        if training.balanced:
            order = balanced_epochs(source.indices, labels, count, random)
        else:
            order = shuffled_epochs(source.indices, count, random)
        self.source_order = order.reshape(training.steps, -1)
        if target:
            random = np.random.default_rng([seed, TARGET_ORDER])
            order = shuffled_epochs(target.indices, count, random)
            self.target_order = order.reshape(training.steps, -1)

    def __getitem__(self, step: int) -> Batch:
        random = np.random.default_rng([self.seed, VIEWS, step])
        feed, rows = self.source.feed, self.source_order[step]
        x_s, y_s = feed.for_training(rows, random), feed.send(self.labels[rows])
        i_s = feed.send(np.searchsorted(self.source.indices, rows))
        x_t, i_t, x_extra, y_extra = x_s[:0], i_s[:0], x_s[:0], y_s[:0]
        if self.target:
            rows = self.target_order[step]
            x_t = self.target.feed.for_training(rows, random, self.centre_target)
            i_t = feed.send(np.searchsorted(self.target.indices, rows))
        if self.extras:
            rows = random.choice(self.source.indices, self.extras)
            x_extra, y_extra = feed.for_training(rows, random), feed.send(self.labels[rows])
        return Batch(x_s, y_s, x_t, step / self.horizon, i_s, i_t, x_extra, y_extra)

    def stream(self, steps: range, ahead: bool) -> Iterator[Batch]:
        """With `ahead`, a thread reads and sends each batch during the step before it."""
        if not (ahead and steps):
            yield from map(self.__getitem__, steps)
            return
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self.__getitem__, steps[0])
            for step in steps[1:]:
                ready, coming = coming, reader.submit(self.__getitem__, step)
                yield ready.result()
            yield coming.result()
