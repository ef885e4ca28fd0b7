"""Reliability diagrams: how often a finding is there, against the probability given to it."""

import math

import numpy as np

from safeshift.reporting.captions import finding_in_words
from safeshift.reporting.figures import Plot, canvas, colour
from safeshift.reporting.results import Results, pooled_bins

COLUMNS = 5


def diagrams(results: Results) -> Plot:
    lines = math.ceil(len(results.rows) / COLUMNS)
    figure = canvas(14, 0.8 + 3.2 * lines)
    for index, (row, runs) in enumerate(results.scored.groupby("row", sort=False)):
        bins = pooled_bins(runs)
        axes = figure.add_subplot(lines, COLUMNS, index + 1)
        centres = (np.arange(len(bins)) + 0.5) / len(bins)
        axes.plot([0, 1], [0, 1], ":", color="grey")
        axes.plot(bins["predicted"], bins["share_positive"], "o-", ms=4, color=colour(0))
        for centre, images in zip(centres, bins["images"] / len(runs), strict=True):
            axes.text(centre, 1.04, f"{images:.0f}", rotation=90, ha="center", fontsize=8)
        axes.set(
            xlim=(0, 1), ylim=(-0.03, 1.25), yticks=[0, 0.5, 1], xlabel="Predicted probability"
        )
        axes.set_title(f"{row}: ECE {runs['ece'].mean():.1f}%", fontsize=10)
        if index % COLUMNS == 0:
            axes.set_ylabel("Share of positives")
    task = results.listed("task")[0]
    notes = [
        "Ten bins of equal width, pooled over seeds. Above each is its number of images per seed.",
    ]
    return Plot(
        f"Reliability for {finding_in_words('atelectasis', results)}: {task}", figure, notes
    )
