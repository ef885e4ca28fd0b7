"""Comparing a method with a baseline, with intervals from the paired bootstrap replicates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from safeshift.evaluation.bootstrap import interval
from safeshift.reporting.results import Results

HELPS, UNCLEAR, HARMS = VERDICTS = "helps", "no_clear_difference", "harms"
Key = tuple[str, str]  # a finding and a task

INTERVAL_NOTE = (
    "Intervals are 95% percentile intervals from a bootstrap over the target's patients, paired "
    "between methods, of the mean over seeds. They do not cover the choice of seeds, and are not "
    "corrected for the number of comparisons."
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
        self.aurocs: dict[tuple[str, str, str], NDArray[np.float64]] = {}
        defined = results.runs.dropna(subset="auroc")
        for key, runs in defined.groupby(["row", "problem", "task"], sort=False):
            values = [[score["auroc"], *score["replicates"]] for score in runs["score"]]
            self.aurocs[key] = 100 * np.array(values, dtype=float).mean(0)
        self.keys: list[Key] = list(dict.fromkeys(key[1:] for key in self.aurocs))
        self.baselines = [row for row in results.rows if row.startswith("source_only")]

    def auroc(self, row: str, key: Key) -> Estimate:
        return Estimate(self.aurocs[row, *key])

    def difference(self, row: str, baseline: str, key: Key) -> Estimate:
        """In AUROC points."""
        return Estimate(self.aurocs[row, *key] - self.aurocs[baseline, *key])

    def gain(self, row: str, baseline: str, keys: Sequence[Key]) -> Estimate:
        """The paper's measure: the mean over tasks of 100 * (AUROC / the baseline's - 1)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = [self.aurocs[row, *key] / self.aurocs[baseline, *key] for key in keys]
        return Estimate(100 * (np.mean(ratios, axis=0) - 1) if ratios else np.array([np.nan]))

    def of_finding(self, finding: str) -> list[Key]:
        return [key for key in self.keys if key[0] == finding]

    def gains_by_finding(self, rows: list[str], baseline: str, findings: list[str]) -> pd.Series:
        return pd.Series(
            {
                (row, finding): self.gain(row, baseline, self.of_finding(finding)).value
                for row in rows
                for finding in findings
            }
        )
