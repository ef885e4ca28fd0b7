"""AR's weights: a Wasserstein critic scores the source, and a cone program weights it."""

import torch
from torch import Tensor

from safeshift.models.layers import dropout_discriminator

CRITIC_LR = 1e-3
FINAL_PENALTY = 100
BAND, RHO_FACTOR, MOST_REPEATS = 5, 1.2, 20


def critic_scores(
    f_s: Tensor, f_t: Tensor, width: int, steps: int, b: int
) -> tuple[Tensor, Tensor]:
    """C on both domains, from a fresh critic that scores the source high."""
    critic = dropout_discriminator(f_s.shape[1], width).to(f_s.device)
    optimiser = torch.optim.Adam(critic.parameters(), CRITIC_LR, fused=True)
    for step in range(steps):
        s, t = (f[torch.randint(len(f), (b,), device=f.device)] for f in (f_s, f_t))
        rows = torch.cat([s, t, torch.lerp(s, t, torch.rand_like(s[:, :1]))]).requires_grad_()
        c = critic(rows)
        (slope,) = torch.autograd.grad(c.sum(), rows, create_graph=True)
        # Down each column, as in the authors' code: the band depends on the critic's scale.
        penalty = (slope.norm(dim=0) - 1).square().mean()
        c_s, c_t, _ = c.chunk(3)
        optimiser.zero_grad()
        (c_t.mean() - c_s.mean() + FINAL_PENALTY * step / steps * penalty).backward()
        optimiser.step()
    with torch.no_grad():
        return critic.eval()(f_s), critic(f_t)


def onto_simplex(v: Tensor) -> Tensor:
    """max(0, v + a), with the a that makes the sum n."""
    descending = v.sort(descending=True).values
    a = ((len(v) - descending.cumsum(0)) / torch.arange(1, len(v) + 1)).min()
    return (v + a).relu()


def lowest_scoring_weights(c_s: Tensor, rho: float) -> Tensor:
    """Minimise w . C subject to w >= 0, sum w = n and sum (w - 1)^2 <= rho n."""
    c = c_s.cpu().double()
    c = (c - c.min()) / (c.max() - c.min()).clamp_min(1e-12)
    low, high = 1e-6, 1e9  # the solution is max(0, a - s C), and its radius grows with s
    for _ in range(40):
        s = (low * high) ** 0.5
        is_inside = (onto_simplex(-s * c) - 1).square().mean() <= rho
        low, high = (s, high) if is_inside else (low, s)
    return onto_simplex(-low * c).float().to(c_s.device)


def weights_within_band(c_s: Tensor, c_t: Tensor, rho: float) -> tuple[Tensor, float]:
    """The weights, and the rho that brings the weighted source's score near the target's."""
    for _ in range(MOST_REPEATS):
        w = lowest_scoring_weights(c_s, rho)
        gap = (w * c_s).mean() - c_t.mean()
        if gap.abs() <= BAND:
            break
        rho = rho * RHO_FACTOR if gap > 0 else rho / RHO_FACTOR
    return w, rho
