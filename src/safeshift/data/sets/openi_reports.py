"""The MeSH major headings of Open-i's reports, from NLM's XML or from Kaggle's table."""

import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from safeshift.data.sets.tables import read_table, simplified
from safeshift.errors import SafeshiftError


def read_headings(path: Path) -> dict[int, set[str]]:
    """Each report's headings, simplified, by its uid."""
    if path.is_dir():
        reports = dict(parse(str(file), file.read_bytes()) for file in report_files(path))
    elif path.suffix == ".tgz":
        reports = dict(parse(name, content) for name, content in packed_reports(path))
    else:
        table = read_table(path, ["uid", "MeSH"])
        uids = table.integers("uid")
        table.require_unique(uids, "uid")
        terms = table.cells["MeSH"].str.split(";")
        reports = dict(zip(uids, map(headings, terms), strict=True))
    if not reports:
        raise SafeshiftError(f"{path} holds no XML reports.")
    return reports


def report_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if is_report(file.name))


def is_report(name: str) -> bool:
    return name.lower().endswith(".xml") and not Path(name).name.startswith(".")


def packed_reports(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and is_report(member.name):
                    content = archive.extractfile(member)
                    assert content is not None
                    yield f"{member.name} in {path}", content.read()
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        raise SafeshiftError(
            f"{path} is not a whole archive of reports. Delete it and download it again."
        ) from error


def parse(name: str, content: bytes) -> tuple[int, set[str]]:
    try:
        report = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise SafeshiftError(f"{name} is not valid XML: {error}") from error
    element = report.find("uId")
    uid = re.fullmatch(r"CXR(\d+)", "" if element is None else element.get("id", ""))
    if not uid:
        raise SafeshiftError(f'{name} has no element such as <uId id="CXR1"/>.')
    # The <automatic> terms were mined from the text; only <major> ones were coded by hand.
    return int(uid[1]), headings(major.text or "" for major in report.iterfind("MeSH/major"))


def headings(terms: Iterable[str]) -> set[str]:
    """A term is a heading and its qualifiers, as in Pleural Effusion/right/small."""
    return {simplified(term.partition("/")[0]) for term in terms} - {""}
