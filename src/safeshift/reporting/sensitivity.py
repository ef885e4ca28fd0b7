"""How a method's score depends on any one of its settings."""

import math

import pandas as pd
from matplotlib.axes import Axes

from safeshift.reporting.figures import Plot, canvas, colour
from safeshift.reporting.results import Results
from safeshift.reporting.tables import Table, over_seeds

COLUMNS = 4
NOTE = "Means over the tasks. These scores use target labels; the workflow chooses nothing by them."


def by_seed(results: Results) -> pd.DataFrame:
    means = results.runs.groupby(["row", "seed"], sort=False, as_index=False)["main"].mean()
    parts = means["row"].str.extract(r"(?P<method>\w+) ?(?P<option>\w*)=?(?P<value>.*)")
    return means.join(parts)


def table(results: Results) -> Table:
    grouped = by_seed(results).groupby(["method", "option", "value"], sort=False)["main"]
    frame = grouped.agg(**{results.metric: "mean", "seed_sd": "std"}).reset_index()
    title = f"{results.printed(results.metric)} (%) as one setting varies"
    return Table(title, frame, [NOTE, *results.undefined()])


def passes(results: Results) -> Table:
    names = results.runs["row"].str.partition(" ")
    runs = results.runs.assign(row=names[0], passes=names[2])
    title = f"{results.printed(results.metric)} (%) with joint and separate BatchNorm passes"
    table = over_seeds(title, runs, "main", [NOTE], across="passes", average=False)
    frame = table.frame.assign(difference=table.frame["separate"] - table.frame["joint"])
    return Table(title, frame, [*table.notes, *results.undefined()])


def draw_sweep(
    axes: Axes, method: str, values: pd.Series, scores: pd.Series, baseline: float
) -> None:
    means = scores.groupby(values, sort=False).mean()
    axes.plot(means.index, means, "o-", color=colour(1), label=method)
    axes.plot(values, scores, ".", color=colour(1), alpha=0.4)
    axes.axhline(baseline, ls="--", color=colour(0), label="source_only")
    axes.legend(frameon=False)


def curves(results: Results) -> Plot:
    runs = by_seed(results)
    baseline = runs["main"][runs["row"] == "source_only"].mean()
    panels = runs[runs["option"] != ""].groupby(["method", "option"], sort=False)
    lines, columns = math.ceil(len(panels) / COLUMNS), min(len(panels), COLUMNS)
    figure = canvas(max(4 * columns, 8), 0.8 + 3.4 * lines)
    for index, ((method, option), swept) in enumerate(panels, start=1):
        axes = figure.add_subplot(lines, columns, index)
        draw_sweep(axes, method, swept["value"], swept["main"], baseline)
        axes.set(xlabel=option, ylabel=f"{results.printed(results.metric)} (%)")
    notes = [f"Dots are single seeds. {NOTE}", *results.undefined()]
    return Plot("Sensitivity to settings", figure, notes)
