"""SGD with Nesterov momentum, or Adam, carrying out one phase of a method at a time."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from safeshift.methods.parts.base import Method, Phase, Terms
from safeshift.specs import TrainingSettings

Gradients = dict[nn.Parameter, Tensor]

ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}


class Optimiser:
    """Calls torch's functions: its classes import the compiler, which doubles a short run."""

    def __init__(self, method: Method, training: TrainingSettings) -> None:
        self.training = training
        self.groups = method.groups()
        self.parameters = [parameter for group in self.groups for parameter in group.parameters]
        self.uses_adam = method.uses_adam
        self.state = {"velocity": {p: torch.zeros_like(p) for p in self.parameters}}
        if self.uses_adam:
            self.state["second_moment"] = {p: torch.zeros_like(p) for p in self.parameters}
            self.state["updates"] = {p: p.new_zeros(()) for p in self.parameters}

    def update(self, phase: Phase, lr_factor: float) -> Terms:
        trained = self.parameters if phase.trains is None else list(phase.trains.parameters())
        terms, gradients = differentiate(phase, trained)
        if phase.sharpness:
            gradients = sharpness_aware(phase, gradients)
        self.descend(gradients, self.training.lr * lr_factor)
        return terms

    @torch.no_grad()
    def descend(self, gradients: Gradients, lr: float) -> None:
        for group in self.groups:
            if not (reached := [p for p in group.parameters if p in gradients]):
                continue
            v: list[Tensor] = list(reached)
            g = [laid_out_like(p, gradients[p]) for p in reached]
            state = {kind: [of[p] for p in reached] for kind, of in self.state.items()}
            shared: dict[str, Any] = {
                "lr": lr * (self.training.backbone_lr_factor if group.backbone_lr else 1),
                "weight_decay": self.training.weight_decay,
                "fused": True,
                "maximize": False,
            }
            if self.uses_adam:
                first, second = state["velocity"], state["second_moment"]
                adam(v, g, first, second, [], state["updates"], **ADAM, **shared)
            else:
                m = self.training.momentum if group.momentum else 0.0
                velocities: list[Tensor | None] = [*state["velocity"]] if m else []
                sgd(v, g, velocities, momentum=m, nesterov=m > 0, dampening=0, **shared)


def laid_out_like(parameter: Tensor, gradient: Tensor) -> Tensor:
    """The fused kernel walks raw memory, and autograd may return a gradient in another layout."""
    if gradient.stride() == parameter.stride():
        return gradient
    return torch.empty_like(parameter).copy_(gradient)


def differentiate(phase: Phase, parameters: Sequence[nn.Parameter]) -> tuple[Terms, Gradients]:
    terms = phase.loss()
    total = torch.stack(list(terms.values())).sum()
    gradients = torch.autograd.grad(total, parameters, allow_unused=True)
    reached = {p: g for p, g in zip(parameters, gradients, strict=True) if g is not None}
    return {name: term.detach() for name, term in terms.items()}, reached


def sharpness_aware(phase: Phase, gradients: Gradients) -> Gradients:
    """The gradient at v + radius * v^2 g / norm(|v| g): adaptive SAM (Kwon et al., 2021)."""
    v: list[Tensor] = list(gradients)
    with torch.no_grad():
        originals = [parameter.clone() for parameter in v]
        shifts = torch._foreach_mul(v, list(gradients.values()))
        norm = torch.nn.utils.get_total_norm(shifts)
        torch._foreach_mul_(shifts, v)
        torch._foreach_mul_(shifts, phase.sharpness / (norm + 1e-12))
        torch._foreach_add_(v, shifts)
    _, shifted = differentiate(phase, list(gradients))
    with torch.no_grad():
        torch._foreach_copy_(v, originals)
    return shifted
