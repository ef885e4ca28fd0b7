"""Writing a figure as PNG and PDF, with its caption beside it as Markdown."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

from safeshift.files import atomic, write_text
from safeshift.reporting.captions import short_headline
from safeshift.reporting.results import Results
from safeshift.reporting.tables import markdown

PDF_METADATA = "CreationDate", "Creator", "Producer"  # left out, so that the bytes repeat


@dataclass(frozen=True)
class Plot:
    title: str
    figure: Figure
    notes: list[str]

    def write(self, files: dict[str, Path], results: Results) -> None:
        figure, manifest = self.figure, results.manifest
        title = figure.suptitle(label(self.title), fontweight="bold")
        if not manifest.is_own or manifest.preset == "demo":  # it may travel without its caption
            figure.supxlabel(short_headline(results), fontsize=9, color="#a02020")
        for axes in figure.axes:
            axes.spines["top"].set_visible(axes.xaxis.get_ticks_position() == "top")
            axes.spines["right"].set_visible(False)
        for text in figure.findobj(Text):
            if text.get_text() in results.rows:
                text.set_text(label(results.printed(text.get_text())))
        with atomic(files[".png"]) as temporary:
            figure.savefig(temporary, dpi=130, metadata={"Software": None})
        title.set_text("")  # a paper has its own caption
        # Publishers refuse the Type 3 fonts that matplotlib would use.
        with atomic(files[".pdf"]) as temporary, rc_context({"pdf.fonttype": 42}):
            figure.savefig(temporary, metadata=dict.fromkeys(PDF_METADATA))
        image = f"![{self.title}]({files['.png'].name})"
        write_text(files[".md"], markdown(self.title, image, self.notes, results))


def label(text: str) -> str:
    """Or matplotlib would read what stands between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def canvas(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def colour(index: int) -> Any:
    return colormaps["tab20"](2 * index % 20 + index // 10 % 2)
