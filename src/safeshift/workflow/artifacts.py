"""Taking files from `artifacts/`, the folder that DVC fills, into the working store.

DVC deletes and resets its outputs freely. So nothing lives in `artifacts/`: it mirrors parts of
`results/` and `data/cache/`, by hard links.
"""

import os
import shutil
from pathlib import Path

from safeshift.files import atomic, read_json, write_json

ARTIFACTS = Path("artifacts")


def shared_fingerprint(domain: str) -> Path:
    return ARTIFACTS / "fingerprints" / f"{domain}.json"


def shared_description(own_set: str) -> Path:
    return ARTIFACTS / "sets" / f"{own_set}.json"


def kept(pulled: Path, copy: Path) -> Path:
    """A copy of what DVC brought, since it empties artifacts/ in mid-repro."""
    if pulled.exists():
        write_json(copy, read_json(pulled))
    return copy


def link(source: Path, destination: Path) -> None:
    """Safe to share an inode, because no stored file is ever changed in place."""
    with atomic(destination) as temporary:
        try:
            os.link(source, temporary)
        except OSError:  # another file system, or one without hard links
            shutil.copyfile(source, temporary)


def adopt(folder: Path) -> None:
    """Bring in the files of `folder` that were pulled and are missing here."""
    if not (ARTIFACTS / folder).is_dir():
        return
    pulled = [path for path in (ARTIFACTS / folder).rglob("*") if path.is_file()]
    # Files that vouch for others come last, so that an interruption leaves no false promise.
    for path in sorted(pulled, key=lambda path: path.name.startswith(("run.json", "complete-"))):
        if not (local := path.relative_to(ARTIFACTS)).exists():
            link(path, local)
