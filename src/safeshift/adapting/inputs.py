"""From a user's listing of files to a domain."""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch

from safeshift.adapting.cache import Cache
from safeshift.adapting.listing import MISSING, Listing
from safeshift.adapting.model import Model
from safeshift.data.domain import Domain
from safeshift.errors import SafeshiftError
from safeshift.image_cache import ImageCache, named
from safeshift.progress import say

ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Site:
    listing: Listing  # only the images that can be used
    domain: Domain

    def fingerprints(self) -> list[bytes]:
        """Equal for two files with the same pixels, whatever their format."""
        rows = self.domain.rows
        batches = np.array_split(np.arange(len(rows)), len(rows) // ROWS_AT_ONCE + 1)
        return [hashlib.sha256(row.data).digest() for batch in batches for row in rows[batch]]


class Reader:
    """Features are cached for later commands. Decoded pixels last only as long as this one."""

    def __init__(self, model: Model, device: torch.device, cache: Cache) -> None:
        self.backbone, sha256 = None, None
        if model.model.frozen:
            self.backbone, sha256 = model.frozen_backbone(device)
        self.cache = ImageCache(
            cache.lasting, model.model, 3, model.interpolation, sha256, cache.scratch
        )

    def decode(self, name: str, listing: Listing, skip_broken: bool) -> Listing:
        """Find every broken file before the slow work begins."""
        paths = listing.images["path"].tolist()
        digests, broken = self.cache.add(name, paths, torch.get_num_threads())
        images = listing.images.assign(digest=digests)
        reasons = {
            n: broken[d] for n, d in zip(images["name"], digests, strict=True) if d in broken
        }
        faults = reasons | {image: why for image, why in listing.left_out.items() if why == MISSING}
        if faults and not skip_broken:
            raise SafeshiftError(
                f"{listing.origin}: {len(faults):,} image(s) cannot be read:\n{named(faults)}\n"
                "Replace them, or leave them out with --skip-broken."
            )
        usable = Listing(listing.origin, images, listing.left_out).without(reasons)
        if usable.left_out:
            say(f"Left out of {name}, {len(usable.left_out):,}:\n{named(usable.left_out)}")
        return usable

    def open(self, name: str, listing: Listing) -> Site:
        digests = listing.images["digest"].tolist()
        if self.backbone:
            self.cache.embed(name, digests, self.backbone)
        return Site(listing, Domain(name, self.cache.store.open(digests), listing.patients))
