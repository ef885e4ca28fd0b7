"""Calling the function that a manifest names, and writing what it returns."""

import importlib
from pathlib import Path
from typing import Any

from safeshift.files import write_text
from safeshift.reporting.results import Results


def build(manifest: dict[str, Any]) -> None:
    module, _, function = manifest["builder"].partition(".")
    builder = getattr(importlib.import_module(f"safeshift.reporting.{module}"), function)
    results = Results(manifest)
    product = builder(results, **manifest["arguments"])
    files = {Path(file).suffix: Path(file) for file in manifest["files"]}
    if isinstance(product, str):
        write_text(Path(manifest["files"][0]), product)
    else:
        product.write(files, results)
