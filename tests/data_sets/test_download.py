"""Downloads, from a server on the loopback address that misbehaves on request."""

import hashlib
import io
import shutil
import subprocess
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import typer
from filelock import FileLock
from typer.testing import CliRunner

from safeshift.cli import data as commands
from safeshift.data import sources, transfer
from safeshift.data.check import inspect_objects
from safeshift.data.download import download, download_objects
from safeshift.data.object_sets import OBJECT_SETS
from safeshift.data.sets.registry import HOSPITALS, Whereabouts
from safeshift.data.sources import RemoteFile, Source
from safeshift.errors import SafeshiftError

from support.layouts import archive, write_nih, write_openi
from support.objects import write_class_folders

pytestmark = pytest.mark.timeout(30)

LABELS = "Data_Entry_2017_v2020.csv"
FIRST, SECOND = "images_001.tar.gz", "images_002.tar.gz"
PAGE = b"<html><body>Down for maintenance</body></html>"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.requests.append((name, start))
        script = self.server.faults.get(name)
        fault = script.pop(0) if script else None
        content = self.server.files[name]
        if isinstance(fault, int):
            self.send_error(fault)
        elif fault == "moved":
            self.reply(302, b"", {"Location": self.path})
        elif fault == "page":
            self.reply(200, PAGE, {"Content-Type": "text/html; charset=utf-8"})
        elif fault == "page as a file":
            self.reply(200, PAGE, {})
        elif fault == "corrupt":
            self.reply(200, content[::-1], {})
        elif fault == "no ranges" or not start:
            self.reply(200, content, {}, cut=fault == "cut")
        else:
            span = f"bytes {start}-{len(content) - 1}/{len(content)}"
            self.reply(206, content[start:], {"Content-Range": span}, cut=fault == "cut")

    def reply(self, status, body, headers, cut=False):
        self.send_response(status)
        for header, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(header, value)
        self.end_headers()
        self.wfile.write(body[:100] if cut else body)

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.requests = {}, {}, []

    def publish(self, name, content, algorithm="sha256"):
        self.files[name] = content
        checksum = hashlib.new(algorithm, content).hexdigest()
        url = f"http://127.0.0.1:{self.server_port}/{name}"
        return RemoteFile(name, url, len(content), checksum, algorithm)

    def starts(self, name):
        return [start for requested, start in self.requests if requested == name]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


class Site:
    """NIH in small: two archives, a label file and its stand-in."""

    def __init__(self, server, folder):
        self.server, self.root, self.original = server, folder / "data", folder / "original"
        self.folder = self.root / "nih"
        write_nih(folder / "mirror", 6, layout="mirror")
        write_nih(self.original, 6)
        self.images = {path.stem: path.read_bytes() for path in self.original.glob("images/*")}
        members = [(f"images/{key}.png", content) for key, content in sorted(self.images.items())]
        tables = (self.original / LABELS, folder / "mirror" / f"{LABELS}.gz")
        self.source = Source(
            {"labels": tuple(server.publish(path.name, path.read_bytes()) for path in tables)},
            (
                server.publish(FIRST, archive(dict(members[:3])), "md5"),
                server.publish(SECOND, archive(dict(members[3:])), "md5"),
            ),
        )

    def download(self):
        download("nih", self.root, self.source)

    def found(self):
        files = Whereabouts("nih", self.root).open().image_files
        return {key: self.root.joinpath(path).read_bytes() for key, path in files.items()}

    def place(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)


@pytest.fixture
def site(server, tmp_path):
    return Site(server, tmp_path)


def test_a_download_states_its_size_and_is_made_once(site, capsys):
    site.server.faults[FIRST] = ["moved"]
    site.download()
    assert site.found() == site.images
    total = sum(len(site.server.files[name]) for name in (LABELS, FIRST, SECOND))
    first, *rest = capsys.readouterr().err.splitlines()
    assert f"{total / 1000:.2f}kB to download" in first
    assert any(f"{FIRST}: 0/1 MB" in line for line in rest)
    assert not list(site.folder.glob("*.tar.gz*"))

    site.server.requests.clear()
    site.download()
    assert site.server.requests == []


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut"] * 4, [0, 100, 200, 300, 400]),
        (["cut", "moved"], [0, 100, 100]),
        (["cut", "no ranges"], [0, 100]),
        (["cut", 416], [0, 100, 0]),
        ([503, 503], [0, 0, 0]),
    ],
)
def test_an_interrupted_transfer_goes_on(site, faults, starts):
    site.server.faults[FIRST] = list(faults)
    site.download()
    assert site.server.starts(FIRST) == starts
    assert site.found() == site.images


@pytest.mark.parametrize(
    ("faults", "message", "resumes_at"),
    [
        ([404], "HTTP status 404", 0),
        (["page"], "a web page in place of the file", 0),
        (["page as a file"], f"it has {len(PAGE)} bytes", 0),
        (["corrupt"], "its md5 checksum is", 0),
        (["cut", 503, 503], "HTTP status 503", 100),
        (["cut", "page"], "a web page in place of the file", 100),
    ],
)
def test_a_failed_archive_counts_for_nothing_until_a_later_run(site, faults, message, resumes_at):
    site.server.faults[SECOND] = list(faults)
    with pytest.raises(SafeshiftError, match=message) as caught:
        site.download()
    assert f"by hand as {site.folder / SECOND}" in str(caught.value)
    assert len(site.found()) == 3

    site.server.requests.clear()
    site.download()
    assert site.server.requests == [(SECOND, resumes_at)]
    assert site.found() == site.images


def test_the_label_file_has_a_second_address(site):
    site.server.faults[LABELS] = ["page"]
    site.download()
    data_set = Whereabouts("nih", site.root).open()
    assert data_set.label_files() == [site.folder / f"{LABELS}.gz"]
    assert set(data_set.read()["image"]) == set(site.images)


def test_files_placed_by_hand_are_used_and_kept(site):
    for name in (LABELS, FIRST):
        site.place(name, site.server.files[name])
    site.place(f"images/{SECOND}", site.server.files[SECOND])
    site.download()
    assert site.server.requests == []
    assert site.found() == site.images
    assert (site.folder / FIRST).exists()


def test_a_wrong_file_placed_by_hand_is_named_and_kept(site):
    site.place(FIRST, PAGE)
    with pytest.raises(SafeshiftError, match=f"{FIRST} is not the published file"):
        site.download()
    assert (site.folder / FIRST).read_bytes() == PAGE
    assert site.found() == {}


@pytest.mark.parametrize(("count", "requests"), [(2, 3), (7, 1)])
def test_images_unpacked_by_hand_are_not_doubled(site, count, requests):
    for key in sorted(site.images)[:count]:
        site.place(f"images/{key}.png", site.images[key])
    site.download()
    assert site.found() == site.images
    assert len(site.server.requests) == requests


@pytest.mark.parametrize("member", ["../../outside.png", "{root}/outside.png", "link"])
def test_an_archive_cannot_write_outside_its_folder(site, member):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as packed:
        packed.addfile(tarfile.TarInfo("images/00000001_003.png"))
        stray = tarfile.TarInfo(member.format(root=site.root))
        if member == "link":
            stray.type, stray.linkname = tarfile.SYMTYPE, str(site.root)
        packed.addfile(stray)
        packed.addfile(tarfile.TarInfo("link/outside.png"))
    site.source = replace(site.source, archives=(site.server.publish(FIRST, buffer.getvalue()),))
    with pytest.raises(SafeshiftError, match="leads out of the folder"):
        site.download()
    assert list(site.root.rglob("*.png")) == []


def test_an_interrupted_unpack_is_done_again(site, monkeypatch):
    def stop(_, output):
        output.write(b"half an image")
        raise KeyboardInterrupt

    with monkeypatch.context() as killed:
        killed.setattr(shutil, "copyfileobj", stop)
        killed.setattr(shutil, "rmtree", lambda *_, **__: None)  # a killed process tidies nothing
        with pytest.raises(KeyboardInterrupt):
            site.download()
    assert len(list(site.folder.rglob("*.png"))) == 1
    assert site.found() == {}

    site.download()
    assert site.found() == site.images
    assert site.server.starts(FIRST) == [0]


def test_too_little_room_is_noticed_before_any_archive(site):
    site.source = replace(site.source, archives=(replace(site.source.archives[0], size=10**17),))
    with pytest.raises(SafeshiftError, match="The images need 200PB"):
        site.download()
    assert site.server.starts(FIRST) == []


def test_two_downloads_do_not_share_a_folder(site):
    site.folder.mkdir(parents=True)
    with FileLock(site.folder / ".download.lock"), pytest.raises(SafeshiftError, match="Another"):
        site.download()
    assert site.server.requests == []


@pytest.mark.parametrize("kaggle_answers", [True, False])
def test_the_command_gets_openi_with_a_view_table(server, tmp_path, monkeypatch, kaggle_answers):
    original = tmp_path / "original"
    write_openi(original, 5, layout="packed", substitute_views=True)
    truth = write_openi(original, 5, layout="packed")
    tables = {
        table: tuple(server.publish(f.name, (original / f.name).read_bytes()) for f in files)
        for table, files in sources.SOURCES["openi"].tables.items()
    }
    images = {path.name: path.read_bytes() for path in original.glob("*.png")}
    packed = server.publish("NLMCXR_png.tgz", archive({**images, "Thumbs.db": b"thumbnails"}))
    monkeypatch.setattr(sources, "SOURCES", {"openi": Source(tables, (packed,))})
    server.faults["indiana_projections.csv"] = [] if kaggle_answers else [403]

    app = typer.Typer()
    app.command()(commands.download)
    result = CliRunner().invoke(app, ["openi", "--data-root", str(tmp_path / "data")])
    assert result.exit_code == 0
    assert "openi: ready" in result.stdout
    assert ("nlmcxr_tsne_pa" in result.stdout) != kaggle_answers
    rows = Whereabouts("openi", tmp_path / "data").open().read()
    assert rows.to_dict("records") == truth.to_dict("records")


def test_every_published_table_is_saved_under_a_name_that_its_reader_knows():
    assert {*sources.SOURCES, *sources.OBJECT_SOURCES} == set(commands.OpenSet)
    for name, source in sources.SOURCES.items():
        known = HOSPITALS[name].table_names
        assert source.tables.keys() == known.keys()
        assert all(file.name in known[table] for table in known for file in source.tables[table])


@pytest.fixture
def office(server, tmp_path):
    """The four zips, with git's blob ids and no sizes."""
    write_class_folders(tmp_path / "original", "office_caltech", count=1)
    files = {}
    for folder in sorted((tmp_path / "original").iterdir()):
        packed = shutil.make_archive(tmp_path / folder.name, "zip", folder.parent, folder.name)
        blob = subprocess.check_output(["git", "hash-object", packed], text=True).strip()
        file = server.publish(f"{folder.name}.zip", Path(packed).read_bytes())
        files[folder.name] = replace(file, size=0, checksum=blob, algorithm=sources.GIT_BLOB)
    return files


def test_an_object_set_is_fetched_once_and_resumes_without_a_known_size(server, office, tmp_path):
    server.faults["dslr.zip"] = ["cut"]
    for _ in range(2):
        download_objects("office_caltech", tmp_path / "data", office)
    assert (server.starts("amazon.zip"), server.starts("dslr.zip")) == ([0], [0, 100])
    assert inspect_objects(OBJECT_SETS["office_caltech"], tmp_path / "data").status == "ready"


@pytest.mark.parametrize("fault", [404, "page", "page as a file", "corrupt"])
def test_a_failed_zip_leaves_its_domain_missing_until_a_later_run(server, office, tmp_path, fault):
    server.faults["webcam.zip"] = [fault]
    with pytest.raises(SafeshiftError, match=r"webcam\.zip could not be downloaded"):
        download_objects("office_caltech", tmp_path / "data", office)
    assert "Missing: webcam" in str(
        inspect_objects(OBJECT_SETS["office_caltech"], tmp_path / "data")
    )
    download_objects("office_caltech", tmp_path / "data", office)
    assert inspect_objects(OBJECT_SETS["office_caltech"], tmp_path / "data").status == "ready"
