"""Which stored values are black and white, in a picture with more than 8 bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

DEPTHS = (8, 10, 12, 14, 15, 16)  # bits that scanners store in 16
SAMPLED = 250_000  # values that stand for a large picture
HOT_SHARE = 0.001  # of the pixels, at either end, that may be faulty
MARKER_SHARE = 0.05  # of the pixels, that burnt-in text may cover
OVERSHOOT = 0.25  # of the range, by which resampling may leave it
NEARLY_BLACK = 1 / 8  # of a range
NEARLY_FLAT = 1 / 32


def brightness(
    values: NDArray[Any], stated: float | None = None, picture: NDArray[Any] | None = None
) -> NDArray[np.float32]:
    """From 0 to 1, with NaN as black.

    `stated` is the top of the depth that the file gives; `picture` the values that are not padding.
    """
    black, white = span_of(values if picture is None else picture, stated)
    scaled = (values.astype(np.float32) - np.float32(black)) / np.float32((white - black) or 1)
    return np.nan_to_num(scaled.clip(0, 1), copy=False)


def to_bytes(brightness: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.rint(255 * brightness).astype(np.uint8)


def span_of(values: NDArray[Any], stated: float | None) -> tuple[float, float]:
    """A conventional range where one fits, so that a dim picture stays dimmer than a bright one."""
    sample = without_marks(values)
    low, high = np.quantile(sample, [HOT_SHARE, 1 - HOT_SHARE], method="nearest").tolist()
    reach = OVERSHOOT * (high - low)
    sample = sample[(low - reach <= sample) & (sample <= high + reach)]
    extremes = float(sample.min()), float(sample.max())
    if low < -OVERSHOOT * high:
        return extremes
    if stated and is_credible(stated, high):
        return 0, stated
    white = conventional_white(sample, high, is_float=values.dtype.kind == "f")
    return extremes if 0 < high - low < NEARLY_FLAT * white else (0, white)


def is_credible(stated: float, high: float) -> bool:
    """Scanners often state more bits than they use."""
    return high <= stated and (stated <= 255 or high > NEARLY_BLACK * stated)


def table_white(highest: int, stated: int) -> float:
    """For a lookup table, whose entries include no fault and no marker."""
    return stated if is_credible(stated, highest) else depth_above(highest)


def depth_above(high: float) -> float:
    return next((2**bits - 1 for bits in DEPTHS if high < 2**bits), high)


def without_marks(values: NDArray[Any]) -> NDArray[np.float64]:
    """A sample of the finite values, without padding below 0 or a marker of one brightness."""
    sample = values.ravel()[:: values.size // SAMPLED | 1].astype(np.float64)
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        raise ValueError("none of its pixel values is a finite number")
    if (unpadded := sample[sample > sample.min()]).size and sample.min() < 0 < np.ptp(unpadded):
        sample = unpadded
    rest = sample[sample < sample.max()]
    # On a flat ground the brightest thing is the subject.
    if rest.size >= (1 - MARKER_SHARE) * sample.size and np.ptp(rest) > abs(rest.max()) / 2:
        return rest
    return sample


def conventional_white(sample: NDArray[np.float64], high: float, is_float: bool) -> float:
    # An 8-bit picture that was widened says so in every value, however dark it is.
    if high > 255 and not np.remainder(sample, 257).any():
        return 255 * 257
    if is_float and high <= 1 + OVERSHOOT:
        return 1
    if is_float and high <= NEARLY_BLACK * 255:
        return high
    white = depth_above(high / (1 + OVERSHOOT * is_float))
    return white if white < 2**16 else high
