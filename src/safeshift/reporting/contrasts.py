"""Comparing a method with a baseline, with intervals from the paired bootstrap replicates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from safeshift.evaluation.bootstrap import interval
from safeshift.reporting.results import Results

HELPS, UNCLEAR, HARMS = VERDICTS = "helps", "no_clear_difference", "harms"
Key = tuple[str, str]  # a finding or a protocol, and a task

INTERVAL_NOTE = (
    "Intervals are 95% percentile intervals from a bootstrap over the target's patients, or else "
    "its images, paired between methods, of the mean over seeds. They do not cover the choice of "
    "seeds, and are not corrected for the number of comparisons."
)


@dataclass(frozen=True)
class Estimate:
    """A value on the whole target, followed by its value in each resample."""

    values: NDArray[np.float64]

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def interval(self) -> tuple[float, float]:
        return interval(self.values[1:])

    @property
    def verdict(self) -> str:
        low, high = self.interval
        return HELPS if low > 0 else HARMS if high < 0 else UNCLEAR

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.interval[0], f"{name}_high": self.interval[1]}


class Contrasts:
    def __init__(self, results: Results) -> None:
        self.scores: dict[tuple[str, str, str], NDArray[np.float64]] = {}
        defined = results.runs.dropna(subset="main")
        for key, runs in defined.groupby(["row", "problem", "task"], sort=False):
            values = [[found[results.metric], *found["replicates"]] for found in runs["score"]]
            self.scores[key] = 100 * np.array(values, dtype=float).mean(0)
        self.keys: list[Key] = list(dict.fromkeys(key[1:] for key in self.scores))
        self.baselines = [row for row in results.rows if row.startswith("source_only")]

    def score(self, row: str, key: Key) -> Estimate:
        return Estimate(self.scores[row, *key])

    def difference(self, row: str, baseline: str, key: Key) -> Estimate:
        """In points."""
        return Estimate(self.scores[row, *key] - self.scores[baseline, *key])

    def gain(self, row: str, baseline: str, keys: Sequence[Key]) -> Estimate:
        """The paper's measure: the mean over tasks of 100 * (AUROC / the baseline's - 1)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = [self.scores[row, *key] / self.scores[baseline, *key] for key in keys]
        return Estimate(100 * (np.mean(ratios, axis=0) - 1) if ratios else np.array([np.nan]))

    def of_finding(self, finding: str) -> list[Key]:
        return [key for key in self.keys if key[0] == finding]
