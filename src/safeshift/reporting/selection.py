"""What choosing without target labels gives, beside the oracle that chooses with them."""

import math
from typing import Any

import pandas as pd

from safeshift.errors import SafeshiftError
from safeshift.reporting.results import Results
from safeshift.reporting.tables import NAMES, Table, over_seeds
from safeshift.specs import VALIDATORS

Candidate = dict[str, Any]  # a scored snapshot

ORACLE_NOTE = (
    "oracle chooses on target labels, which no user has. It is an upper bound, not a result."
)


def chosen(candidates: list[Candidate], metric: str) -> dict[str, Candidate]:
    """Each rule's choice. A tie goes to the later candidate; a rule with no score makes none."""
    choices = {}
    for name in VALIDATORS:
        scored = [c for c in reversed(candidates) if c["validators"][name] is not None]
        if scored:
            choices[name] = max(scored, key=lambda candidate: candidate["validators"][name])
    return choices | {"oracle": max(reversed(candidates), key=lambda c: c[metric] or 0)}


def percent(candidate: Candidate | None, metric: str) -> float:
    return math.nan if not candidate or candidate[metric] is None else 100 * candidate[metric]


def checkpoints(results: Results) -> Table:
    lines, metric = [], results.metric
    for run in results.scored.itertuples():
        if snapshots := run.score["snapshots"]:
            choices = chosen(snapshots, metric)
            scores = {rule: percent(choices.get(rule), metric) for rule in (*VALIDATORS, "oracle")}
            scores = {"last": run.main} | scores
            lines += [[run.set, run.row, run.seed, *pair] for pair in scores.items()]
    runs = pd.DataFrame(lines, columns=["set", "row", "seed", "rule", "main"])
    notes = [
        "Each column is the score of the snapshot that its rule picks from a run, averaged over "
        "tasks and seeds. The snapshots were stored during training and scored afterwards.",
        ORACLE_NOTE,
    ]
    title = f"{results.printed(metric)} (%) by the rule that chooses the checkpoint"
    return over_seeds(title, runs, "main", notes, ["set", "row"], "rule", average=False)


def choices_of_settings(results: Results) -> pd.DataFrame:
    """What each rule picks, for each method, problem, task and seed."""
    names = results.scored["row"].str.partition(" ")
    runs, key = results.scored.assign(row=names[0], settings=names[2]), ["task", "seed", "problem"]
    lines = []
    for task, tried in runs.groupby([*key, "row"], sort=False):
        last = [r.score["snapshots"][-1] | {"settings": r.settings} for r in tried.itertuples()]
        lines += [
            [*task, rule, choice["settings"], percent(choice, results.metric)]
            for rule, choice in chosen(last, results.metric).items()
        ]
    return pd.DataFrame(lines, columns=[*key, "row", "rule", "settings", results.metric])


def settings(results: Results) -> Table:
    frame = choices_of_settings(results).rename(columns=NAMES)
    columns = ["task", "seed", "rule", "settings", results.metric, "method"]
    notes = [
        "For each task, every rule picks among the last checkpoints of a method's settings. "
        "iwcv is the BiFine paper's rule. The score is found afterwards and decides nothing.",
        ORACLE_NOTE,
    ]
    frame = frame[columns + ["finding"] * (results.metric == "auroc")]
    return Table("Settings chosen without target labels", frame, notes)


def tuned(results: Results) -> Table:
    choices, rule, metric = choices_of_settings(results), results.manifest.validator, results.metric
    lines = ["row", "problem"] if choices["problem"].nunique() > 1 else ["row"]
    if unscored := sorted(set(choices["row"]) - set(choices["row"][choices["rule"] == rule])):
        raise SafeshiftError(f"tuning.validator: {rule} has no score for {unscored[0]}.")
    title = f"{results.printed(metric)} (%) under the settings that {results.printed(rule)} chooses"
    notes = [
        f"Each method tried {len(results.rows) // choices['row'].nunique()} settings. For each "
        "task and seed one is chosen without target labels. The oracle's column is its average.",
        ORACLE_NOTE,
        *results.undefined(),
    ]
    table, oracle = (
        over_seeds(title, choices[choices["rule"] == name], metric, notes, lines)
        for name in (rule, "oracle")
    )
    table.frame["oracle"] = oracle.frame["average"]
    table.deviations["oracle"] = oracle.deviations["average"]
    return table
