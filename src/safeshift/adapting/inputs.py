"""From a user's image files to the rows that a network reads, through the workflow's cache."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from safeshift.adapting.cache import Cache
from safeshift.adapting.listing import MISSING, Listing
from safeshift.adapting.model import BACKBONE, Model
from safeshift.code import code_of
from safeshift.data.preprocess import NAMED_AT_MOST, decode_new, hash_files
from safeshift.data.store import RowStore
from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.progress import say
from safeshift.training.embed import add_features
from safeshift.training.feed import Feed


@dataclass(frozen=True)
class Images:
    listing: Listing  # only those that can be used, each with its file's `digest`
    feed: Feed

    def fingerprints(self) -> list[bytes]:
        """Equal for two files with the same pixels, whatever their format."""
        rows = self.feed.rows
        batches = np.array_split(np.arange(len(rows)), len(rows) // self.feed.batch_size + 1)
        return [hashlib.sha256(row.data).digest() for batch in batches for row in rows[batch]]


class Reader:
    """Features are cached for later commands. Decoded pixels last only as long as this one."""

    def __init__(self, model: Model, device: torch.device, cache: Cache) -> None:
        self.model, self.interpolation, self.device = model.settings, model.interpolation, device
        self.pixels = self.store = RowStore(cache.scratch)
        self.backbone = model.backbone(device)
        if self.backbone is not None:
            weights = hashlib.sha256()
            for tensor in model.state(BACKBONE).values():
                weights.update(tensor.contiguous().numpy().tobytes())
            code = code_of("safeshift.data.images", "safeshift.training.embed")
            view = self.model.image_size, self.model.crop, self.interpolation
            network = self.model.backbone, weights.hexdigest(), self.model.feature_precision
            self.store = RowStore(cache.lasting / f"features-{key_of(view, network, code)}")

    def decode(self, side: str, listing: Listing, skip_broken: bool) -> Listing:
        """Find every broken file before the slow work begins."""
        files = listing.images["path"]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            # Not the workflow's memo of hashes, which would put users' paths in the cache.
            digests = list(hash_files(f"the {side}", files, pool))
            self.store.discard_damaged(set(digests))
            stored = self.store.locations()
            paths = {d: path for d, path in zip(digests, files, strict=True) if d not in stored}
            size, filter_ = self.model.image_size, self.interpolation
            broken = decode_new(f"the {side}", paths, self.pixels, size, 3, pool, filter_)
        images = listing.images.assign(digest=digests)
        reasons = {
            image.name: broken[image.digest].removeprefix(f"{paths[image.digest]}: ")
            for image in images[images["digest"].isin(broken)].itertuples()
        }
        faults = reasons | {name: why for name, why in listing.left_out.items() if why == MISSING}
        if faults and not skip_broken:
            raise SafeshiftError(
                f"{listing.origin}: {len(faults):,} image(s) cannot be read:\n{named(faults)}\n"
                "Replace them, or leave them out with --skip-broken."
            )
        usable = Listing(listing.origin, images, listing.left_out).without(reasons)
        if usable.left_out:
            say(f"Left out of the {side}, {len(usable.left_out):,}:\n{named(usable.left_out)}")
        return usable

    def open(self, side: str, listing: Listing) -> Images:
        digests = listing.images["digest"].tolist()
        if self.backbone is not None:
            add_features(f"the {side}", digests, self.pixels, self.store, self.backbone, self.model)
        return Images(listing, Feed(self.store.open(digests), self.model, self.device))


def named(reasons: dict[str, str]) -> str:
    lines = [f"  {name}: {why}" for name, why in list(reasons.items())[:NAMED_AT_MOST]]
    more = len(reasons) - len(lines)
    return "\n".join(lines + [f"  and {more:,} more"] * bool(more))
