"""Unpacking an archive of images so that its folder is either whole or absent."""

import math
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from safeshift.data.sets.base import IMAGE_SUFFIXES
from safeshift.data.transfer import MEGABYTE
from safeshift.errors import SafeshiftError
from safeshift.progress import counted, progress


def unpack_images(
    archive: Path, destination: Path, wanted: Callable[[str], bool], is_zip: bool = False
) -> None:
    staging = destination.with_name(f".{destination.name}.unpacking")
    shutil.rmtree(staging, ignore_errors=True)  # left by a run that was killed
    staging.mkdir()
    try:
        extract = extract_zip if is_zip else extract_tar
        extract(archive, staging.resolve(), wanted, f"Unpacking {destination.name}")
        staging.rename(destination)
    except (EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile) as error:
        raise SafeshiftError(f"{archive} cannot be unpacked: {error}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def extract_zip(archive: Path, folder: Path, wanted: Callable[[str], bool], task: str) -> None:
    with zipfile.ZipFile(archive) as packed:
        names = [n for n in packed.namelist() if n.lower().endswith(IMAGE_SUFFIXES) and wanted(n)]
        for name in counted(names, task, len(names)):
            packed.extract(name, folder)  # it drops ".." and drives, and makes no links


def extract_tar(archive: Path, folder: Path, wanted: Callable[[str], bool], task: str) -> None:
    total = math.ceil(archive.stat().st_size / MEGABYTE)
    with (
        archive.open("rb") as packed,
        tarfile.open(fileobj=packed, mode="r|gz") as members,
        progress(task, total, "MB") as bar,
    ):
        for member in members:
            target = (folder / member.name).resolve()
            if not (member.isfile() or member.isdir()) or not target.is_relative_to(folder):
                raise tarfile.TarError(f"{member.name!r} is a link, or leads out of the folder")
            content = members.extractfile(member)
            if content and member.name.lower().endswith(IMAGE_SUFFIXES) and wanted(member.name):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as output:
                    shutil.copyfileobj(content, output)
            bar.update(math.ceil(packed.tell() / MEGABYTE) - bar.n)
