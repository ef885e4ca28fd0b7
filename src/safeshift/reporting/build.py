"""Calling the function that a manifest names, and writing what it returns."""

from pathlib import Path
from pkgutil import resolve_name

from safeshift.files import write_text
from safeshift.reporting.manifest import Manifest
from safeshift.reporting.results import Results


def build(manifest: Manifest) -> None:
    builder = resolve_name(f"safeshift.reporting.{manifest.builder}")
    product = builder(results := Results(manifest), **manifest.arguments)
    if isinstance(product, str):
        write_text(Path(manifest.files[0]), product)
    else:
        product.write({Path(file).suffix: Path(file) for file in manifest.files}, results)
