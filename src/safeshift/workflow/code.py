"""Hashes of source code that ignore comments, docstrings, layout and Python's version."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from safeshift.files import file_digest, key_of

PACKAGE = Path(__file__).parent.parent

# These cannot change a number, so editing them makes nothing due.
INERT = {f"safeshift.{name}" for name in ("errors", "files", "gpus", "kinds", "progress")}


def source_of(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def syntax_tree(module: str) -> ast.Module:
    return ast.parse(source_of(module).read_bytes(), filename=source_of(module))


def imported_by(module: str) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(syntax_tree(module)):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = module.split(".")[: -node.level] if node.level else []
            origin = ".".join([*package, *filter(None, [node.module])])
            names.update([origin], (f"{origin}.{alias.name}" for alias in node.names))
    ours = {name for name in names if name.startswith("safeshift.")}
    return {name for name in ours - INERT if source_of(name).is_file()}


def closure(*modules: str) -> set[str]:
    """The modules, and all of this package's that they build on."""
    found: set[str] = set()
    waiting = set(modules)
    while waiting:
        found |= waiting
        waiting = {name for module in waiting for name in imported_by(module)} - found
    return found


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
def module_key(module: str) -> str:
    return key_of(essence(syntax_tree(module)))


@cache
def code_keys(*modules: str) -> dict[str, str]:
    return {module: module_key(module) for module in sorted(closure(*modules))}


def changed_since(keys: dict[str, str]) -> list[str]:
    """The modules whose files, read afresh, no longer have these keys."""
    files = {module: source_of(module).read_bytes() for module in keys}
    return [name for name, text in files.items() if key_of(essence(ast.parse(text))) != keys[name]]


def run_code(method: str) -> dict[str, str]:
    return code_keys("safeshift.training.run", f"safeshift.methods.{method}")


@cache
def report_code(module: str) -> str:
    resources = sorted((PACKAGE / "reporting" / "resources").glob("*.*"))
    return key_of(
        code_keys(module, "safeshift.reporting.build"), [file_digest(path) for path in resources]
    )
