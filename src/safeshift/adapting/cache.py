"""The user's cache folder: pretrained weights, and room for one command's decoded pixels."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from safeshift.adapting.temporary import PRIVATE, temporary_folder
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, write_text
from safeshift.models.fetch import fetch_weights
from safeshift.progress import say
from safeshift.specs import ModelSettings


@dataclass(frozen=True)
class Cache:
    lasting: Path
    scratch: Path  # removed when the command ends


def cache_folder() -> Path:
    return Path(os.environ.get("SAFESHIFT_CACHE") or platformdirs.user_cache_dir("safeshift"))


@contextmanager
def open_cache() -> Iterator[Cache]:
    """Where the cache cannot be written, as in a read-only home, nothing outlasts the command."""
    folder = cache_folder()
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=PRIVATE)
            scratch = stack.enter_context(temporary_folder(folder, "decoded-", uuid.uuid4().hex))
        except OSError as error:
            say(
                f"Nothing is cached, as {folder} cannot be written ({error.strerror}). "
                "SAFESHIFT_CACHE can name another folder."
            )
            temporary = tempfile.TemporaryDirectory(prefix="safeshift-")
            folder = scratch = Path(stack.enter_context(temporary))
        yield Cache(folder, scratch)


def pretrained_weights(model: ModelSettings, given: Path | None, cache: Cache) -> dict[str, Path]:
    """Each backbone's file."""
    if given is None:
        return {name: fetched(name, cache) for name in model.backbones if model.pretrained}
    if not (model.pretrained and given.is_file()):
        problem = "is not a file" if model.pretrained else "cannot be used with the small backbone"
        raise SafeshiftError(f"The weights {given} {problem}.")
    if given.suffix != ".safetensors":
        raise SafeshiftError(f"{given} is not a .safetensors file. Pickles are never loaded.")
    return {model.backbone: given}


def fetched(backbone: str, cache: Cache) -> Path:
    name = Path("backbones", f"{backbone}.safetensors")
    if is_sound(cache_folder() / name):  # a cache that cannot be written can still be read
        return cache_folder() / name
    fetch_weights(backbone, path := cache.lasting / name)
    write_text(path.with_suffix(".sha256"), file_digest(path))
    return path


def is_sound(weights: Path) -> bool:
    """A file that the user put there has no checksum."""
    checksum = weights.with_suffix(".sha256")
    return weights.exists() and (
        not checksum.exists() or checksum.read_bytes() == file_digest(weights).encode()
    )
