"""What a method may ask about whole domains, between steps and after the last."""

import numpy as np
import torch
from torch import Tensor, nn

from safeshift.data.domain import Task
from safeshift.data.store import Indices
from safeshift.models.loader import Loader, Network
from safeshift.specs import Config


class Survey:
    """Outputs come in evaluation mode and without gradient. Target labels have no place here."""

    def __init__(self, method: nn.Module, task: Task, config: Config, device: torch.device) -> None:
        self.method, self.task, self.seed = method, task, config.seed
        self.steps, self.batch_size = config.training.steps, config.training.batch_size
        self.is_balanced = config.training.balanced
        target = task.source.subset(np.arange(0)) if task.target is None else task.target
        self.source_loader = Loader(task.source.rows, config.model, device)
        self.target_loader = Loader(target.rows, config.model, device)
        self.targets = len(target)
        self.y_s = self.source_loader.send(task.labels)

    def source(self, network: Network, indices: Indices | None = None) -> Tensor:
        return self.outputs(network, self.source_loader, indices)

    def target(self, network: Network) -> Tensor:
        return self.outputs(network, self.target_loader)

    def outputs(self, network: Network, loader: Loader, indices: Indices | None = None) -> Tensor:
        was_training = self.method.training
        self.method.eval()
        outputs = loader.outputs(network, indices)
        self.method.train(was_training)
        return outputs

    def period(self, step: int, periods: int) -> int:
        """Which of the run's equal periods a step lies in."""
        return step * periods // self.steps

    def begins_period(self, step: int, periods: int) -> bool:
        """The first period does not count: nothing has been learned yet."""
        return step > 0 and self.period(step, periods) > self.period(step - 1, periods)
