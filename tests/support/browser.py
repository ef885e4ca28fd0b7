"""Opening a page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


def look_at(page, expression, scratch):
    """The value of a JavaScript expression, on a copy of the page that has no file beside it."""
    text = page.read_text(encoding="utf-8")
    assert not re.search(r'(src|href)="(?!data:|#)', text)
    if not BROWSER:
        pytest.skip("the page is built, but looking at it needs chromium")
    alone = scratch / "alone.html"
    probe = f"addEventListener('load', () => document.title = JSON.stringify({expression}))"
    alone.write_text(f"{text}<script>{probe}</script>", encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
    flags += [f"--user-data-dir={scratch}/browser", "--window-size=900,700", "--dump-dom"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    dom = subprocess.run([BROWSER, *flags, alone.as_uri()], capture_output=True, text=True).stdout
    return json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))
