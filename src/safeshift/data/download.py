"""Completing a copy of an open set, around whatever its folder already holds."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from safeshift.data.object_sets import OBJECT_SETS
from safeshift.data.sets.objects import ObjectDomain
from safeshift.data.sets.public import PublicSet
from safeshift.data.sets.registry import HOSPITALS
from safeshift.data.sources import RemoteFile, Source
from safeshift.data.transfer import TransferError, fetch, mismatch, partial_path, size_of
from safeshift.data.unpack import unpack_images
from safeshift.errors import SafeshiftError
from safeshift.progress import say


def download(name: str, data_root: Path, source: Source) -> None:
    data_set = HOSPITALS[name].under(data_root, name)
    folder = data_set.folder
    if is_complete(data_set):
        say(f"{name}: {folder} has the labels and every image that they list.")
        return
    with writing_to(folder):
        complete(data_set, source)


def download_objects(name: str, data_root: Path, archives: Mapping[str, RemoteFile]) -> None:
    """Fetch the archives of the domains that the data root lacks."""
    folder = data_root / name
    absent = [d for d in archives if not ObjectDomain(OBJECT_SETS[name], d, data_root).has_labels()]
    files = list(dict.fromkeys(archives[domain] for domain in absent))
    if not files:
        say(f"{name}: {data_root} has every domain.")
        return
    say(f"{name}: {len(files)} archive(s) of unpublished size to download into {folder}.")
    with writing_to(folder):
        for file in files:
            add_images(file, folder, lambda member: True)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".download.lock", timeout=0):
            yield
    except Timeout as error:
        raise SafeshiftError(f"Another download is writing to {folder}.") from error
    except OSError as error:
        raise SafeshiftError(f"Cannot write to {folder}: {error}") from error


def complete(data_set: PublicSet, source: Source) -> None:
    folder = data_set.folder
    tables = [files for table, files in source.tables.items() if not data_set.find_table(table)]
    archives = [file for file in source.archives if not destination(file, folder).is_dir()]
    remote = [files[0] for files in tables] + [a for a in archives if not placed(a, folder)]
    remaining = sum(file.size - size_of(partial_path(file, folder)) for file in remote)
    say(f"{data_set.name}: up to {in_bytes(remaining)} to download into {folder}.")

    for files in tables:
        file, fetched = fetch_any(files, folder)
        fetched.replace(folder / file.name)
    if not archives or is_complete(data_set):
        return
    require_room(archives, folder)

    def is_new(member: str) -> bool:
        """A second copy of an image that was unpacked by hand would make the set ambiguous."""
        return data_set.image_key(member) not in data_set.image_files

    for file in archives:
        add_images(file, folder, is_new)


def add_images(file: RemoteFile, folder: Path, wanted: Callable[[str], bool]) -> None:
    archive = placed(file, folder)
    if archive and (problem := mismatch(file, archive)):
        raise SafeshiftError(
            f"{archive} is not the published file: {problem}. Delete or replace it, and run again."
        )
    archive = archive or fetch_any([file], folder)[1]
    unpack_images(archive, destination(file, folder), wanted, file.name.endswith(".zip"))
    partial_path(file, folder).unlink(missing_ok=True)


def fetch_any(files: Sequence[RemoteFile], folder: Path) -> tuple[RemoteFile, Path]:
    problems: list[str] = []
    for file in files:
        if problems:
            say(f"{problems[-1]}. Trying {file.url} instead.")
        try:
            return file, fetch(file, folder)
        except TransferError as error:
            problems.append(str(error))
    listing = "".join(f"  {problem}\n" for problem in problems)
    raise SafeshiftError(
        f"{files[0].name} could not be downloaded:\n{listing}"
        f"Run the command again to resume, or save the file by hand as {folder / files[0].name} "
        "and then run it again."
    )


def require_room(archives: Sequence[RemoteFile], folder: Path) -> None:
    # PNG files hardly compress, and one archive at a time lies beside its unpacked images.
    sizes = [file.size for file in archives]
    fetched = sum(size_of(partial_path(file, folder)) for file in archives)
    needed, free = sum(sizes) + max(sizes) - fetched, shutil.disk_usage(folder).free
    if free < needed:
        raise SafeshiftError(
            f"The images need {in_bytes(needed)}, and {folder} has {in_bytes(free)} free. "
            "Make room, or choose another data root."
        )


def is_complete(data_set: PublicSet) -> bool:
    return data_set.has_labels() and set(data_set.read()["image"]) <= data_set.image_files.keys()


def placed(file: RemoteFile, folder: Path) -> Path | None:
    """An archive that the user saved, perhaps in a subfolder."""
    found = [path for depth in ("", "*/", "*/*/") for path in folder.glob(depth + file.name)]
    return found[0] if found else None


def destination(file: RemoteFile, folder: Path) -> Path:
    return folder / file.name.partition(".")[0]


def in_bytes(size: int) -> str:
    return tqdm.format_sizeof(size, "B")
