"""A table as it goes into a paper. It needs the packages booktabs and graphicx."""

from collections.abc import Sequence

from tabulate import tabulate

from safeshift.reporting.names import ARROW

ESCAPED = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {"`": "", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "\n": " "}
    | {"[": "{[}", "*": "{*}"}  # which the end of the row before would take as its own
    | {ARROW: r"$\to$", "\N{PLUS-MINUS SIGN}": r"$\pm$"}
)
ROWS_PER_FLOAT = 25  # a float cannot break across pages, and the first holds the note too
# Shrinks a table that is wider than the page, and leaves any other alone.
FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


def text(words: str) -> str:
    return words.replace("->", ARROW).translate(ESCAPED)


def number(mean: str, deviation: str, is_best: bool) -> str:
    mean = mean.replace("-", "$-$").replace("undefined", "--")
    mean = rf"\textbf{{{mean}}}" if is_best else mean
    return mean + rf"\,{{\scriptsize$\pm$\,{deviation}}}" * bool(deviation)


def floats(
    name: str,
    caption: str,
    note: str,
    headers: Sequence[str],
    cells: Sequence[Sequence[str]],
    align: Sequence[str] | None,
) -> str:
    """`cells` are LaTeX already."""
    lines = []
    for start in range(0, len(cells) or 1, ROWS_PER_FLOAT):
        part = cells[start : start + ROWS_PER_FLOAT]
        body = tabulate(
            part, list(map(text, headers)), "latex_raw", disable_numparse=True, colalign=align
        )
        for rule in ("top", "mid", "bottom"):  # tabulate's booktabs style would escape the cells
            body = body.replace("\n\\hline\n", f"\n\\{rule}rule\n", 1)
        head = rf"\caption{{{text(caption)}}}\label{{tab:{name}}}"
        if start:
            head = rf"Table~\ref{{tab:{name}}}, continued.\par\smallskip"
        lines += [r"\begin{table*}[tp]", r"\centering", head, FITTED, body + "}"]
        if not start:
            lines += [r"\par\smallskip", rf"\parbox{{\linewidth}}{{\scriptsize {text(note)}}}"]
        lines.append(r"\end{table*}")
    return "\n".join(lines) + "\n"
