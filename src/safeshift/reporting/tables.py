"""Writing a table as CSV for programs, and as Markdown and LaTeX with its caption."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from safeshift.files import write_text
from safeshift.reporting import latex
from safeshift.reporting.captions import headline, provenance, short_headline
from safeshift.reporting.results import Results

Cell = tuple[str, str, bool]  # a value, its deviation if it has one, and whether it is the best
NAMES = {"row": "method", "problem": "finding"}  # of the runs' columns, in a table
GROUPS = ("set", "setting", "finding")  # lines compete only where these agree


@dataclass(frozen=True)
class Table:
    title: str
    frame: pd.DataFrame
    # The standard deviation over seeds, for each column in which the lines compete.
    deviations: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)
    notes: list[str] = field(default_factory=list)

    def write(self, files: dict[str, Path], results: Results) -> None:
        write_text(files[".csv"], as_csv(self.frame, decimals=3))
        # A task that no method has a score on is named in the notes.
        frame = self.frame.drop(columns=[c for c in self.deviations if self.frame[c].isna().all()])
        headers, cells = list(frame.columns), list(self.cells(frame))
        numeric = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
        align = ["right" if number else "left" for number in numeric] if cells else None

        def in_markdown(value: str, deviation: str, is_best: bool) -> str:
            return (f"**{value}**" if is_best else value) + f" ± {deviation}" * bool(deviation)

        def in_latex(cell: Cell, is_number: bool, column: str) -> str:
            if is_number:
                return latex.number(*cell)
            return latex.text(cell[0] if column in ("note", "option") else results.printed(cell[0]))

        lines = [[in_markdown(*cell) for cell in line] for line in cells]
        body = tabulate(lines, headers, "pipe", disable_numparse=True, colalign=align)
        write_text(files[".md"], markdown(self.title, body, self.notes, results))
        lines = [list(map(in_latex, line, numeric, headers)) for line in cells]
        caption = " ".join(filter(None, [f"{self.title}.", self.legend(results)]))
        note = " ".join([short_headline(results), *self.notes, *provenance(results)])
        label, headers = results.manifest.name.replace("/", "-"), [*map(results.printed, headers)]
        write_text(files[".tex"], latex.floats(label, caption, note, headers, lines, align))

    def cells(self, frame: pd.DataFrame) -> Iterator[list[Cell]]:
        is_best = self.is_best().reindex_like(frame).eq(True)
        deviations = readable(self.deviations.reindex_like(frame), undefined="")
        for line in zip(readable(frame), deviations, is_best.to_numpy().tolist(), strict=True):
            yield list(zip(*line, strict=True))

    def is_best(self) -> pd.DataFrame:
        """As printed, so that equal figures are both bold. An oracle wins nothing."""
        scores = self.frame[self.deviations.columns.drop("oracle", errors="ignore")].round(2)
        keys = [self.frame[key] for key in GROUPS if key in self.frame]
        return scores == (scores.groupby(keys).transform("max") if keys else scores.max())

    def legend(self, results: Results) -> str:
        if self.deviations.empty:
            return ""
        if (seeds := len(results.manifest.seeds)) == 1:
            return "One seed; the best in each column is in bold."
        return f"Mean ± standard deviation over {seeds} seeds; the best in each column is in bold."


def over_seeds(
    title: str,
    runs: pd.DataFrame,
    value: str,
    notes: Sequence[str] = (),
    lines: Sequence[str] = ("row",),
    across: str = "task",
    average: bool = True,
) -> Table:
    """A line for each method, and a column for each task, then their average."""
    by_seed = runs.groupby([*lines, "seed", across])[value].mean().unstack()
    by_seed = by_seed.reindex(columns=runs[across].unique()).astype(float)
    by_seed = by_seed.assign(average=by_seed.mean(axis=1)) if average else by_seed
    order, grouped = runs[list(lines)].drop_duplicates(), by_seed.groupby(list(lines))
    means, deviations = (order.join(of, on=list(lines)) for of in (grouped.mean(), grouped.std()))
    frame = means.rename(columns=NAMES).reset_index(drop=True)
    deviations = deviations.drop(columns=list(lines)).reset_index(drop=True)
    return Table(title, frame, list(notes), deviations=deviations)


def markdown(title: str, body: str, notes: list[str], results: Results) -> str:
    caption = "".join(f"- {line}\n" for line in [*notes, *provenance(results)])
    return f"# {title}\n\n**{headline(results)}**\n\n{body}\n\n{caption}"


def as_csv(frame: pd.DataFrame, decimals: int) -> str:
    return frame.to_csv(index=False, float_format=f"%.{decimals}f", lineterminator="\n")


def readable(frame: pd.DataFrame, undefined: str = "undefined") -> list[list[str]]:
    def text(value: object) -> str:
        if pd.isna(value):
            return undefined
        return f"{value:z.2f}" if isinstance(value, float) else str(value)

    return [[text(value) for value in row] for row in frame.itertuples(index=False)]
