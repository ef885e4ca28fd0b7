"""From a user's image files to the rows that a network reads, through the workflow's cache."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from safeshift.adapting.cache import cache_folder, scratch_folder
from safeshift.adapting.listing import MISSING, Listing
from safeshift.data.preprocess import NAMED_AT_MOST, decode_new, hash_files
from safeshift.data.store import RowStore
from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.models.backbones import Backbone
from safeshift.progress import say
from safeshift.specs import ModelSettings
from safeshift.training.embed import add_features
from safeshift.training.feed import Feed
from safeshift.workflow.code import code_keys


@dataclass(frozen=True)
class Images:
    listing: Listing  # only those that can be used, each with its file's `digest`
    feed: Feed

    def fingerprints(self) -> list[bytes]:
        """Equal for two files with the same pixels, whatever their format."""
        return [hashlib.sha256(row.tobytes()).digest() for row in self.feed.rows.rows]


class Reader:
    """Features are cached for later commands. Decoded pixels last only as long as this one."""

    def __init__(
        self, model: ModelSettings, backbone: Backbone | None, device: torch.device, scratch: Path
    ) -> None:
        self.model, self.backbone, self.device = model, backbone, device
        self.pixels = self.store = RowStore(scratch)
        if backbone is not None:
            weights = hashlib.sha256()
            for tensor in backbone.state_dict().values():
                weights.update(tensor.contiguous().numpy().tobytes())
            code = code_keys("safeshift.data.images", "safeshift.training.embed")
            key = key_of(model.backbone, model.image_size, model.crop, weights.hexdigest(), code)
            self.store = RowStore(cache_folder() / f"features-{key}")
            backbone.to(device)

    def decode(self, side: str, listing: Listing, skip_broken: bool) -> Listing:
        """Find every broken file before the slow work begins."""
        files = listing.images["path"]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            # Not the workflow's memo of hashes, which would put users' paths in the cache.
            digests = list(hash_files(f"the {side}", files, pool))
            stored = self.store.locations()
            paths = {d: path for d, path in zip(digests, files, strict=True) if d not in stored}
            broken = decode_new(f"the {side}", paths, self.pixels, self.model.image_size, 3, pool)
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


@contextmanager
def reading(
    model: ModelSettings, backbone: Backbone | None, device: torch.device
) -> Iterator[Reader]:
    with scratch_folder() as scratch:
        yield Reader(model, backbone, device, scratch)


def named(reasons: dict[str, str]) -> str:
    lines = [f"  {name}: {why}" for name, why in list(reasons.items())[:NAMED_AT_MOST]]
    more = len(reasons) - len(lines)
    return "\n".join(lines + [f"  and {more:,} more"] * bool(more))
