"""What a method's file declares, read from its source because importing it would import torch."""

import ast
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from safeshift import kinds
from safeshift.errors import SafeshiftError
from safeshift.workflow.code import PACKAGE, syntax_tree


def method_names() -> list[str]:
    return sorted(path.stem for path in (PACKAGE / "methods").glob("[a-z]*.py"))


@cache
def lineage(method: str) -> list[ast.ClassDef]:
    """The file's method class, then those of the methods that it derives from."""
    tree = syntax_tree(f"safeshift.methods.{method}")
    parents = {
        alias.asname or alias.name: (node.module or "").rpartition(".")[2]
        for node in tree.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            for base in map(ast.unparse, node.bases):
                if parents.get(base) in ("base", "fitted"):
                    return [node]
                if parents.get(base) in method_names():
                    return [node, *lineage(parents[base])]
    raise SafeshiftError(f"methods/{method}.py defines no subclass of Method.")


def members(method: str) -> list[ast.stmt]:
    return [statement for definition in lineage(method) for statement in definition.body]


@cache
def adapts(method: str) -> bool:
    for statement in members(method):
        match statement:
            case ast.Assign(targets=[ast.Name("adapts")], value=ast.Constant(value)):
                return bool(value)
    return True


@cache
def is_fitted(method: str) -> bool:
    return "Fitted" in map(ast.unparse, lineage(method)[-1].bases)


@cache
def options_model(method: str) -> type[BaseModel]:
    """A validator for the keyword-only arguments of the method's `__init__`."""
    fields: dict[str, Any] = {}
    for statement in members(method):
        if isinstance(statement, ast.FunctionDef) and statement.name == "__init__":
            arguments = statement.args
            for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
                kind = ast.unparse(argument.annotation) if argument.annotation else "Any"
                fields[argument.arg] = (kind, ast.literal_eval(default) if default else ...)
            break
    config = ConfigDict(extra="forbid")
    return create_model(method, __config__=config, __module__=kinds.__name__, **fields)
