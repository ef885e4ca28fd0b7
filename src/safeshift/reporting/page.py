"""The study's tables and figures on one page that needs no other file."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from safeshift.reporting.captions import headline, provenance
from safeshift.reporting.results import Results
from safeshift.reporting.tables import readable

FOLDED_ABOVE_ROWS = 25


def page(results: Results) -> str:
    common = provenance(results)
    sections = [
        section(name, files, common) for name, files in results.manifest["includes"].items()
    ]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("safeshift.reporting", "resources"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        preset=results.preset, headline=headline(results), common=common, sections=sections
    )


def section(name: str, files: list[str], common: list[str]) -> dict[str, Any]:
    paths = {Path(file).suffix: Path(file) for file in files}
    title, *lines = paths[".md"].read_text(encoding="utf-8").splitlines()
    notes = [line[2:] for line in lines if line.startswith("- ") and line[2:] not in common]
    content = {"name": name, "title": title.removeprefix("# "), "notes": notes}
    if ".png" in paths:
        return content | {"image": base64.b64encode(paths[".png"].read_bytes()).decode()}
    frame = pd.read_csv(paths[".csv"], keep_default_na=False, na_values=[""])
    return content | {
        "columns": list(frame.columns),
        "numeric": [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes],
        "rows": readable(frame),
        "folded": len(frame) > FOLDED_ABOVE_ROWS,
    }
