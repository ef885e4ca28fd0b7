"""The scores that a report's manifest names, as tables."""

from dataclasses import fields
from functools import cached_property
from typing import Any

import pandas as pd

from safeshift.data.findings import FINDINGS
from safeshift.evaluation.metrics import BINS
from safeshift.files import read_json
from safeshift.reporting.manifest import Manifest, Result
from safeshift.reporting.names import printed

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
    def __init__(self, manifest: Manifest) -> None:
        self.manifest, self.preset, self.rows = manifest, manifest.preset, list(manifest.configs)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """One line for each row, problem, task and seed. Metrics are in percent, or NaN.

        `main` is AUROC for a finding, and accuracy for classes.
        """
        runs = pd.DataFrame(
            map(vars, self.manifest.results), columns=[f.name for f in fields(Result)]
        )
        runs["score"] = [
            result.score and read_json(result.score) for result in self.manifest.results
        ]
        for name in (*METRICS, "images"):
            values = pd.Series([score and score.get(name) for score in runs["score"]], dtype=float)
            runs[name] = 100 * values if name in METRICS else values
        main = runs["auroc"].where(runs["metric"] == "auroc", runs["accuracy"])
        return runs.assign(task=runs["source"] + "->" + runs["target"], main=main)

    @cached_property
    def scored(self) -> pd.DataFrame:
        return self.runs[self.runs["score"].notna()]

    @cached_property
    def means(self) -> pd.DataFrame:
        """The mean over seeds, indexed by row, problem and task."""
        return self.runs.groupby(["row", "problem", "task"], sort=False)[list(METRICS)].mean()

    @cached_property
    def label_counts(self) -> dict[str, Any]:
        return {name: read_json(path) for name, path in self.manifest.label_counts.items()}

    @cached_property
    def incidence(self) -> pd.DataFrame:
        """In percent, with a column for each hospital. NaN where no image has a label."""
        frame = pd.DataFrame(index=pd.Index(FINDINGS, name="finding"))
        for name, summary in self.label_counts.items():
            counts = pd.DataFrame(summary["label_counts"]).T
            frame[name] = 100 * counts["positive"] / counts["labelled"]
        return frame

    @property
    def metric(self) -> str:
        """The main one, of a report on one study."""
        return self.manifest.results[0].metric

    def printed(self, name: str) -> str:
        return printed(name, self.manifest.printed_names)

    def listed(self, column: str) -> list[Any]:
        return list(dict.fromkeys(self.runs[column]))

    def undefined(self) -> list[str]:
        """A sentence for each task that has no AUROC, and so is in no mean."""
        sentences, splits = [], {n: d.splits for n, d in self.manifest.fingerprints.items()}
        unlabelled: dict[str, dict[str, None]] = {}
        for run in self.runs.query("metric == 'auroc' and auroc.isna()").itertuples():
            sides = run.source, run.target
            if blank := [side for side in sides if not any(splits[side][run.problem].counts)]:
                unlabelled.setdefault(blank[0], {})[run.problem] = None
                continue
            domain = run.target if run.score else run.source
            negative, positive = splits[domain][run.problem].counts
            if run.score:
                negative, positive = (
                    run.score["images"] - run.score["positives"],
                    run.score["positives"],
                )
            sentences.append(
                f"AUROC is undefined for {run.problem} on {run.task}, and means omit it: {domain} "
                f"has {positive} positives among {positive + negative} labelled images."
            )
        return list(dict.fromkeys(sentences)) + [
            f"{domain} has no labels for {', '.join(findings)}, so those tasks are left out."
            for domain, findings in unlabelled.items()
        ]


def pooled_bins(runs: pd.DataFrame, count: int = BINS) -> pd.DataFrame:
    """The runs' reliability bins added up, with neighbours merged until `count` remain."""
    bins = pd.concat([pd.DataFrame(score["reliability"]) for score in runs["score"]])
    bins = bins.groupby(bins.index * count // BINS).sum()
    return bins.assign(
        predicted=bins["expected"] / bins["images"],
        share_positive=bins["observed"] / bins["images"],
        error=(bins["observed"] - bins["expected"]).abs() / bins["images"],
    )
