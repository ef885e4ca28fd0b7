"""Fetching one file, going on from where an earlier attempt stopped."""

import hashlib
import math
import os
import time
from pathlib import Path

import requests
import urllib3

from safeshift.data.sources import GIT_BLOB, RemoteFile
from safeshift.errors import SafeshiftError
from safeshift.progress import progress, say

MEGABYTE = 10**6
PAUSES = (1.0, 5.0, 20.0)  # seconds before each retry; an attempt that gains ground resets them
PATIENCE = 60  # seconds without a connection or a byte
BUSY = (408, 429, 500, 502, 503, 504)


class TransferError(SafeshiftError):
    pass


class InterruptedTransferError(TransferError):
    """Worth another attempt."""


def partial_path(file: RemoteFile, folder: Path) -> Path:
    return folder / f".{file.name}.part"


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def fetch(file: RemoteFile, folder: Path) -> Path:
    """Return the file, whole and checked, still under its hidden name."""
    partial = partial_path(file, folder)
    furthest, failures = size_of(partial), 0
    while size_of(partial) < (file.size or math.inf):
        try:
            append_rest(file, partial)
            break
        except (
            InterruptedTransferError,
            requests.RequestException,
            urllib3.exceptions.HTTPError,
        ) as error:
            if size_of(partial) > furthest:
                furthest, failures = size_of(partial), 0
            if failures == len(PAUSES):
                raise TransferError(f"{file.name}: {error}") from error
            say(f"{error}. Trying again.")
            time.sleep(PAUSES[failures])
            failures += 1
    if problem := mismatch(file, partial):
        partial.unlink()
        raise TransferError(f"{file.url} sent the wrong file: {problem}")
    return partial


def append_rest(file: RemoteFile, partial: Path) -> None:
    start, headers = size_of(partial), {"User-Agent": "safeshift", "Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={start}-"} if start else {}
    trusted = os.environ.get("SSL_CERT_FILE", True)
    with requests.get(
        file.url, headers=headers, stream=True, timeout=PATIENCE, verify=trusted
    ) as answer:
        status = answer.status_code
        if start and status == 416:
            partial.unlink()
            return append_rest(file, partial)
        if not answer.ok:
            kind = InterruptedTransferError if status in BUSY else TransferError
            raise kind(f"{file.url} answered with HTTP status {status}")
        start = start if status == 206 else 0  # or else the server cannot resume
        is_whole = answer.headers.get("Content-Length") == str(file.size - start)
        if "html" in answer.headers.get("Content-Type", "").lower() and not is_whole:
            raise TransferError(f"{file.url} sent a web page in place of the file")
        total, done = math.ceil(file.size / MEGABYTE) or None, start // MEGABYTE
        with (
            partial.open("ab" if start else "wb") as output,
            progress(file.name, total, "MB", initial=done) as bar,
        ):
            while chunk := answer.raw.read1(MEGABYTE):
                output.write(chunk)
                bar.update(math.ceil(output.tell() / MEGABYTE) - bar.n)
    return None


def mismatch(file: RemoteFile, path: Path) -> str:
    """How the file at `path` differs from the published one. Empty if it does not."""
    if file.size and size_of(path) != file.size:
        return f"it has {size_of(path):,} bytes, not {file.size:,}"
    say(f"Checking {file.name}")
    with path.open("rb") as content:
        algorithm, header = file.algorithm, b""
        if algorithm == GIT_BLOB:
            algorithm, header = "sha1", b"blob %d\0" % size_of(path)
        # Without the flag, a system in FIPS mode refuses MD5.
        digest = hashlib.new(algorithm, header, usedforsecurity=False)
        found = hashlib.file_digest(content, lambda: digest).hexdigest()
    if found != file.checksum:
        return f"its {file.algorithm} checksum is {found}, not {file.checksum}"
    return ""
