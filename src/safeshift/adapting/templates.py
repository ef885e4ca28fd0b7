"""Filling in the pages under resources/. Each needs no other file, and no network."""

import base64
import io
import math
from typing import Any

import jinja2

from safeshift.data.images import read_image


def render(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("safeshift.adapting", "resources"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"percent": percent, "count": "{:,}".format}
    return templates.get_template(template).render(**values)


def percent(share: float | None) -> str:
    return "not known" if share is None or math.isnan(share) else f"{share:.1%}"


def as_jpeg(path: str, longest_side: int) -> str:
    image, file = read_image(path, longest_side), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    image.save(file, "JPEG", quality=88, comment=b"")  # no metadata of the original's
    return base64.b64encode(file.getvalue()).decode()
