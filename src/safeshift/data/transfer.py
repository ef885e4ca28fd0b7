"""Fetching one file with libcurl, going on from where an earlier attempt stopped."""

import hashlib
import math
import os
import time
from pathlib import Path

import certifi
import pycurl

from safeshift.data.sources import GIT_BLOB, RemoteFile
from safeshift.errors import SafeshiftError
from safeshift.progress import progress, say

MEGABYTE = 10**6
PAUSES = (1.0, 5.0, 20.0)  # seconds before each retry; an attempt that gains ground resets them
PATIENCE = 60  # seconds without a connection or a byte
E_HTTP2_STREAM = 92  # libcurl's code for a reset stream, which pycurl does not name
INTERRUPTIONS = (
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_GOT_NOTHING,
    pycurl.E_HTTP2,
    E_HTTP2_STREAM,
    pycurl.E_OPERATION_TIMEDOUT,
    pycurl.E_PARTIAL_FILE,
    pycurl.E_RECV_ERROR,
    pycurl.E_SEND_ERROR,
)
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
        except InterruptedTransferError as error:
            if size_of(partial) > furthest:
                furthest, failures = size_of(partial), 0
            if failures == len(PAUSES):
                raise
            say(f"{error}. Trying again.")
            time.sleep(PAUSES[failures])
            failures += 1
    if problem := mismatch(file, partial):
        partial.unlink()
        raise TransferError(f"{file.url} sent the wrong file: {problem}")
    return partial


def append_rest(file: RemoteFile, partial: Path) -> None:
    start = size_of(partial)
    code, reason, status, content_type = request(file, partial, start)
    if status >= 400 and status != 416:
        kind = InterruptedTransferError if status in BUSY else TransferError
        raise kind(f"{file.url} answered with HTTP status {status}")
    if status < 300 and "html" in content_type and size_of(partial) != (file.size or -1):
        os.truncate(partial, start)  # what came before the page is still good
        raise TransferError(f"{file.url} sent a web page in place of the file")
    if start and (code == pycurl.E_RANGE_ERROR or status == 416):
        say(f"{file.url} cannot resume, so {file.name} starts again.")
        partial.unlink()
        append_rest(file, partial)
    elif code:
        kind = InterruptedTransferError if code in INTERRUPTIONS else TransferError
        raise kind(f"{file.url}: {reason}")


def request(file: RemoteFile, partial: Path, start: int) -> tuple[int, str, int, str]:
    """Return libcurl's error code and its reason, then the HTTP status and the content type."""
    total, done = math.ceil(file.size / MEGABYTE), math.ceil(start / MEGABYTE)
    code, reason = 0, ""
    with (
        partial.open("ab") as output,
        progress(file.name, total or None, "MB", initial=done) as bar,
    ):

        def show(_: int, received: int, *__: int) -> None:
            bar.update(math.ceil((start + received) / MEGABYTE) - bar.n)

        options = {
            pycurl.URL: file.url,
            pycurl.WRITEDATA: output,
            pycurl.RESUME_FROM_LARGE: start,
            pycurl.FOLLOWLOCATION: True,
            pycurl.FAILONERROR: True,
            pycurl.CONNECTTIMEOUT: PATIENCE,
            pycurl.LOW_SPEED_LIMIT: 1,
            pycurl.LOW_SPEED_TIME: PATIENCE,
            pycurl.CAINFO: os.environ.get("SSL_CERT_FILE") or certifi.where(),
            pycurl.USERAGENT: "safeshift",
            pycurl.NOPROGRESS: False,
            pycurl.XFERINFOFUNCTION: show,
        }
        curl = pycurl.Curl()
        for option, value in options.items():
            curl.setopt(option, value)
        try:
            curl.perform()
        except pycurl.error as error:
            code, reason = int(error.args[0]), curl.errstr()
        status, content_type = curl.getinfo(pycurl.RESPONSE_CODE), curl.getinfo(pycurl.CONTENT_TYPE)
        curl.close()
    if code == pycurl.E_ABORTED_BY_CALLBACK:
        raise KeyboardInterrupt  # Ctrl-C lands in the progress callback
    return code, reason, status, (content_type or "").lower()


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
