"""Our figures beside the paper's, wherever both describe the same task."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from safeshift.reporting.contrasts import Contrasts
from safeshift.reporting.results import Results, pooled_bins
from safeshift.reporting.tables import Table

PUBLISHED = Path(__file__).parent / "resources" / "published_dca.csv"
KEY = ["metric", "method", "finding", "source", "target"]
PAPERS_HOSPITALS = {"chexpert", "mimic", "nih", "openi"}
ABLATED = "terms="  # before the names of Table 6's rows


def comparison(results: Results) -> Table:
    printed = pd.read_csv(PUBLISHED, keep_default_na=False).rename(columns={"value": "published"})
    ours = pd.DataFrame(measured(results), columns=[*KEY, "ours"]).drop_duplicates(KEY)
    frame = printed.merge(ours, on=KEY).assign(preset=results.preset)
    notes = [
        "`published` is as printed in the DCA paper's table of that number. `ours` is measured, "
        "under the preset named. Means over tasks are compared only when all twelve were run.",
        "The paper's errata are listed in docs/methods.md.",
    ]
    if frame.empty:
        notes.insert(0, "This study shares no task with the paper, so nothing is compared.")
    columns = ["table", *KEY, "preset", "ours", "published"]
    return Table("Measured and published figures", frame[columns], notes)


def measured(results: Results) -> Iterator[tuple[str, str, str, str, str, float]]:
    for name, by_finding in results.incidence.items():
        for finding, incidence in by_finding.dropna().items():
            yield "incidence_pct", "", finding, name, "", incidence

    for (row, finding, source, target), runs in results.scored.groupby(
        ["row", "problem", "source", "target"], sort=False
    ):
        method = row.removeprefix(ABLATED)
        yield "auroc_pct", method, finding, source, target, runs["auroc"].mean()
        for index, error in enumerate(pooled_bins(runs, 5)["error"]):
            metric = f"ece_bin_{index / 5:.1f}_{(index + 1) / 5:.1f}"
            yield metric, method, finding, source, target, error

    if set(results.manifest.fingerprints) == PAPERS_HOSPITALS:
        contrasts = Contrasts(results)
        for row in (row for row in results.rows if not row.startswith(ABLATED)):
            for finding in results.listed("problem"):
                keys = [
                    key for key in contrasts.of_finding(finding) if (row, *key) in contrasts.scores
                ]
                if len(keys) == 12:
                    mean = sum(contrasts.score(row, key).value for key in keys) / 12
                    gain = contrasts.gain(row, "source_only", keys).value
                    yield "auroc_pct", row, finding, "average", "average", mean
                    yield "relative_gain_pct", row, finding, "average", "average", gain
