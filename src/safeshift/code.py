"""Hashes of source code that ignore comments, docstrings, layout and Python's version."""

import ast
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from safeshift.files import key_of

Code = dict[str, str]  # the hash of each module

# These cannot change a number, so editing them outdates nothing.
INERT = ("code", "errors", "files", "gpus", "kinds", "lock", "progress", "registry")


@cache
def source_of(module: str) -> Path | None:
    """Found without importing the packages above it, which may import torch."""
    top, *rest = module.split(".")
    if not (spec := find_spec(top)):
        return None
    places = [Path(root, *rest) for root in spec.submodule_search_locations or ()]
    files = [file for at in places for file in (at / "__init__.py", at.with_suffix(".py"))]
    return next(filter(Path.is_file, files if rest else [Path(spec.origin or "")]), None)


@cache
def imported_by(module: str, source: bytes) -> set[str]:
    package = (
        module if str(source_of(module)).endswith("__init__.py") else module.rpartition(".")[0]
    )
    names: set[str] = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names.update([origin], (f"{origin}.{alias.name}" for alias in node.names))
    return names - {"safeshift", *(f"safeshift.{name}" for name in INERT)}


def essence(node: Any) -> Any:
    """Like ast.dump, whose output differs between versions of Python in its empty fields."""
    if isinstance(node, list):
        return [essence(item) for item in node if not is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.JoinedStr):  # some versions pad an f-string with empty text
        return essence([part for part in node.values if getattr(part, "value", None) != ""])
    fields = {name: essence(value) for name, value in ast.iter_fields(node) if value is not None}
    return [type(node).__name__, {name: value for name, value in fields.items() if value != []}]


def is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def hash_of(source: bytes) -> str:
    return key_of(essence(ast.parse(source)))


def read_source(module: str) -> bytes:
    return path.read_bytes() if (path := source_of(module)) else b""


@cache
def code_of(*modules: str) -> Code:
    """The modules, and all that they build on in their own packages and in safeshift."""
    packages = {"safeshift", *(module.partition(".")[0] for module in modules)}
    found: dict[str, bytes] = {}
    waiting = set(modules)
    while waiting:
        found |= {module: read_source(module) for module in waiting}
        imported = {name for module in waiting for name in imported_by(module, found[module])}
        ours = {name for name in imported if name.partition(".")[0] in packages}
        waiting = set(filter(source_of, ours - set(found)))
    return {module: hash_of(found[module]) for module in sorted(found)}


def changed_since(code: Code) -> list[str]:
    """The modules whose files, read afresh, no longer have these hashes."""
    return [module for module, known in code.items() if hash_of(read_source(module)) != known]
