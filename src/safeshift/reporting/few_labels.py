"""What a few target labels add to `safe`, when they are chosen and when they are random."""

import pandas as pd

from safeshift.files import read_json
from safeshift.reporting.figures import Plot, canvas, colour
from safeshift.reporting.results import Results
from safeshift.reporting.tables import Table

TITLE = "Accuracy against target labels"
NOTES = [
    "Closed-set accuracy in percent, on the images that were left unlabelled. Chosen images are "
    "those that `adapt` lists in to_label.csv. Up to half are doubtful, so the rest is easier.",
    "A mean covers only the tasks whose target is large enough; `tasks` counts them.",
    "The choice and the refit were designed on these tasks, so these are development figures.",
]


def means(results: Results) -> pd.DataFrame:
    runs = results.runs.query("row == 'safe'").dropna(subset="analysis")
    points = pd.concat(
        pd.DataFrame(read_json(r.analysis)).assign(set=r.set, task=r.task)
        for r in runs.itertuples()
    )
    points[["chosen", "random"]] *= 100
    figures = {
        "tasks": ("task", "nunique"),
        "chosen": ("chosen", "mean"),
        "random": ("random", "mean"),
    }
    return points.groupby(["set", "labels"], sort=False, as_index=False).agg(**figures)


def table(results: Results) -> Table:
    return Table(TITLE, means(results), NOTES)


def curves(results: Results) -> Plot:
    by_set = means(results).groupby("set", sort=False)
    figure = canvas(1.5 + 4 * len(by_set), 4)
    panels = figure.subplots(1, len(by_set), squeeze=False)[0]
    for axes, (name, points) in zip(panels, by_set, strict=True):
        for index, order in enumerate(["chosen", "random"]):
            axes.plot(points["labels"], points[order], "o-", color=colour(index), label=order)
        axes.set(
            title=str(name), xlabel="Labelled target images", ylabel="Accuracy on the rest (%)"
        )
    panels[0].legend(frameon=False)
    return Plot(TITLE, figure, NOTES)
