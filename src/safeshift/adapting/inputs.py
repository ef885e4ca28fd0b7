"""From a user's listing of files to a domain."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from safeshift.adapting.cache import Cache
from safeshift.adapting.listing import MISSING, Listing
from safeshift.adapting.model import Model
from safeshift.data.domain import Domain
from safeshift.data.row_keys import (
    copies_per_image,
    disturbed_keys,
    name_key,
    open_disturbed,
    open_names,
)
from safeshift.errors import SafeshiftError
from safeshift.image_cache import ImageCache, named
from safeshift.models.embed import add_names
from safeshift.models.text import has_text_model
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
            self.backbone, sha256 = model.frozen_backbone(device), model.backbone_digest()
        reading = model.model, 3, model.interpolation
        self.cache = ImageCache(
            cache.lasting, *reading, sha256, cache.scratch, model.all_views_sha256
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

    def with_disturbed_copies(self, site: Site) -> Domain:
        assert self.backbone
        images, cache = site.listing.images, self.cache
        keys = disturbed_keys(images["digest"].tolist(), copies_per_image(len(images)))
        cache.store.discard_damaged(keys)
        lacking = images.iloc[[keys[key] for group in cache.store.missing(keys) for key in group]]
        files = dict(zip(lacking["digest"], lacking["path"], strict=True))
        cache.decode(site.domain.name, files, cache.pixels, torch.get_num_threads())
        cache.embed(f"disturbed copies of {site.domain.name}", keys, self.backbone)
        return replace(site.domain, disturbed=open_disturbed(cache.store, keys))

    def embed_names(self, names: list[str], weights: dict[str, Path]) -> NDArray[np.float32] | None:
        if not ((backbone := self.cache.model.text_backbone) and has_text_model(weights[backbone])):
            return None
        self.cache.store.discard_damaged(set(map(name_key, names)))
        add_names(names, self.cache.store, backbone, weights[backbone])
        return open_names(self.cache.store, names)
