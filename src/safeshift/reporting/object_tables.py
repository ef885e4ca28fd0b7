"""The accuracy tables of the BiFine paper, and our figures beside its own."""

from pathlib import Path

import pandas as pd

from safeshift.data.object_sets import OBJECT_SETS
from safeshift.reporting.results import Results
from safeshift.reporting.tables import Table, over_seeds

PUBLISHED = Path(__file__).parent / "resources" / "published_bifine.csv"
SET_OF_TABLE = {1: "imageclef", 2: "office_caltech", 3: "office31", 4: "office_caltech"}
PROTOCOL_OF_METRIC = {"accuracy_pct": "partial", "accuracy_pct_uda": "closed"}
SETTINGS = {"partial": "partial", "closed": "closed-set"}
DEVELOPMENT = (
    "BiFine's reading was chosen on the digits and on the tasks with caltech as the target, and "
    "safe was designed on the digits and the Office sets: there, theirs are development figures."
)


def accuracy(results: Results) -> Table:
    runs = results.runs.assign(setting=results.runs["problem"].map(SETTINGS))
    settings = list(runs["setting"].unique())
    what = "Accuracy (%)"
    notes = [DEVELOPMENT]
    if "bifine_neither" in runs["row"].to_numpy():
        what += " of BiFine's channels, alone and together,"
        notes.insert(0, "SPW gives w1; CSD gives w2 and L_ssd. A weight that is off equals 1.")
    title = f"{what} on {OBJECT_SETS[runs['set'].iloc[0]].title}, {' and '.join(settings)}"
    lines = ["row", "setting"] if len(settings) > 1 else ["row"]
    return over_seeds(title, runs, "accuracy", notes, lines)


def published(results: Results) -> Table:
    printed = pd.read_csv(PUBLISHED).rename(columns={"value": "published"})
    printed["set"] = printed["table"].map(SET_OF_TABLE)
    printed["protocol"] = printed["metric"].map(PROTOCOL_OF_METRIC)
    printed["task"] = (printed["source"] + "->" + printed["target"]).replace(
        "average->average", "average"
    )
    printed["note"] = printed["note"].str.partition("; ")[2]
    lines = []
    for (name, protocol), runs in results.runs.groupby(["set", "problem"], sort=False):
        ours = over_seeds("", runs, "accuracy").frame
        if runs["task"].nunique() < len(OBJECT_SETS[name].tasks):
            ours = ours.drop(columns="average")
        ours = ours.melt("method", var_name="task", value_name="ours")
        theirs = printed[(printed["set"] == name) & (printed["protocol"] == protocol)]
        if name not in results.manifest.partial_classes or protocol == "closed":
            lines.append(theirs[theirs["task"].isin(ours["task"])].merge(ours, how="left"))
    columns = ["table", "set", "protocol", "method", "task", "preset", "ours", "published", "note"]
    frame = pd.concat(lines or [pd.DataFrame()]).assign(preset=results.preset)
    notes = [
        "`published` is as printed in the BiFine paper's table of that number, from fine-tuned "
        "networks. `ours` is measured, under the preset named, and undefined for a method that was "
        "not run. DMP, DARL, DAPDA, RCDA and SSPDA could not be specified, and have none.",
        "The paper's errata are listed in docs/methods.md.",
    ]
    if frame.empty:
        notes.insert(0, "This study shares no task with the paper, so nothing is compared.")
    return Table("Measured and published accuracy (%)", frame.reindex(columns=columns), notes)
