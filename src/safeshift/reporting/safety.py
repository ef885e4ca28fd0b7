"""How often each method does worse than not adapting, over every kind of task."""

import pandas as pd

from safeshift.reporting.results import Results
from safeshift.reporting.tables import Table

HARM = 1.0  # points
NOTES = [
    "A score is accuracy between object domains and AUROC for a finding, in percent. A method's "
    "baseline is its own unadapted model if it has one, and otherwise source_only.",
    "docs/safe.md describes the protocols. The digits meet the demo's network under every preset.",
    "safe was designed on these tasks, so its figures are development figures.",
]


def differences(results: Results) -> pd.DataFrame:
    findings = results.scored.assign(set="findings", score_pct=results.scored["auroc"])
    findings["images"] = [score["images"] for score in findings["score"]]
    objects = results.objects.assign(score_pct=results.objects["accuracy"])
    runs = pd.concat([findings.rename(columns={"finding": "problem"}), objects])
    task = ["set", "problem", "task"]
    means = runs.groupby([*task, "row"], sort=False, as_index=False)[["images", "score_pct"]].mean()
    means = means.rename(columns={"row": "method", "score_pct": "score"}).dropna()
    own = means["method"] + "_unadapted"
    means["baseline"] = own.where(own.isin(means["method"]), "source_only")
    baselines = means[[*task, "method", "score"]].set_axis([*task, "baseline", "unadapted"], axis=1)
    frame = means[~means["method"].str.contains("^source_only|_unadapted$")].merge(baselines)
    frame["difference"] = frame["score"] - frame["unadapted"]
    columns = [*task, "images", "method", "baseline", "unadapted", "score", "difference"]
    return frame.astype({"images": int})[columns]


def by_task(results: Results) -> Table:
    return Table("Each method beside its baseline, on every task", differences(results), NOTES)


def summary(results: Results) -> Table:
    lines = []
    for (method, baseline), tasks in differences(results).groupby(
        ["method", "baseline"], sort=False
    ):
        harmed = int((tasks["difference"] < -HARM - 1e-9).sum())
        worst = tasks.loc[tasks["difference"].idxmin()]
        loss = max(0.0, -worst["difference"])
        lines.append(
            {
                "method": method,
                "baseline": baseline,
                "tasks": len(tasks),
                "harmed": harmed,
                "harm_rate": 100 * harmed / len(tasks),
                "worst_loss": loss,
                "worst_task": " ".join(worst[["set", "problem", "task"]]) if loss else "none",
                "worst_task_images": int(worst["images"]) if loss else 0,
                "mean_gain": tasks["difference"].mean(),
            }
        )
    note = (
        f"A task is harmed if the mean over seeds loses more than {HARM:g} point to the baseline. "
        "harm_rate is in percent; worst_loss and mean_gain are in points."
    )
    frame = pd.DataFrame(lines) if lines else pd.DataFrame(columns=["method", "baseline"])
    return Table("How often adapting harms", frame, [note, *NOTES])
