"""From a user's listing of files to a domain."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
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
from safeshift.data.store import RowStore
from safeshift.errors import SafeshiftError
from safeshift.image_cache import ImageCache, named
from safeshift.models.backbones import Backbone
from safeshift.models.embed import add_names
from safeshift.models.text import has_text_model
from safeshift.progress import say
from safeshift.specs import Precision

HASH_BYTES = 16


@dataclass(frozen=True)
class Site:
    listing: Listing  # only the images that can be used
    domain: Domain


def decoded(name: str, listing: Listing, model: Model, cache: Cache, skip_broken: bool) -> Listing:
    """Find every broken file before the slow work begins.

    The images gain `digest`, and `pixels`, which is equal for one picture in two formats.
    """
    images = pixel_cache(model, cache)
    paths, hashes = listing.images["path"].tolist(), hash_store(images)
    digests, broken = images.add(name, paths, torch.get_num_threads(), hashes)
    found = listing.images.assign(digest=digests)
    reasons = {n: broken[d] for n, d in zip(found["name"], digests, strict=True) if d in broken}
    faults = reasons | {image: why for image, why in listing.left_out.items() if why == MISSING}
    if faults and not skip_broken:
        raise SafeshiftError(
            f"{listing.origin}: {len(faults):,} image(s) cannot be read:\n{named(faults)}\n"
            "Replace them, or leave them out with --skip-broken."
        )
    usable = Listing(listing.origin, found, listing.left_out).without(reasons)
    if usable.left_out:
        say(f"Left out of {name}, {len(usable.left_out):,}:\n{named(usable.left_out)}")
    pixels = pixel_hashes(usable.images["digest"].tolist(), images.pixels, hashes)
    return replace(usable, images=usable.images.assign(pixels=pixels))


def pixel_cache(model: Model, cache: Cache) -> ImageCache:
    return ImageCache(cache.lasting, model.model, 3, model.interpolation, None, cache.scratch)


def hash_store(images: ImageCache) -> RowStore:
    """Of the pixels of each file that was ever decoded."""
    return RowStore(images.folder / f"hashes-of-{images.pixels.folder.name}")


def pixel_hashes(digests: list[str], pixels: RowStore, hashes: RowStore) -> list[str]:
    locations = pixels.locations()
    for group in hashes.missing(digests):
        rows, each = pixels.open(group, locations), np.arange(len(group))[:, None]
        found = [hashlib.sha256(rows[at].data).digest()[:HASH_BYTES] for at in each]
        hashes.add(group, np.frombuffer(b"".join(found), np.uint8).reshape(len(group), -1))
    return [row.tobytes().hex() for row in hashes.open(digests)[np.arange(len(digests))]]


class Reader:
    """Features are cached for later commands. Decoded pixels last only as long as this one."""

    def __init__(
        self, model: Model, device: torch.device, cache: Cache, precision: Precision = "float32"
    ) -> None:
        self.model, self.device = model, device
        self.cache = replace(
            pixel_cache(model, cache),
            model=replace(model.model, feature_precision=precision),
            backbone_sha256=model.backbone_digest if model.model.frozen else None,
            fuller_sha256=model.all_views_sha256,
        )

    @cached_property
    def backbone(self) -> Backbone:
        return self.model.frozen_backbone(self.device, self.cache.model.feature_precision)

    def open(self, name: str, listing: Listing) -> Site:
        digests = listing.images["digest"].tolist()
        self.fill(name, listing, {digest: at for at, digest in enumerate(digests)})
        return Site(listing, Domain(name, self.cache.store.open(digests), listing.patients))

    def with_disturbed_copies(self, site: Site) -> Domain:
        digests = site.listing.images["digest"].tolist()
        keys = disturbed_keys(digests, copies_per_image(len(digests)))
        self.fill(f"disturbed copies of {site.domain.name}", site.listing, keys)
        return replace(site.domain, disturbed=open_disturbed(self.cache.store, keys))

    def fill(self, name: str, listing: Listing, keys: Mapping[str, int]) -> None:
        """Compute the rows that the cache lacks. `keys` give each one's image in the listing."""
        cache = self.cache
        cache.store.discard_damaged(keys)
        if not (lacking := [keys[key] for group in cache.store.missing(keys) for key in group]):
            return
        files = dict(listing.images.iloc[lacking][["digest", "path"]].to_numpy())
        if faults := cache.decode(name, files, cache.pixels, torch.get_num_threads()):
            reasons = named({files[digest]: why for digest, why in faults.items()})
            raise SafeshiftError(f"Some images can no longer be read:\n{reasons}")
        if cache.model.frozen:
            cache.embed(name, keys, self.backbone)

    def embed_names(self, names: list[str], weights: dict[str, Path]) -> NDArray[np.float32] | None:
        if not ((backbone := self.cache.model.text_backbone) and has_text_model(weights[backbone])):
            return None
        self.cache.store.discard_damaged(set(map(name_key, names)))
        add_names(names, self.cache.store, backbone, weights[backbone])
        return open_names(self.cache.store, names)
