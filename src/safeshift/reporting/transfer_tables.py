"""Tables that the paper lacks: how sure each gain is, and how often adapting harms."""

from collections import Counter

import pandas as pd

from safeshift.reporting.contrasts import INTERVAL_NOTE, VERDICTS, Contrasts
from safeshift.reporting.results import METRICS, Results
from safeshift.reporting.tables import Table

VERDICT_NOTE = (
    "A method helps or harms on a task if the interval of its difference from the baseline "
    "excludes 0. Any other difference may be noise."
)


def intervals(results: Results) -> Table:
    contrasts, metric = Contrasts(results), results.metric
    problem, counted = ("finding", "positives") if metric == "auroc" else ("protocol", "images")
    by_seed = results.runs.groupby(["row", "problem", "task"], sort=False)
    spread, scores = by_seed["main"].std(), by_seed["score"].first()
    lines = []
    for key in contrasts.keys:
        for row in results.rows:
            line: dict[str, object] = {problem: key[0], "task": key[1], "method": row}
            line |= {counted: scores[row, *key][counted]}
            line |= contrasts.score(row, key).columns(metric) | {"seed_sd": spread[row, *key]}
            for baseline in contrasts.baselines:
                suffix = baseline.removeprefix("source_only")
                difference = contrasts.difference(row, baseline, key)
                line |= difference.columns(f"difference{suffix}")
                line[f"verdict{suffix}"] = "baseline" if row == baseline else difference.verdict
            lines.append(line)
    notes = [
        "Differences are in points: from source_only, or from the baseline that the suffix names.",
        INTERVAL_NOTE,
        VERDICT_NOTE,
        "seed_sd is the standard deviation over seeds, and needs two.",
        *results.undefined(),
    ]
    frame = pd.DataFrame(lines) if lines else pd.DataFrame(columns=[problem, "task", "method"])
    title = f"{results.printed(metric)} (%) and its difference from Source-only, with intervals"
    return Table(title, frame, notes)


def negative_transfer(results: Results) -> Table:
    contrasts = Contrasts(results)
    lines = []
    pairs = [(baseline, row) for baseline in contrasts.baselines for row in results.rows]
    pairs += [(f"{row}_unadapted", row) for row in results.rows]
    for baseline, row in pairs:
        if baseline != row and baseline in results.rows and contrasts.keys:
            differences = {key: contrasts.difference(row, baseline, key) for key in contrasts.keys}
            verdicts = Counter(difference.verdict for difference in differences.values())
            worst, key = min((d.value, key) for key, d in differences.items())
            gain = contrasts.gain(row, baseline, contrasts.keys)
            counts = [verdicts[verdict] for verdict in VERDICTS]
            task = " ".join(key) if results.metric == "auroc" else key[1]
            loss = (-worst, task) if worst < 0 else (0.0, "none")
            lines.append([baseline, row, *counts, *loss, gain.value, *gain.interval])
    columns = ["baseline", "method", *VERDICTS, "worst_loss", "worst_task"]
    frame = pd.DataFrame(lines, columns=[*columns, "gain", "gain_low", "gain_high"])
    notes = [
        VERDICT_NOTE,
        "worst_loss is in points. gain is the mean relative gain (%) over all the tasks.",
        INTERVAL_NOTE,
        *results.undefined(),
    ]
    return Table(f"Negative transfer on {len(contrasts.keys)} tasks", frame, notes)


def gain_by_source(results: Results) -> Table:
    contrasts = Contrasts(results)
    sources = results.listed("source")
    keys_of = [[k for k in contrasts.keys if k[1].startswith(f"{name}->")] for name in sources]
    lines = [
        [baseline, row, *(contrasts.gain(row, baseline, keys).value for keys in keys_of)]
        for baseline in contrasts.baselines
        for row in results.rows
        if row != baseline
    ]
    notes = [
        "Each cell is the mean over the findings and targets of that source.",
        *["Published: 8.6% for DCA from Open-i, over its three targets."] * ("openi" in sources),
        *results.undefined(),
    ]
    frame = pd.DataFrame(lines, columns=["baseline", "method", *sources])
    return Table("Relative gain (%) in AUROC, by source", frame, notes)


def operating_points(results: Results) -> Table:
    frame = results.means.reset_index().rename(columns={"row": "method", "problem": "finding"})
    wanted = results.manifest.evaluation.sensitivity
    notes = [
        f"Sensitivity and specificity are at the threshold that finds {wanted:.0%} of the "
        "positives among the held-out source patients. source_auroc is on those patients.",
        "Accuracy is at a probability of 0.5, and says little for a rare finding. ECE uses ten "
        "bins of equal width; calibrated_ece follows Platt scaling on the held-out source. "
        "Average precision by chance is the incidence.",
        *results.undefined(),
    ]
    return Table("Every metric (%), by task", frame[["finding", "task", "method", *METRICS]], notes)
