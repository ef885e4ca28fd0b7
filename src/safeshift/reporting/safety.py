"""How often each method does worse than not adapting, over every kind of task."""

from typing import Any

import pandas as pd

from safeshift.reporting.results import Results
from safeshift.reporting.tables import Table

FIGURES = ["images", "main", "ece", "sensitivity", "specificity"]
BESIDE_BASELINE = FIGURES[2:]
HARM = 1.0  # points
NOTES = [
    "A score is accuracy between object domains and AUROC for a finding, in percent. A method's "
    "baseline is its own unadapted model if it has one, and otherwise source_only.",
    "ECE is the expected calibration error, in percent: of the predicted class's probability, or "
    "of the finding's.",
    "docs/safe.md describes the protocols. The digits meet the demo's network under every preset.",
    "safe was designed on these tasks, so its figures are development figures.",
]


def differences(results: Results) -> pd.DataFrame:
    runs = results.scored
    task = ["set", "problem", "task"]
    means = runs.groupby([*task, "row"], sort=False, as_index=False)[FIGURES].mean()
    means = means.rename(columns={"row": "method", "main": "score"}).dropna(subset="score")
    own = means["method"] + "_unadapted"
    means["baseline"] = own.where(own.isin(means["method"]), "source_only")
    names = {"method": "baseline", "score": "unadapted"}
    names |= {figure: f"unadapted_{figure}" for figure in BESIDE_BASELINE}
    baselines = means[[*task, *names]].rename(columns=names)
    frame = means[~means["method"].str.contains("^source_only|_unadapted$")].merge(baselines)
    frame["difference"] = frame["score"] - frame["unadapted"]
    columns = [*task, "images", "method", "baseline", "unadapted", "score", "difference"]
    columns += [prefix + figure for figure in BESIDE_BASELINE for prefix in ("unadapted_", "")]
    return frame.astype({"images": int})[columns]


def by_task(results: Results) -> Table:
    return Table("Each method beside its baseline, on every task", differences(results), NOTES)


def means(results: Results, title: str = "Each method beside its baseline, by set") -> Table:
    frame, asked = differences(results), 100 * results.manifest.evaluation.sensitivity
    is_finding = frame["set"] == "findings"
    hospitals = [" and ".join(sorted(task.split("->"))) for task in frame["task"]]
    frame = frame.assign(
        set=frame["set"].mask(is_finding, pd.Series(hospitals, frame.index)),
        protocol=frame["problem"].mask(is_finding, "findings"),
        harmed=is_harmed(frame),
        worst_loss=(-frame["difference"]).clip(lower=0),
        unadapted_sensitivity_gap=(frame["unadapted_sensitivity"] - asked).abs(),
        sensitivity_gap=(frame["sensitivity"] - asked).abs(),
    )
    at_threshold = [
        p + name for name in ("sensitivity_gap", "specificity") for p in ("unadapted_", "")
    ]
    figures = {"task": "size"} | dict.fromkeys(["unadapted", "score", "difference"], "mean")
    figures |= {"harmed": "sum", "worst_loss": "max"} | dict.fromkeys(at_threshold, "mean")
    table = frame.groupby(["set", "protocol", "method"], sort=False, as_index=False).agg(figures)
    note = (
        "Means over tasks. For findings, sensitivity_gap is the distance in points between the "
        f"{asked:g}% asked of the threshold and what it reached at the target."
    )
    return Table(title, table.rename(columns={"task": "tasks"}), [note, *NOTES])


def is_harmed(tasks: pd.DataFrame) -> pd.Series:
    return tasks["difference"] < -HARM - 1e-9


def harm(tasks: pd.DataFrame) -> dict[str, Any]:
    harmed = int(is_harmed(tasks).sum())
    worst = tasks.loc[tasks["difference"].idxmin()]
    loss = max(0.0, -worst["difference"])
    return {
        "tasks": len(tasks),
        "harmed": harmed,
        "harm_rate": 100 * harmed / len(tasks),
        "worst_loss": loss,
        "worst_task": " ".join(worst[["set", "problem", "task"]]) if loss else "none",
        "worst_task_images": int(worst["images"]) if loss else 0,
        "mean_gain": tasks["difference"].mean(),
        "unadapted_ece": tasks["unadapted_ece"].mean(),
        "ece": tasks["ece"].mean(),
        "worst_ece_rise": max(0.0, (tasks["ece"] - tasks["unadapted_ece"]).max()),
    }


def summary(results: Results) -> Table:
    lines, frame = [], differences(results)
    for (method, baseline), tasks in frame.groupby(["method", "baseline"], sort=False):
        protocols = tasks["problem"].mask(tasks["set"] == "findings", "findings")
        for protocol, part in [("all", tasks), *tasks.groupby(protocols, sort=False)]:
            lines.append(
                {"method": method, "baseline": baseline, "protocol": protocol} | harm(part)
            )
    note = (
        f"A task is harmed if the mean over seeds loses more than {HARM:g} point to the baseline. "
        "harm_rate is in percent; worst_loss, mean_gain and worst_ece_rise are in points. "
        "The two ECE columns are means over tasks."
    )
    frame = pd.DataFrame(lines) if lines else pd.DataFrame(columns=["method", "baseline"])
    return Table("How often adapting harms", frame, [note, *NOTES])
