"""Which rows each step trains on. A step's batch depends on the seed and the step alone."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from safeshift.data.store import Indices
from safeshift.methods.parts.base import Batch, Method
from safeshift.methods.parts.survey import Survey
from safeshift.specs import Config

# Separate random streams give every method the same source batches for a seed.
SOURCE_ORDER, TARGET_ORDER, VIEWS = range(3)


def shuffled_epochs(indices: Indices, count: int, random: np.random.Generator) -> Indices:
    """`count` draws that run through every index before any repeats."""
    epochs = [random.permutation(indices) for _ in range(count // len(indices) + 1)]
    return np.concatenate(epochs)[:count]


def balanced_epochs(labels: Indices, count: int, random: np.random.Generator) -> Indices:
    """`count` draws, each from any class with equal probability."""
    classes = np.unique(labels)
    drawn = random.choice(classes, count)
    order = np.empty(count, dtype=np.int64)
    for label in classes:
        members = np.flatnonzero(labels == label)
        order[drawn == label] = shuffled_epochs(members, int((drawn == label).sum()), random)
    return order


class Batches:
    def __init__(self, survey: Survey, method: Method, config: Config) -> None:
        training, self.seed = config.training, config.seed
        self.source, self.labels = survey.source_loader, survey.task.labels
        self.target = survey.target_loader if method.adapts and method.answers_from_loop else None
        self.centre_target = not method.crops_target_at_random
        self.extras = int(method.extra_source_share * training.batch_size)
        self.horizon = training.schedule_steps or training.steps
        count = training.steps * training.batch_size
        random = np.random.default_rng([self.seed, SOURCE_ORDER])
        if training.balanced:
            order = balanced_epochs(self.labels, count, random)
        else:
            order = shuffled_epochs(np.arange(len(self.labels)), count, random)
        self.source_order = order.reshape(training.steps, -1)
        self.source.keep_on_device_if_it_fits()
        if self.target:
            random = np.random.default_rng([self.seed, TARGET_ORDER])
            order = shuffled_epochs(np.arange(survey.targets), count, random)
            self.target_order = order.reshape(training.steps, -1)
            self.target.keep_on_device_if_it_fits()

    def __getitem__(self, step: int) -> Batch:
        random = np.random.default_rng([self.seed, VIEWS, step])
        source, send, rows = self.source, self.source.send, self.source_order[step]
        x_s, y_s, i_s = source.for_training(rows, random), send(self.labels[rows]), send(rows)
        x_t, i_t, x_extra, y_extra = x_s[:0], i_s[:0], x_s[:0], y_s[:0]
        if self.target:
            rows = self.target_order[step]
            x_t, i_t = self.target.for_training(rows, random, self.centre_target), send(rows)
        if self.extras:
            rows = random.choice(len(self.labels), self.extras)
            x_extra, y_extra = source.for_training(rows, random), send(self.labels[rows])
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
