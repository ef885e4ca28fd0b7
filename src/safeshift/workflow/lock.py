"""Renewing lock.json. A version is kept only where short runs give the bytes that they gave."""

import inspect
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from safeshift import kinds, registry
from safeshift.code import code_of
from safeshift.errors import SafeshiftError
from safeshift.files import key_of, write_json
from safeshift.lock import LOCK, SHARED, locked

REFERENCE = "safeshift.workflow.reference"
SOURCE = LOCK.parents[1]


def git(*arguments: str) -> bytes:
    try:
        return subprocess.run(
            ["git", *arguments], cwd=SOURCE, check=True, capture_output=True
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise SafeshiftError(
            f"The lock is renewed in a git clone, and {SOURCE} is none."
        ) from error


def reference_runs(source: Path) -> dict[str, list[str]]:
    """For each name in that tree's lock: its version there, and a hash of its numbers."""
    env = os.environ | {"PYTHONPATH": str(source), "SAFESHIFT_DEVICE": "cpu"}
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", REFERENCE]
        done = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SafeshiftError(f"The reference runs of {source} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def renew(changed: Collection[str]) -> list[str]:
    """Compare with the commit that last wrote the lock. Return the names whose version is new."""
    commit = git("log", "-1", "--format=%H", "--", str(LOCK)).decode().strip()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        ZipFile(BytesIO(git("archive", "--format=zip", commit))).extractall(folder)
        before, after = pool.map(reference_runs, [Path(folder), SOURCE])
    if unknown := set(changed) - set(after):
        raise SafeshiftError(f"The lock has no {unknown.pop()!r}. It has: {', '.join(after)}.")
    earlier, versions = locked()["versions"], {}
    differing = {*changed, *(n for n in after if n in before and before[n][1] != after[n][1])}
    for name, (version, _) in sorted(after.items()):
        is_same = name in before and name not in differing and not (name == SHARED and differing)
        versions[name] = before[name][0] if is_same else version
        if changed and name in (*changed, SHARED) and version == before.get(name, [None])[0]:
            versions[name] = key_of(version)  # the lock had let the edit pass
    write_json(LOCK, {"versions": versions} | current_code())
    return [name for name in versions if versions[name] != earlier.get(name)]


def current_code() -> dict[str, Any]:
    names = registry.built_in()
    code = {module: key for name in names for module, key in registry.run_code(name).items()}
    code[REFERENCE] = code_of(REFERENCE)[REFERENCE]  # so that both sides of a renewal have one
    return {"code": dict(sorted(code.items())), "traits": {name: traits_of(name) for name in names}}


def traits_of(method: str) -> dict[str, Any]:
    def spelt(kind: Any) -> str:
        named = (name for name, known in vars(kinds).items() if known is kind)
        return next(named, inspect.formatannotation(kind))

    traits = registry.inspected(method)
    options = {name: [spelt(kind), *default] for name, (kind, *default) in traits.options.items()}
    return vars(traits) | {"options": options}
