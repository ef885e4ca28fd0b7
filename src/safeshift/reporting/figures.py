"""Writing a figure as PNG, with its caption beside it as Markdown."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

from safeshift.files import atomic, write_text
from safeshift.reporting.captions import headline
from safeshift.reporting.results import Results
from safeshift.reporting.tables import markdown


@dataclass(frozen=True)
class Plot:
    title: str
    figure: Figure
    notes: list[str]

    def write(self, files: dict[str, Path], results: Results) -> None:
        self.figure.suptitle(self.title, fontweight="bold")
        # Pictures travel without their captions, so each names its preset.
        self.figure.supxlabel(headline(results).partition(" For ")[0], fontsize=9, color="#a02020")
        for axes in self.figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        with atomic(files[".png"]) as temporary:
            self.figure.savefig(temporary, dpi=130, metadata={"Software": None})
        image = f"![{self.title}]({files['.png'].name})"
        write_text(files[".md"], markdown(self.title, image, self.notes, results))


def canvas(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def colour(index: int) -> Any:
    return colormaps["tab20"](2 * index % 20 + index // 10 % 2)
