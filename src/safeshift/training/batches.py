"""Which rows each step trains on. A step's batch depends on the seed and the step alone."""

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
    indices: Indices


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
    ) -> None:
        self.source, self.labels, self.target = source, labels, target
        self.seed, self.centre_target = seed, centre_target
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
        x_s = self.source.feed.for_training(self.source_order[step], random)
        y_s = self.source.feed.send(self.labels[self.source_order[step]])
        x_t = x_s[:0]
        if self.target:
            x_t = self.target.feed.for_training(self.target_order[step], random, self.centre_target)
        return Batch(x_s, y_s, x_t, progress=step / self.horizon)
