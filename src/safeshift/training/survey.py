"""A method's outputs on whole domains, in the middle of a run."""

import numpy as np
import torch
from torch import Tensor

from safeshift.methods.parts.base import Method
from safeshift.methods.parts.survey import Network, Survey
from safeshift.specs import TrainingSettings
from safeshift.training.batches import Indices, Pool


class PoolSurvey(Survey):
    def __init__(
        self,
        method: Method,
        source: Pool,
        labels: Indices,
        target: Pool | None,
        training: TrainingSettings,
    ) -> None:
        self.method = method
        self.source_pool = source
        self.target_pool = target or Pool(source.feed, np.empty(0, dtype=np.int64))
        self.steps, self.batch_size = training.steps, training.batch_size
        self.targets = len(self.target_pool.indices)
        self.y_s = source.feed.send(labels[source.indices])

    def source(self, network: Network) -> Tensor:
        return self.outputs(network, self.source_pool)

    def target(self, network: Network) -> Tensor:
        return self.outputs(network, self.target_pool)

    def outputs(self, network: Network, pool: Pool) -> Tensor:
        was_training = self.method.training
        self.method.eval()
        outputs, done = torch.empty(0, device=pool.feed.device), 0
        for batch in pool.feed.outputs(network, pool.indices):
            if not done:  # in one piece, since joining the batches would need the memory twice
                outputs = outputs.new_empty(len(pool.indices), *batch.shape[1:])
            outputs[done : done + len(batch)] = batch
            done += len(batch)
        self.method.train(was_training)
        return outputs
