"""Types of settings, with the bounds that params.yaml is checked against."""

from collections.abc import Callable
from typing import Annotated, Any
from typing import Literal as Literal  # a method's options are checked in this namespace


class Bounds:
    """Limits that pydantic enforces, stated without importing it: training runs without it."""

    def __init__(self, **limits: float) -> None:
        self.limits = limits

    def __get_pydantic_core_schema__(self, source: type, handler: Callable[[type], Any]) -> Any:
        return {**handler(source), **self.limits}


Natural = Annotated[int, Bounds(ge=0)]
Count = Annotated[int, Bounds(ge=1)]
BatchSize = Annotated[int, Bounds(ge=2)]  # BatchNorm needs two rows
Positive = Annotated[float, Bounds(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Bounds(ge=0, allow_inf_nan=False)]
Probability = Annotated[float, Bounds(ge=0, le=1)]
Fraction = Annotated[float, Bounds(ge=0, lt=1)]
