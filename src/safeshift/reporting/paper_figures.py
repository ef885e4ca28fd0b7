"""Figures 1, 2, 3 and 5 of the DCA paper. Figure 4 is a diagram."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from safeshift.files import read_json
from safeshift.methods.parts.curriculum import beta_parameters, target_share
from safeshift.reporting.captions import finding_in_words
from safeshift.reporting.contrasts import INTERVAL_NOTE, Contrasts
from safeshift.reporting.figures import Plot, canvas, colour
from safeshift.reporting.results import Results
from safeshift.reporting.sensitivity import draw_sweep


def gains(results: Results) -> Plot:
    contrasts = Contrasts(results)
    findings = results.listed("problem")
    rows = [row for row in results.rows if row != "source_only"]
    figure = canvas(12, 5)
    axes = figure.subplots()
    for index, row in enumerate(rows):
        estimates = [contrasts.gain(row, "source_only", contrasts.of_finding(f)) for f in findings]
        width = 0.84 / len(rows)
        x = np.arange(len(findings)) + (index - (len(rows) - 1) / 2) * width
        axes.bar(x, [e.value for e in estimates], width, color=colour(index), label=row)
        axes.vlines(x, *np.array([e.interval for e in estimates]).T, color="black", linewidth=0.7)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(range(len(findings)), findings)
    axes.set_ylabel("Relative gain in AUROC (%)")
    figure.legend(loc="outside right center", frameon=False)
    notes = ["A bar below 0 is negative transfer.", INTERVAL_NOTE, *results.undefined()]
    return Plot("Gain over Source-only, by finding", figure, notes)


def curriculum(results: Results) -> Plot:
    from scipy.stats import beta
    from sklearn.datasets import load_sample_images

    options = results.manifest.configs["dca"].options

    def parameters(progress: float) -> tuple[float, float]:
        t = target_share(progress, options["schedule"], options["eta"])
        return beta_parameters(t, options["concentration"])

    figure = canvas(11, 6.5)
    grid = figure.add_gridspec(3, 1, height_ratios=[1.3, 1, 1.2])
    top, middle, bottom = (figure.add_subfigure(grid[index]) for index in range(3))
    axes = top.subplots()
    progress = np.linspace(0, 1, 200)
    axes.plot(progress, [parameters(p) for p in progress], label=[r"$\alpha_p$", r"$\beta_p$"])
    axes.set_xlabel("Training progress p")
    axes.legend(frameon=False, loc="center right")
    source, target = (photograph[:, 100:527] for photograph in load_sample_images().images)
    moments = (0.02, 0.11, 0.25, 0.9)
    for p, density, picture in zip(
        moments, middle.subplots(1, 4), bottom.subplots(1, 4), strict=True
    ):
        a, b = parameters(p)
        axes.axvline(p, color="grey", linestyle=":")
        edges = np.linspace(0, 1, 21)
        density.stairs(np.diff(beta.cdf(edges, a, b)), edges, fill=True, color=colour(2))
        density.set(title=f"p = {p}", xlabel="Target share m", ylabel="Probability", ylim=(0, 1))
        mean = a / (a + b)
        picture.imshow((mean * target + (1 - mean) * source).astype(np.uint8))
        picture.set_title(f"Mix at the mean, m = {mean:.2f}", fontsize=10)
        picture.set_axis_off()
    notes = [
        f"m is drawn from Beta(alpha, beta), under the {options['schedule']} schedule.",
        "No patient's image is shown. scikit-learn's sample photographs, by Flickr users "
        "danielbuechele and vultilion (CC BY 2.0), stand for the source and the target.",
    ]
    return Plot("DCA's curriculum, from source to target", figure, notes)


def spectra(results: Results) -> Plot:
    figure = canvas(11, 4.5)
    panels = {
        "(a) Positive and negative source images": ("positive", "negative"),
        "(b) Source and target images": ("source", "target"),
    }
    for axes, (title, groups) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for index, (row, runs) in enumerate(results.scored.groupby("row", sort=False)):
            stored = [read_json(path) for path in runs["analysis"]]
            for group, style in zip(groups, ("o-", "s--"), strict=True):
                values = np.mean([spectrum[group] for spectrum in stored], axis=0)
                ranks = np.arange(1, len(values) + 1)
                axes.plot(ranks, values, style, ms=3, color=colour(index), label=f"{row}, {group}")
            axes.legend(frameon=False)
        axes.set(title=title, xlabel="Rank", ylabel="Singular value / sqrt(images)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    task = results.listed("task")[0]
    notes = [
        "The bottleneck's features of up to 512 images in each group. Dividing by the root of that "
        "number keeps a large group from having larger values by its size alone.",
    ]
    finding = finding_in_words("consolidation", results)
    return Plot(f"Singular values of the features for {finding}: {task}", figure, notes)


def sensitivity(results: Results) -> Plot:
    figure = canvas(11, 4.5)
    left, right = figure.subplots(1, 2)
    sweep(left, results, "consolidation", "lambda")
    sweep(right, results, "atelectasis", "schedule")
    notes = [
        "Dots are single seeds. These scores use target labels; no setting is chosen from them.",
        *results.undefined(),
    ]
    left.set_xlabel(r"(a) Weight $\lambda$ of spectral debiasing")
    right.set_xlabel(r"(b) Schedule t(p); eta is the Charbonnier exponent")
    return Plot("DCA's sensitivity to its settings", figure, notes)


def sweep(axes: Axes, results: Results, finding: str, setting: str) -> None:
    runs = results.runs[results.runs["problem"] == finding]
    baseline = runs["row"] == "source_only"
    values = runs["row"][~baseline].str.removeprefix(f"{setting}=")
    draw_sweep(axes, "dca", values, runs["auroc"][~baseline], runs["auroc"][baseline].mean())
    task = runs["task"].iloc[0]
    axes.set(title=f"{finding_in_words(finding, results)}: {task}", ylabel="AUROC (%)")
