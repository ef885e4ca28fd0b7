"""The metrics and plots that DVC compares between commits."""

import json
from typing import Any

import pandas as pd

from safeshift.reporting.results import Results, pooled_bins
from safeshift.reporting.tables import as_csv

KEY = ["set", "metric", "problem", "row"]
TRACKED = {"auroc": ["auroc", "ece", "accuracy"], "accuracy": ["accuracy"]}  # by main metric


def metrics(results: Results) -> str:
    """Means over tasks, in percent, keyed so that DVC never subtracts unlike runs."""
    by_problem: dict[str, Any] = {}
    for (name, metric, problem, row), runs in results.runs.groupby(KEY, sort=False):
        tracked, key = TRACKED[metric], problem if name == "findings" else f"{name}_{problem}"
        values = runs.groupby("task")[tracked].mean().mean().round(2).dropna().to_dict()
        by_problem.setdefault(key, {})[row] = values
    return json.dumps({results.preset: by_problem}, indent=1) + "\n"


def learning_curves(results: Results) -> str:
    """Each method's classification loss on the source, averaged over its runs."""
    lines = []
    for row, runs in results.scored.query("metric == 'auroc'").groupby("row", sort=False):
        curves = pd.concat([pd.DataFrame(score["curve"]) for score in runs["score"]])
        if "classification" in curves:
            losses = curves.groupby("step")["classification"].mean()
            lines += [[results.preset, row, step, loss] for step, loss in losses.items()]
    return as_csv(pd.DataFrame(lines, columns=["preset", "method", "step", "loss"]), decimals=5)


def reliability(results: Results) -> str:
    """Each method's reliability bins, pooled over its runs."""
    columns = ["predicted", "share_positive", "images"]
    lines = [
        [results.preset, row, *values]
        for row, runs in results.scored.query("metric == 'auroc'").groupby("row", sort=False)
        for values in pooled_bins(runs).dropna()[columns].itertuples(index=False)
    ]
    return as_csv(pd.DataFrame(lines, columns=["preset", "method", *columns]), decimals=5)
