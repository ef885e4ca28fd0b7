"""lock.json: the released code, and the version of the numbers that it gives.

Results are named by that version, so a release that changes no number finds them again. Any edit
since the lock was written gives another version. `safeshift lock` renews it.
"""

from functools import cache
from pathlib import Path
from typing import Any

from safeshift.code import Code
from safeshift.files import key_of, read_json

LOCK = Path(__file__).with_name("lock.json")
FEATURES = "frozen features"
SHARED = "shared code"  # its version stands in for that of a method that the lock does not know


@cache
def locked() -> dict[str, Any]:
    return read_json(LOCK)


def edited(code: Code) -> Code:
    return {name: found for name, found in code.items() if locked()["code"].get(name) != found}


def version_of(name: str, code: Code) -> str:
    released = locked()["versions"].get(name, locked()["versions"][SHARED])
    return key_of(released, edits) if (edits := edited(code)) else released
