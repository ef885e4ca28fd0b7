"""The main table of an own set."""

from safeshift.reporting.results import Results
from safeshift.reporting.tables import Table, over_seeds


def scores(results: Results) -> Table:
    problems, name = results.listed("problem"), results.printed(results.listed("set")[0])
    if results.metric == "accuracy":
        title = f"Accuracy (%) on {name}" + ", with partial targets" * (problems == ["partial"])
    else:
        title = f"AUROC (%) on {name}" + f", for {problems[0]}" * (len(problems) == 1)
    lines = ["row", "problem"] if len(problems) > 1 else ["row"]
    return over_seeds(title, results.runs, "main", results.undefined(), lines)
