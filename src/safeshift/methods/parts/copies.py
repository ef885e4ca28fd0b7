"""Finding copies: one picture saved twice, or frames of one video."""

import torch
from torch import Tensor

from safeshift.data.splits import components

COPY_DISTANCE = 0.125  # squared, as a share of that between two source images of one class
BLOCK = 4096  # rows whose pairs are all compared
PASSES = 4  # over a larger set, which each divides into blocks in its own way
SAMPLED_PAIRS = 4096


def copy_radius(x: Tensor, y: Tensor) -> Tensor:
    """The squared distance below which two rows are copies, from a labelled source."""
    shuffled = torch.randperm(len(y), generator=torch.Generator().manual_seed(0))[:SAMPLED_PAIRS]
    order = shuffled.to(y.device)[y[shuffled].argsort(stable=True)]
    first, second = order[:-1], order[1:]
    distances = (x[first] - x[second]).square().sum(1)[y[first] == y[second]]
    return COPY_DISTANCE * distances.median().nan_to_num()


def copies(x: Tensor, radius: Tensor) -> Tensor:
    """A number for each row, shared by those that a chain of copies connects."""
    random, everything = torch.Generator().manual_seed(0), torch.arange(len(x), device=x.device)
    pairs = [everything.expand(2, -1)]
    for _ in range(1 if len(x) <= BLOCK else PASSES):
        for rows in blocks(x, everything, random):
            block = x[rows] - x[rows].mean(0)
            # The second term allows for the rounding of a distance that is really 0.
            reach = radius + 1e-5 * block.square().sum(1).max()
            near = (torch.cdist(block, block).square_() <= reach).cpu()
            group = torch.from_numpy(components(near.nonzero().T.numpy(), len(rows)))
            first = torch.zeros_like(group).scatter_(0, group, torch.arange(len(rows)))
            pairs.append(torch.stack([rows, rows[first[group]]]))
    return torch.from_numpy(components(torch.cat(pairs, 1).cpu().numpy(), len(x))).to(x.device)


def blocks(x: Tensor, rows: Tensor, random: torch.Generator) -> list[Tensor]:
    """Halved along the line between two of the rows until they are small. Copies seldom part."""
    if len(rows) <= BLOCK:
        return [rows]
    a, b = x[rows[torch.randint(len(rows), (2,), generator=random)]]
    along = torch.cat([x[part] @ (a - b) for part in rows.split(BLOCK)])
    return [block for half in rows[along.argsort()].chunk(2) for block in blocks(x, half, random)]
