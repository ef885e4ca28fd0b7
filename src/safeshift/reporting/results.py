"""The scores that a report's manifest names, as tables."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from safeshift.data.findings import FINDINGS
from safeshift.data.object_sets import OBJECT_DOMAINS
from safeshift.evaluation.metrics import BINS
from safeshift.files import read_json

CELL = ["row", "problem", "source", "target", "seed", "score", "analysis"]
METRICS = (
    "auroc",
    "ece",
    "calibrated_ece",
    "accuracy",
    "average_precision",
    "sensitivity",
    "specificity",
    "source_auroc",
)


class Results:
    def __init__(self, manifest: dict[str, Any]) -> None:
        self.manifest = manifest
        self.preset: str = manifest["preset"]
        self.rows: list[str] = list(manifest["recipes"])

    def cells(self, of_objects: bool, metrics: Iterable[str]) -> pd.DataFrame:
        """One line for each row, problem, task and seed. Metrics are in percent, or NaN."""
        cells = [c for c in self.manifest["cells"] if (c["source"] in OBJECT_DOMAINS) == of_objects]
        runs = pd.DataFrame(cells, columns=CELL)
        # A source without both classes has no run.
        runs["score"] = [cell["score"] and read_json(Path(cell["score"])) for cell in cells]
        for metric in metrics:
            values = [score and score[metric] for score in runs["score"]]
            runs[metric] = 100 * pd.Series(values, dtype=float)
        return runs

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs for findings."""
        runs = self.cells(False, METRICS).rename(columns={"problem": "finding"})
        return runs.assign(task=runs["source"] + "->" + runs["target"])

    @cached_property
    def objects(self) -> pd.DataFrame:
        """The runs between object domains."""
        runs = self.cells(True, ["accuracy", "ece"])
        sides = [[OBJECT_DOMAINS[name] for name in runs[side]] for side in ("source", "target")]
        return runs.assign(
            set=[object_set.name for object_set, _ in sides[0]],
            task=[f"{source}->{target}" for (_, source), (_, target) in zip(*sides, strict=True)],
            images=[score["images"] for score in runs["score"]],
        )

    @cached_property
    def scored(self) -> pd.DataFrame:
        return self.runs[self.runs["score"].notna()]

    @cached_property
    def means(self) -> pd.DataFrame:
        """The mean over seeds, indexed by row, finding and task."""
        return self.runs.groupby(["row", "finding", "task"], sort=False)[list(METRICS)].mean()

    @cached_property
    def label_counts(self) -> dict[str, Any]:
        return {name: read_json(Path(path)) for name, path in self.manifest["label_counts"].items()}

    @cached_property
    def incidence(self) -> pd.DataFrame:
        """In percent, with a column for each hospital. NaN where no image has a label."""
        frame = pd.DataFrame(index=pd.Index(FINDINGS, name="finding"))
        for name, summary in self.label_counts.items():
            counts = pd.DataFrame(summary["label_counts"]).T
            frame[name] = 100 * counts["positive"] / counts["labelled"]
        return frame

    def listed(self, column: str) -> list[Any]:
        return list(dict.fromkeys(self.runs[column]))

    def undefined(self) -> list[str]:
        """A sentence for each task that has no AUROC, and so is in no mean."""
        sentences = []
        for run in self.runs[self.runs["auroc"].isna()].itertuples():
            domain = run.target if run.score else run.source
            counts = self.manifest["pins"][domain]["findings"][run.finding]
            if run.score:
                counts = {"positive": run.score["positives"], "labelled": run.score["images"]}
            sentences.append(
                f"AUROC is undefined for {run.finding} on {run.task}, and means omit it: {domain} "
                f"has {counts['positive']} positives among {counts['labelled']} labelled images."
            )
        return list(dict.fromkeys(sentences))


def pooled_bins(runs: pd.DataFrame, count: int = BINS) -> pd.DataFrame:
    """The runs' reliability bins added up, with neighbours merged until `count` remain."""
    bins = pd.concat([pd.DataFrame(score["reliability"]) for score in runs["score"]])
    bins = bins.groupby(bins.index * count // BINS).sum()
    return bins.assign(
        predicted=bins["expected"] / bins["images"],
        share_positive=bins["observed"] / bins["images"],
        error=(bins["observed"] - bins["expected"]).abs() / bins["images"],
    )
