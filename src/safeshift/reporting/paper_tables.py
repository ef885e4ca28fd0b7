"""The seven tables of the DCA paper."""

import pandas as pd

from safeshift.errors import SafeshiftError
from safeshift.reporting.captions import finding_in_words
from safeshift.reporting.contrasts import Contrasts
from safeshift.reporting.results import Results, pooled_bins
from safeshift.reporting.tables import Table, over_seeds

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
    note = f"Each cell is the mean over a finding's tasks of 100 * (AUROC / {baseline}'s - 1)."
    title = f"Relative gain (%) in AUROC over {results.printed(baseline)}"
    runs, key, contrasts = results.runs, ["problem", "task", "seed"], Contrasts(results)
    paired = runs.join(runs[runs["row"] == baseline].set_index(key)["main"].rename("base"), on=key)
    paired = paired.assign(gain=100 * (paired["main"] / paired["base"] - 1))
    paired = paired[paired["row"] != baseline]
    table = over_seeds(title, paired, "gain", [note, *results.undefined()], across="problem")
    # The paper's measure is a ratio of the means over seeds, and not the mean of their ratios.
    for finding in findings:
        keys = contrasts.of_finding(finding)
        table.frame[finding] = [contrasts.gain(row, baseline, keys).value for row in rows]
    table.frame["average"] = table.frame[findings].mean(axis=1)
    return table


def auroc(results: Results, finding: str) -> Table:
    positives = "; ".join(
        f"{name} {domain.splits[finding].counts[1]:,} of {sum(domain.splits[finding].counts):,}"
        for name, domain in results.manifest.fingerprints.items()
    )
    notes = [*extremes(results), f"Positive images: {positives}.", *results.undefined()]
    title = f"AUROC (%) for {finding_in_words(finding, results)}"
    return over_seeds(title, results.runs, "auroc", notes)


def extremes(results: Results) -> list[str]:
    """The most that adapting won, and the most that it lost."""
    scores = results.means["auroc"].droplevel("problem").unstack("row")
    if "source_only" not in scores:
        return []
    adapted = scores.filter(regex="^(?!source_only|.*_unadapted$)")
    gaps, words = adapted.sub(scores["source_only"], axis=0).stack().dropna(), []
    for name, sign in {"Largest gain": 1, "Worst negative transfer": -1}.items():
        if (sign * gaps > 0).any():
            task, row = (sign * gaps).idxmax()
            before, after = scores.loc[task, ["source_only", row]]
            row, task = map(results.printed, (row, task))
            words.append(f"{name}: {row} on {task}, from {before:.1f} to {after:.1f}.")
    return words


def ablation(results: Results) -> Table:
    title = "AUROC (%) of DCA's terms, alone and together"
    notes = ["1 marks a term that is on. With none, DCA is source_only.", *results.undefined()]
    table = over_seeds(title, results.runs, "auroc", notes, across="problem")
    options = [results.manifest.configs[row].options for row in table.frame.pop("method")]
    for position, (term, option) in enumerate(TERMS.items()):
        table.frame.insert(position, term, [int(of_row.get(option, False)) for of_row in options])
    return table


def calibration(results: Results) -> Table:
    lines = []
    for row, runs in results.scored.groupby("row", sort=False):
        bins = pooled_bins(runs, len(PAPER_BINS))
        lines.append([row, "calibration_error", *bins["error"]])
        lines.append([row, "images", *bins["images"] / len(runs)])
    notes = [
        f"For {finding_in_words('atelectasis', results)}.",
        "Images are binned by their predicted probability, pooled over seeds. The "
        "error is |share of positives - mean probability|, from 0 to 1; an empty bin has none.",
    ]
    frame = pd.DataFrame(lines, columns=["method", "quantity", *PAPER_BINS])
    return Table("Calibration error by predicted probability", frame, notes)
