"""The rows of a feature store that are no image's own: disturbed copies, and class names."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from safeshift.data.domain import Disturbed
from safeshift.data.store import RowStore
from safeshift.files import key_of

DISTURBED_IMAGES = 1024  # about, of a domain of any size
MOST_COPIES = 4  # of one image
NAME = "name"


def copies_per_image(images: int) -> float:
    return min(DISTURBED_IMAGES / images, MOST_COPIES)


def disturbed_keys(digests: Sequence[str], copies: float) -> dict[str, int]:
    """Each copy's key, and its image's position. Any part of a domain has its images' copies."""
    return {
        f"{digest}-{copy}": at
        for at, digest in enumerate(digests)
        for copy in range(math.floor(copies + int(digest[:8], 16) / 16**8))
    }


def name_key(name: str) -> str:
    return f"{NAME}-{key_of(name)}"


def open_disturbed(store: RowStore, keys: dict[str, int]) -> Disturbed | None:
    return Disturbed(store.open(list(keys)), np.array(list(keys.values()))) if keys else None


def open_names(store: RowStore, names: Sequence[str]) -> NDArray[np.float32] | None:
    return store.open(list(map(name_key, names)))[np.arange(len(names))] if names else None


def origin_of(key: str) -> str:
    """The digest of the image behind a row, or NAME."""
    return key.partition("-")[0]
