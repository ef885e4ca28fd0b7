"""What a method may ask about whole domains, between steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from torch import Tensor

Network = Callable[[Tensor], Tensor]


class Survey(ABC):
    """Outputs come in evaluation mode and without gradient. Target labels have no place here."""

    steps: int
    batch_size: int
    targets: int  # how many images the target has
    y_s: Tensor

    @abstractmethod
    def source(self, network: Network) -> Tensor: ...

    @abstractmethod
    def target(self, network: Network) -> Tensor: ...

    def period(self, step: int, periods: int) -> int:
        """Which of the run's equal periods a step lies in."""
        return step * periods // self.steps

    def begins_period(self, step: int, periods: int) -> bool:
        """The first period does not count: nothing has been learned yet."""
        return step > 0 and self.period(step, periods) > self.period(step - 1, periods)
