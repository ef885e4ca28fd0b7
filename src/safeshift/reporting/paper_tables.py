"""The seven tables of the DCA paper."""

import pandas as pd

from safeshift.errors import SafeshiftError
from safeshift.reporting.contrasts import Contrasts
from safeshift.reporting.results import Results, pooled_bins
from safeshift.reporting.tables import Table, with_average

PAPER_BINS = ["0.0-0.2", "0.2-0.4", "0.4-0.6", "0.6-0.8", "0.8-1.0"]
TERMS = {"l_st": "curriculum", "l_csd": "class_debiasing", "l_dsd": "domain_debiasing"}


def incidence(results: Results) -> Table:
    frame = results.incidence.reset_index()
    sizes = []
    for name, summary in results.label_counts.items():
        labelled = max(counts["labelled"] for counts in summary["label_counts"].values())
        sizes.append(f"{name} {labelled:,} of {summary['listed']:,}")
    policy = ", ".join(f"{key}: {value}" for key, value in vars(results.manifest.policy).items())
    notes = [
        "Positives as a share of the images whose label is known, from the label files alone.",
        f"Images with a label, of those listed: {'; '.join(sizes)}.",
        f"Label policy: {policy}.",
        *(summary["note"] for summary in results.label_counts.values() if summary["note"]),
    ]
    return Table("Incidence (%) of each finding", frame, notes)


def gains(results: Results, baseline: str) -> Table:
    rows, findings = [row for row in results.rows if row != baseline], results.listed("problem")
    if not rows:
        raise SafeshiftError(f"rows: this table needs a row to compare with {baseline}.")
    values = Contrasts(results).gains_by_finding(rows, baseline, findings)
    note = (
        f"Each cell is the mean over {len(results.listed('task'))} tasks of "
        f"100 * (AUROC / AUROC of {baseline} - 1)."
    )
    title = f"Relative gain (%) in AUROC over {baseline}"
    return Table(title, with_average(values, rows, findings), [note, *results.undefined()])


def auroc(results: Results, finding: str) -> Table:
    values = results.means["auroc"].droplevel("problem")
    frame = with_average(values, results.rows, results.listed("task"))
    positives = "; ".join(
        f"{name} {domain.splits[finding].counts[1]:,} of {sum(domain.splits[finding].counts):,}"
        for name, domain in results.manifest.fingerprints.items()
    )
    notes = [f"Positive images: {positives}.", *results.undefined()]
    return Table(f"AUROC (%) for {finding}", frame, notes)


def ablation(results: Results) -> Table:
    values = results.means["auroc"].droplevel("task")
    frame = with_average(values, results.rows, results.listed("problem"))
    options = [results.manifest.configs[row].options for row in frame.pop("method")]
    for position, (term, option) in enumerate(TERMS.items()):
        frame.insert(position, term, [int(of_row.get(option, False)) for of_row in options])
    notes = [
        "1 marks a term that is on. With none, DCA is source_only.",
        *results.undefined(),
    ]
    return Table("AUROC (%) of DCA's terms, alone and together", frame, notes)


def calibration(results: Results) -> Table:
    lines = []
    for row, runs in results.scored.groupby("row", sort=False):
        bins = pooled_bins(runs, len(PAPER_BINS))
        lines.append([row, "calibration_error", *bins["error"]])
        lines.append([row, "images", *bins["images"] / len(runs)])
    notes = [
        "Atelectasis. Images are binned by their predicted probability, pooled over seeds. The "
        "error is |share of positives - mean probability|, from 0 to 1; an empty bin has none.",
    ]
    frame = pd.DataFrame(lines, columns=["method", "quantity", *PAPER_BINS])
    return Table("Calibration error by predicted probability", frame, notes)
