"""The studies' tables and figures on one page that needs no other file."""

import base64
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from safeshift.reporting.results import Results
from safeshift.reporting.tables import readable

FOLDED_ABOVE_ROWS = 30
TITLES = {"": "The DCA study: chest X-rays", "bifine": "The BiFine study: partial adaptation"}
DEMO_TITLES = {"": "The DCA study, on digits", "bifine": "The BiFine study, on digits"}


def page(results: Results) -> str:
    by_study: dict[str, list[dict[str, Any]]] = {}
    titles = DEMO_TITLES if results.preset == "demo" else TITLES
    for name, files in results.manifest.includes.items():
        folder = name.rpartition("/")[0]
        by_study.setdefault(titles.get(folder, folder), []).append(section(name, files))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("safeshift.reporting", "resources"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    studies = [study(title, sections) for title, sections in by_study.items()]
    return templates.get_template("page.html").render(preset=results.preset, studies=studies)


def study(title: str, sections: list[dict[str, Any]]) -> dict[str, Any]:
    """What most captions say is said once, at the top."""
    counts = Counter(note for section in sections for note in section["notes"])
    # A report without runs cannot know how they depart from the paper, so a warning comes first.
    headline = max((section["headline"] for section in sections), key=lambda line: "NOT" in line)
    common = [note for note, count in counts.items() if count > max(len(sections) / 2, 1)]
    return {"title": title, "headline": headline, "common": common, "sections": sections}


def section(name: str, files: list[str]) -> dict[str, Any]:
    paths = {Path(file).suffix: Path(file) for file in files}
    title, _, headline, *lines = paths[".md"].read_text(encoding="utf-8").splitlines()
    content = {
        "name": name,
        "anchor": name.replace("/", "-"),
        "title": title.removeprefix("# "),
        "headline": headline.strip("*"),
        "notes": [line[2:] for line in lines if line.startswith("- ")],
    }
    if ".png" in paths:
        return content | {"image": base64.b64encode(paths[".png"].read_bytes()).decode()}
    frame = pd.read_csv(paths[".csv"], keep_default_na=False, na_values=[""])
    numeric = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
    return content | {
        "columns": list(frame.columns),
        "numeric": numeric,
        "rows": readable(frame.fillna(dict.fromkeys(frame.select_dtypes(exclude="number"), ""))),
        "folded": len(frame) > FOLDED_ABOVE_ROWS,
    }
