"""Writing a working copy of the workflow."""

import shutil
from pathlib import Path

from safeshift.errors import SafeshiftError

# pyproject.toml puts these in the wheel.
WORKFLOW = (
    "Snakefile",
    "params.yaml",
    "dvc.yaml",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitignore",
    "rules",
    "profiles",
    "experiments",
    "docs",
)


def packaged_workflow() -> Path:
    package = Path(__file__).parents[1]
    checkout = package.parents[1]
    editable = package.parent.name == "src" and (checkout / "Snakefile").exists()
    return checkout if editable else package.with_name("safeshift_workflow")


def write_workflow(destination: Path) -> None:
    origin = packaged_workflow()
    if destination.is_file():
        raise SafeshiftError(f"{destination} is a file. Name a folder.")
    if taken := [name for name in WORKFLOW if (destination / name).exists()]:
        raise SafeshiftError(f"{destination} already has {', '.join(taken)}. Nothing was written.")
    for name in WORKFLOW:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copytree if (origin / name).is_dir() else shutil.copyfile
        copy(origin / name, destination / name)
