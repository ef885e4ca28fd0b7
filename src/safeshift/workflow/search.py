"""The settings that `tuning` tries: a grid or a seeded random search, as many for each method."""

import math
import random
from collections.abc import Iterator
from itertools import product
from typing import Any

from safeshift.registry import traits
from safeshift.settings import SettingsError, require
from safeshift.workflow.benchmarks import Benchmark, Rows
from safeshift.workflow.params import Range

Point = dict[str, Any]
Axes = dict[str, list[Any] | Range]

MOST_SETTINGS = 1000  # for each method
DRAWS_PER_SETTING = 100  # after which a space counts as used up


def candidates(benchmark: Benchmark) -> Rows:
    """Each row is named by its entry, a space and its settings."""
    tuning, usual = benchmark.params.tuning, usual_settings(benchmark)
    for axis in tuning.grid:
        known = {key for settings in usual.values() for key in settings}
        require(axis, known, "tuning.grid", f"none of {', '.join(usual)} has the setting")
    if "snapshots" in tuning.grid:
        raise SettingsError("tuning.grid: snapshots change no result, so leave them out")
    points = {}
    for entry, settings in usual.items():
        axes = {key: values for key, values in tuning.grid.items() if key in settings}
        if tuning.budget:
            points[entry] = drawn(entry, axes, settings, tuning.budget, tuning.seed)
        else:
            points[entry] = grid(axes)
    if len(set(map(len, points.values()))) > 1:
        sizes = ", ".join(f"{entry} {len(found)}" for entry, found in points.items())
        raise SettingsError(f"tuning.grid: the methods' budgets differ: {sizes}. Set tuning.budget")
    return {
        # A validator's score comes from the last snapshot.
        f"{entry} {in_words(point)}": (entry, {"snapshots": usual[entry]["snapshots"] or 1} | point)
        for entry, found in points.items()
        for point in found
    }


def usual_settings(benchmark: Benchmark) -> dict[str, Point]:
    named, found = benchmark.params.tuning.row, {}
    for entry in benchmark.listed_rows if named == ["all"] else named:
        require(entry, benchmark.entries, "tuning.row", f"`{benchmark.section}` has no entry")
        config = benchmark.params.config(benchmark.section, entry)
        if traits(config.method).answers_from_loop:
            found[entry] = config.options | vars(config.training)
        elif named != ["all"]:
            raise SettingsError(f"tuning.row: {entry} has no checkpoint for a validator to score")
    return found


def grid(axes: Axes) -> list[Point]:
    lists = {key: values for key, values in axes.items() if isinstance(values, list)}
    if len(lists) < len(axes) or math.prod(map(len, lists.values())) > MOST_SETTINGS:
        raise SettingsError(
            f"tuning.grid: with a range, or over {MOST_SETTINGS:,} settings, set tuning.budget"
        )
    points = (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))
    return list({in_words(point): point for point in points}.values())


def drawn(entry: str, axes: Axes, usual: Point, budget: int, seed: int) -> list[Point]:
    """The usual settings, then distinct draws. A larger budget keeps a smaller one's."""
    if budget > MOST_SETTINGS:
        raise SettingsError(f"tuning.budget: the limit is {MOST_SETTINGS:,}")
    streams = {key: draws(values, f"{seed} {key}", usual[key]) for key, values in axes.items()}
    points: list[Point] = [{}]
    own = {key: usual[key] for key in axes}
    for _ in range(DRAWS_PER_SETTING * budget):
        if len(points) == budget:
            return points
        point = {key: next(stream) for key, stream in streams.items()}
        if point != own and point not in points:
            points.append(point)
    raise SettingsError(f"tuning.budget: the grid has only {len(points)} setting(s) for {entry}")


def draws(values: list[Any] | Range, seed: str, usual: Any) -> Iterator[Any]:
    """A stream for each setting, so that all methods meet the same values of it."""
    stream = random.Random(seed)
    while True:
        share = stream.random()  # the one method that repeats in every version of Python
        if isinstance(values, list):
            yield values[int(share * len(values))]
        else:
            low, high = values.low, values.high
            value = low * (high / low) ** share if values.log else low + share * (high - low)
            yield float(f"{value:.3g}") if isinstance(usual, float) else round(value)


def in_words(point: Point) -> str:
    return " ".join(f"{key}={value}" for key, value in point.items()) or "usual"
