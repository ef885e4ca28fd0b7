"""A network as data: the list of torch operators that it applies, and their constants.

A saved model answers from this, so no later change to its method can change an answer.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

ROWS = 256  # in every pass, since an operator's arguments may hold that number
INPUT = "features"


@dataclass(frozen=True)
class Operation:
    operator: str  # of torch.ops.aten, with its overload
    args: list[Any]
    kwargs: dict[str, Any]
    outputs: list[str]

    def __post_init__(self) -> None:
        operator(self.operator)


@dataclass(frozen=True)
class Graph:
    rows: int
    operations: list[Operation] = field(default_factory=list)

    def run(self, constants: dict[str, Tensor], x: Tensor) -> Tensor:
        if len(x) > self.rows:
            return torch.cat([self.run(constants, part) for part in x.split(self.rows)])
        if len(x) < self.rows:
            return self.apply(constants, x[torch.arange(self.rows, device=x.device) % len(x)])[
                : len(x)
            ]
        return self.apply(constants, x)

    def for_one_row(self, constants: dict[str, Tensor], x: Tensor) -> "Graph":
        """Without the padding, if it still gives that row the same answer."""
        with suppress(RuntimeError, IndexError, AssertionError):
            torch.testing.assert_close(
                self.apply(constants, x), self.run(constants, x), rtol=1e-4, atol=1e-4
            )
            return replace(self, rows=1)
        return self

    def apply(self, constants: dict[str, Tensor], x: Tensor) -> Tensor:
        """To `rows` rows, or to any number if no operator's arguments hold that one."""
        values = constants | {INPUT: x}
        for step in self.operations:
            kwargs = {name: decoded(argument, values) for name, argument in step.kwargs.items()}
            results = operator(step.operator)(*decoded(step.args, values), **kwargs)
            values.update(zip(step.outputs, tree_leaves(results), strict=True))
        return results


def decoded(argument: Any, values: dict[str, Tensor]) -> Any:
    match argument:
        case {"tensor": name}:
            return values[name]
        case {"float": number}:
            return float(number)
        case {"torch": name}:
            return values[INPUT].device if name == "device" else vars(torch)[name]
        case list():
            return [decoded(item, values) for item in argument]
    return argument


@cache
def operator(name: str) -> Callable[..., Any]:
    """Only public ones that touch no file, because a model may come from a stranger."""
    packet, _, overload = name.partition(".")
    found = getattr(getattr(torch.ops.aten, packet), overload)
    if name.startswith("_") or any(given.name == "filename" for given in found._schema.arguments):
        raise ValueError(f"the operator {name} is not allowed")
    return found


class Recorder(TorchDispatchMode):
    """Notes each operator that the input reaches. Whatever else is computed becomes a constant."""

    def __init__(self, x: Tensor) -> None:
        super().__init__()
        self.graph, self.names = Graph(len(x)), {x: INPUT}
        self.constants: dict[str, Tensor] = {}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
        if not any(tensor in self.names for tensor in tensors):
            return op(*args, **kwargs)
        given, named = tree_map(self.encoded, (list(args), kwargs))
        results = op(*args, **kwargs)
        if not all(isinstance(result, Tensor) for result in tree_leaves(results)):
            raise ValueError(f"{op.__name__} makes Python depend on an image's values")
        count = len(self.graph.operations)
        outputs = {result: f"{count}.{at}" for at, result in enumerate(tree_leaves(results))}
        self.names |= outputs
        self.graph.operations.append(Operation(op.__name__, given, named, list(outputs.values())))
        return results

    def encoded(self, argument: Any) -> Any:
        match argument:
            case Tensor() if argument in self.names:
                return {"tensor": self.names[argument]}
            case Tensor():
                self.constants[name := f"constant{len(self.constants)}"] = argument.clone()
                return {"tensor": name}
            case torch.device():
                return {"torch": "device"}
            case torch.dtype() | torch.layout() | torch.memory_format():
                return {"torch": str(argument).removeprefix("torch.")}
            case float() if not math.isfinite(argument):
                return {"float": str(argument)}
        return argument


@torch.inference_mode()  # which also keeps composite operators, such as linear, whole
def record(
    network: Callable[[Tensor], Tensor], width: int, device: torch.device
) -> tuple[Graph, dict[str, Tensor]]:
    x = torch.ones(ROWS, width, device=device)
    with Recorder(x) as recorder:
        if network(x).clone() not in recorder.names:
            raise ValueError("its answer leaves torch on the way")
    return recorder.graph, recorder.constants
