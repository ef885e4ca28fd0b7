"""label.html: the images of to_label.csv, one at a time."""

import pandas as pd

from safeshift.adapting.cells import as_cells, as_text
from safeshift.adapting.model import Model
from safeshift.adapting.templates import as_jpeg, render
from safeshift.files import key_of

LONGEST_SIDE = 768


def label_page(model: Model, to_label: pd.DataFrame, files: list[str]) -> str:
    """`files` are those of the table's first rows. Its others already have their labels."""
    cells = as_cells(to_label).astype(str)
    table = {"header": list(cells), "rows": cells.to_numpy().tolist()}
    return render(
        "label.html",
        task={
            "key": key_of(table, model.classes),  # under which the browser keeps the work
            "names": model.findings or model.classes,
            "cells": None if model.findings else list(map(as_text, model.classes)),
            "images": [as_jpeg(path, LONGEST_SIDE) for path in files],
            **table,
        },
    )
