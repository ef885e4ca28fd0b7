"""DCA's curriculum: how much of a mixed image is target. The method and Figure 2 share it."""

from safeshift.methods.parts.schedules import ramp


def target_share(progress: float, schedule: str, eta: float) -> float:
    """t(p), the mean of the mixing weight."""
    if schedule == "charbonnier":  # Eq. 12
        return (progress**2 + 0.001**2) ** eta
    # Eq. 11 as printed ends at 0.46, although the text has t run from 0 to 1.
    return ramp(progress, steepness=1 if schedule == "printed" else 10)


def beta_parameters(t: float, concentration: float) -> tuple[float, float]:
    """Eq. 5, with t clamped so that both stay positive."""
    t = min(max(t, 0.01), 0.99)
    return concentration * t, concentration * (1 - t)
