"""Writing a table as CSV for programs, and as Markdown and LaTeX with its caption."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from safeshift.files import write_text
from safeshift.reporting.captions import headline, provenance
from safeshift.reporting.results import Results

LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"<": "$<$", ">": "$>$", "`": "", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
)


@dataclass(frozen=True)
class Table:
    title: str
    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    def write(self, files: dict[str, Path], results: Results) -> None:
        write_text(files[".csv"], as_csv(self.frame, decimals=3))
        cells, headers = readable(self.frame), list(self.frame.columns)
        numeric = [pd.api.types.is_numeric_dtype(kind) for kind in self.frame.dtypes]
        align = ["right" if number else "left" for number in numeric]

        def rendered(style: str) -> str:
            return tabulate(
                cells, headers, style, disable_numparse=True, colalign=align if cells else None
            )

        write_text(files[".md"], markdown(self.title, rendered("pipe"), self.notes, results))
        caption = " ".join([f"{self.title}.", headline(results), *self.notes, *provenance(results)])
        latex = [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{caption.translate(LATEX)}}}",
            rendered("latex_booktabs"),
            r"\end{table*}",
        ]
        write_text(files[".tex"], "\n".join(latex) + "\n")


def markdown(title: str, body: str, notes: list[str], results: Results) -> str:
    caption = "".join(f"- {line}\n" for line in [*notes, *provenance(results)])
    return f"# {title}\n\n**{headline(results)}**\n\n{body}\n\n{caption}"


def as_csv(frame: pd.DataFrame, decimals: int) -> str:
    return frame.to_csv(index=False, float_format=f"%.{decimals}f", lineterminator="\n")


def readable(frame: pd.DataFrame) -> list[list[str]]:
    def text(value: object) -> str:
        if pd.isna(value):
            return "undefined"
        return f"{value:z.2f}" if isinstance(value, float) else str(value)

    return [[text(value) for value in row] for row in frame.itertuples(index=False)]


def with_average(values: pd.Series, rows: list[str], columns: list[str]) -> pd.DataFrame:
    """Lay out values that are indexed by (row, column) as: method, the columns, average."""
    frame = values.unstack().reindex(index=rows, columns=columns).astype(float)
    return frame.assign(average=frame.mean(axis=1)).rename_axis("method").reset_index()
