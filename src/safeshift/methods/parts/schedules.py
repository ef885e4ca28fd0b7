"""The schedules of Ganin and Lempitsky (2015), as functions of the progress r."""

import math


def lr_factor(progress: float) -> float:
    return (1 + 10 * progress) ** -0.75


def ramp(progress: float, steepness: float = 10) -> float:
    """Rises from 0 toward 1. It is the coefficient of the gradient reversal."""
    return 2 / (1 + math.exp(-steepness * progress)) - 1
