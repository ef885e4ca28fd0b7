"""Hashes, and writes that leave either the whole file or none of it."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from itertools import takewhile
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from safeshift.errors import SafeshiftError

KEY_LENGTH = 16


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The real name comes last, because libraries choose the format by suffix.
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def writing_errors() -> Iterator[None]:
    """A full disk or a forbidden folder is the user's to mend, and needs no traceback."""
    try:
        yield
    except OSError as error:
        raise SafeshiftError(str(error)) from error


def absent_folders(folder: Path) -> list[Path]:
    """Those that writing in `folder` would have to make, the deepest first."""
    line = [folder.absolute(), *folder.absolute().parents]
    return list(takewhile(lambda path: not os.path.lexists(path), line))


def can_write_in(folder: Path) -> bool:
    nearest = absent[-1].parent if (absent := absent_folders(folder)) else folder
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK)


def as_path(given: Any, name: str) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        kind = type(given).__name__
        raise SafeshiftError(f"{name} must be the path of a file or folder, and not a {kind}.")
    return Path(given)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False, default=as_json) + "\n")


def as_json(value: Any) -> Any:
    if isinstance(value, Path):
        return value.as_posix()
    return {field.name: getattr(value, field.name) for field in fields(value)}


def from_json(kind: Any, value: Any) -> Any:
    """Undoes `as_json`, by the types of a dataclass's fields. Training runs without pydantic."""
    origin, inner = get_origin(kind), get_args(kind)
    if value is None:
        return None
    if is_dataclass(kind) and isinstance(kind, type):
        types = {field.name: field.type for field in fields(kind)}
        return kind(**{name: from_json(types[name], item) for name, item in value.items()})
    if origin is dict:
        return {name: from_json(inner[1], item) for name, item in value.items()}
    if origin in (list, tuple):
        return origin(from_json(inner[0], item) for item in value)
    if origin is UnionType:  # with None
        return from_json(inner[0], value)
    return Path(value) if kind is Path else value


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_cached_json(path: Path) -> Any:
    """None if it is absent or damaged, since it can be made again."""
    with suppress(OSError, ValueError):
        return read_json(path)
    return None


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_of(*values: Any) -> str:
    """A short name that changes whenever one of the JSON values does."""
    text = json.dumps(values, sort_keys=True, default=as_json)
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]
