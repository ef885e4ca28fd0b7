"""Average ranks over tasks, and which of them differ (Demsar, JMLR 2006)."""

import pandas as pd

from safeshift.reporting.figures import Plot, canvas, label
from safeshift.reporting.results import Results
from safeshift.reporting.tables import Table

LEVEL = 0.05
RANK_NOTE = "On each task, methods are ranked by their mean over seeds. 1 is best, and ties share."


def scores_by_task(results: Results) -> pd.DataFrame:
    """A column for each method, of the tasks that are defined."""
    means = results.runs.groupby(["set", "problem", "task", "row"])["main"].mean()
    return means.round(6).unstack()[results.rows].dropna()


def average_ranks(scores: pd.DataFrame) -> pd.Series:
    return scores.rank(axis=1, ascending=False).mean().sort_values(kind="stable")


def table(results: Results) -> Table:
    scores = scores_by_task(results)
    frame = pd.DataFrame({"rank": average_ranks(scores)}).assign(**{results.metric: scores.mean()})
    title = (
        f"Average rank and {results.metric.replace('auroc', 'AUROC')} (%) over {len(scores)} tasks"
    )
    return Table(title, frame.rename_axis("method").reset_index(), [RANK_NOTE])


def diagram(results: Results) -> Plot:
    from scikit_posthocs import critical_difference_diagram, posthoc_nemenyi_friedman

    scores = scores_by_task(results).rename(columns=lambda row: label(results.printed(row)))
    figure = canvas(10, 2.2 + 0.17 * len(scores.columns))
    axes = figure.subplots()
    if len(scores.columns) > 1 and len(scores):
        p = posthoc_nemenyi_friedman(scores)
        critical_difference_diagram(
            average_ranks(scores),
            p,
            alpha=LEVEL,
            ax=axes,
            label_fmt_left="{label} ({rank:.1f})  ",
            label_fmt_right="  ({rank:.1f}) {label}",
            crossbar_props={"color": "#c25e00", "linewidth": 4},
            color_palette=dict.fromkeys(scores, "#1c2330"),
        )
    else:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "Ranks need two methods and a task.", ha="center")
    notes = [
        RANK_NOTE,
        f"A bar joins methods that Nemenyi's test cannot tell apart at the level {LEVEL}. It takes "
        "the tasks as independent, though they share domains, so it finds too many differences.",
    ]
    return Plot(f"Average ranks over {len(scores)} tasks", figure, notes)
