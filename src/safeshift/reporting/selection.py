"""What choosing without target labels gives, beside the oracle that chooses with them."""

from typing import Any

import pandas as pd

from safeshift.errors import SafeshiftError
from safeshift.evaluation.validators import VALIDATORS
from safeshift.reporting.results import Results
from safeshift.reporting.tables import Table

Candidate = dict[str, Any]  # a scored snapshot

ORACLE_NOTE = (
    "oracle chooses on target labels, which no user has. It is an upper bound, not a result."
)


def chosen(candidates: list[Candidate]) -> dict[str, Candidate]:
    """Each rule's choice. A tie goes to the later candidate; a rule with no score makes none."""
    choices = {}
    for name in VALIDATORS:
        scored = [c for c in reversed(candidates) if c["validators"][name] is not None]
        if scored:
            choices[name] = max(scored, key=lambda candidate: candidate["validators"][name])
    return choices | {"oracle": max(reversed(candidates), key=lambda c: c["accuracy"] or 0)}


def percent(candidate: Candidate) -> float | None:
    return candidate["accuracy"] and 100 * candidate["accuracy"]


def checkpoints(results: Results) -> Table:
    lines = [
        {"set": run.set, "method": run.row, "last": run.accuracy}
        | {rule: percent(choice) for rule, choice in chosen(run.score["snapshots"]).items()}
        for run in results.runs.itertuples()
        if run.score["snapshots"]
    ]
    frame = pd.DataFrame(lines, columns=["set", "method", "last", *VALIDATORS, "oracle"])
    notes = [
        "Each column is the accuracy of the snapshot that its rule picks from a run, averaged over "
        "tasks and seeds. The snapshots were stored during training and scored afterwards.",
        ORACLE_NOTE,
    ]
    means = frame.groupby(["set", "method"], sort=False, as_index=False).mean()
    return Table("Accuracy (%) by the rule that chooses the checkpoint", means, notes)


def settings(results: Results) -> Table:
    lines = []
    for (task, seed), runs in results.runs.groupby(["task", "seed"], sort=False):
        if not all(score["snapshots"] for score in runs["score"]):
            raise SafeshiftError("tuning.row: its runs need `snapshots` of at least 1.")
        candidates = [run.score["snapshots"][-1] | {"row": run.row} for run in runs.itertuples()]
        lines += [
            [task, seed, rule, choice["row"], percent(choice)]
            for rule, choice in chosen(candidates).items()
        ]
    frame = pd.DataFrame(lines, columns=["task", "seed", "rule", "settings", "accuracy"])
    notes = [
        "For each task, every rule picks among the last checkpoints of the grid in `tuning`. "
        "iwcv is the paper's rule. The accuracy is scored afterwards and decides nothing.",
        ORACLE_NOTE,
    ]
    return Table("Settings chosen without target labels", frame, notes)
