"""The methods: one for each file in methods/, and one for each entry point of other packages."""

import inspect
from dataclasses import dataclass
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safeshift.code import Code, code_of
from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.lock import edited, locked, version_of

if TYPE_CHECKING:
    from safeshift.methods.parts.base import Method

ENTRY_POINTS = "safeshift.methods"
TRAINING = ("safeshift.training.run", "safeshift.models.embed")


@dataclass(frozen=True)
class Traits:
    """What planning needs to know of a method."""

    adapts: bool
    has_unadapted: bool
    reads_other_findings: bool
    answers_from_loop: bool
    options: dict[str, list[Any]]  # each one's type, then its default if it has one


@cache
def built_in() -> list[str]:
    return sorted(path.stem for path in Path(__file__).with_name("methods").glob("[a-z]*.py"))


@cache
def installed() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=ENTRY_POINTS)}


def method_names() -> list[str]:
    return sorted({*built_in(), *installed()})


def module_of(name: str) -> str:
    if name not in built_in() and name not in installed():
        raise SafeshiftError(
            f"There is no method {name!r}. There are: {', '.join(method_names())}."
        )
    return f"safeshift.methods.{name}" if name in built_in() else installed()[name].module


def method_class(name: str) -> type["Method"]:
    from safeshift.methods.parts.base import Method

    module = module_of(name)
    if name in built_in() or not installed()[name].attr:
        members = vars(import_module(module)).values()
        found = [member for member in members if getattr(member, "__module__", "") == module]
    else:
        found = [installed()[name].load()]
    for member in found:
        if isinstance(member, type) and issubclass(member, Method):
            return member
    raise SafeshiftError(f"For the method {name!r}, {module} defines no subclass of Method.")


def run_code(name: str) -> Code:
    return code_of(*TRAINING, module_of(name))


@cache
def run_version(name: str) -> str:
    version = version_of(name, run_code(name))
    return version if name in built_in() else key_of(version, installed()[name].value)


@cache
def traits(name: str) -> Traits:
    """From the lock while that holds, because importing torch would slow every dry run."""
    own_files = [module for module in edited(code_of(module_of(name))) if ".methods." in module]
    if name in locked()["traits"] and not own_files:
        return Traits(**locked()["traits"][name])
    return inspected(name)


def inspected(name: str) -> Traits:
    from torch import Tensor

    from safeshift.methods.parts.base import Method

    found, options = method_class(name), {}
    for argument in inspect.signature(found.__init__, eval_str=True).parameters.values():
        if argument.kind is argument.KEYWORD_ONLY:
            kind = Any if argument.annotation is argument.empty else argument.annotation
            options[argument.name] = kind, argument.default
        elif argument.kind is argument.VAR_KEYWORD:
            for owner in reversed(found.__mro__[: found.__mro__.index(Method)]):
                for option, kind in inspect.get_annotations(owner, eval_str=True).items():
                    options[option] = kind, getattr(found, option, argument.empty)
    stated = {
        option: [kind] if default is inspect.Parameter.empty else [kind, default]
        for option, (kind, default) in options.items()
        if kind is not Tensor  # a buffer
    }
    flags = found.adapts, hasattr(found, "unadapted"), found.reads_other_findings
    return Traits(*flags, found.answers_from_loop, stated)
