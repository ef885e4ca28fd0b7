"""Figures 3 and 4 of the BiFine paper, and the class weights that methods learn."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from safeshift.data.object_sets import OBJECT_SETS
from safeshift.files import read_json
from safeshift.reporting.figures import Plot, canvas, colour
from safeshift.reporting.results import Results

PRIVATE = "#c4c4c4"
NAMED_CLASSES = 12
STYLES: dict[str, dict[str, Any]] = {"source": {"s": 12, "alpha": 0.4}, "target": {"marker": "+"}}


def where(runs: pd.DataFrame) -> str:
    return f"{OBJECT_SETS[runs['set'].iloc[0]].title}, {runs['task'].iloc[0]}"


def maps(results: Results) -> Plot:
    runs = results.runs
    names = OBJECT_SETS[runs["set"].iloc[0]].classes
    figure = canvas(12.5, 5.6)
    for axes, run in zip(figure.subplots(1, len(runs)), runs.itertuples(), strict=True):
        points = pd.DataFrame(read_json(run.analysis))
        shared = sorted(set(points["label"][points["domain"] == "target"]))
        colours = {label: colour(index) for index, label in enumerate(shared)}
        if len(shared) > 7:  # the eighth colour is a grey
            colours[shared[7]] = "black"
        for domain, style in STYLES.items():
            part = points[points["domain"] == domain]
            shades = [colours.get(label, PRIVATE) for label in part["label"]]
            axes.scatter(part["x"], part["y"], c=shades, linewidths=0.9, **style)
        axes.set(title=f"{run.row}: accuracy {run.accuracy:.1f}%", xticks=[], yticks=[])
    handles = [
        Line2D([], [], ls="", marker="o", color="black", alpha=0.4, label="source"),
        Line2D([], [], ls="", marker="+", color="black", label="target"),
        Patch(color=PRIVATE, label="only in the source"),
        *(Patch(color=colours[label], label=names[label]) for label in shared[:NAMED_CLASSES]),
    ]
    figure.legend(handles=handles, loc="outside right center", frameon=False)
    notes = [
        "The bottleneck's features of up to 1,000 images of each domain, for the first seed. "
        "Target labels only colour the points. Distances between clusters mean little in t-SNE."
    ]
    return Plot(f"t-SNE before and after adapting: {where(runs)}", figure, notes)


def convergence(results: Results) -> Plot:
    tasks = list(results.runs.groupby("task", sort=False))
    figure = canvas(12, 5)
    panels = figure.subplots(1, len(tasks), squeeze=False)[0]
    for axes, (_, runs) in zip(panels, tasks, strict=True):
        for index, (row, of_row) in enumerate(runs.groupby("row", sort=False)):
            snapshots = pd.DataFrame([s for score in of_row["score"] for s in score["snapshots"]])
            if not snapshots.empty:
                curve = 100 * snapshots.groupby("step")["accuracy"].mean()
                width = 3 if row == "bifine" else 1.2
                axes.plot(curve, ".-", color=colour(index), linewidth=width, label=row)
        axes.set(title=where(runs), xlabel="Step", ylabel="Accuracy on the target (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    notes = ["The predictions were stored during training and scored afterwards."]
    return Plot("Accuracy during training", figure, notes)


def weights(results: Results) -> Plot:
    runs = results.runs
    by_row = {}
    for row, scores in runs.groupby("row", sort=False)["score"]:
        last = [score["snapshots"][-1]["class_weights"] for score in scores if score["snapshots"]]
        if last and last[0]:
            by_row[row] = np.mean(last, axis=0)
    is_shared = np.array([value is not None for value in runs["score"].iloc[0]["class_accuracy"]])
    order = np.argsort(~is_shared, kind="stable")
    figure = canvas(11, 2.6 + 1.1 * len(by_row))
    panels = figure.subplots(max(len(by_row), 1), sharex=True, squeeze=False)[:, 0]
    for axes, (row, values) in zip(panels, by_row.items(), strict=False):
        shades = [colour(0) if shared else PRIVATE for shared in is_shared[order]]
        axes.bar(range(len(order)), values[order], color=shades)
        axes.axhline(1, color="black", linewidth=0.6, linestyle=":")
        axes.set_ylabel(row)
    names = np.array(OBJECT_SETS[runs["set"].iloc[0]].classes)[order]
    panels[-1].set_xticks(range(len(order)), names, rotation=90, fontsize=8)
    legend = [Patch(color=colour(0), label="shared"), Patch(color=PRIVATE, label="private")]
    figure.legend(handles=legend, loc="outside right center", frameon=False)
    notes = [
        "The mean weight of each source class at the last step, scaled to mean 1. A shared class "
        "is in the target too, and should be high. Methods that weight no source image are absent."
    ]
    return Plot(f"Learned class weights: {where(runs)}", figure, notes)
