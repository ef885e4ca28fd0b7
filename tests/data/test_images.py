import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from safeshift.data import bulk
from safeshift.data.findings import FINDINGS
from safeshift.data.images import BrokenImageError, decode
from safeshift.data.store import RowStore
from safeshift.errors import SafeshiftError
from safeshift.workflow import preprocess as module

from support.shift import MODEL, Folder, cache_for

RAMP = np.tile(np.arange(256, dtype=np.uint8), (256, 1))


def saved(pixels, path, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


@pytest.mark.parametrize("bits", [10, 12, 14, 15, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_deep_image_matches_its_8_bit_twin(tmp_path, bits, suffix):
    deep = np.rint(RAMP / 255 * (2**bits - 1)).astype(np.uint16)
    decoded = decode(saved(deep, tmp_path / f"deep{suffix}"), 256, 1)
    assert np.abs(decoded[..., 0].astype(int) - RAMP).max() <= 1


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "CMYK"])
@pytest.mark.parametrize("channels", [1, 3])
def test_every_colour_mode_gives_one_shape_and_picture(tmp_path, mode, channels):
    Image.fromarray(RAMP).convert(mode).save(tmp_path / "picture.tif")
    decoded = decode(tmp_path / "picture.tif", 256, channels)
    np.testing.assert_array_equal(decoded, np.repeat(RAMP[..., None], channels, 2))


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(np.rot90(RAMP[:128]), tmp_path / "turned.jpg", exif=exif, quality=95)
    upright = decode(saved(RAMP[:128], tmp_path / "upright.png"), 32, 1)
    assert np.abs(decode(path, 32, 1).astype(int) - upright).max() <= 2


def test_a_file_that_is_no_picture_is_named(tmp_path):
    (tmp_path / "page.png").write_text("<html>")
    with pytest.raises(BrokenImageError, match=r"page\.png"):
        decode(tmp_path / "page.png", 8, 1)


@pytest.fixture
def pictures(scratch):
    (scratch / "raw").mkdir()
    random = np.random.default_rng(0)
    for name in "abcde":
        saved(random.integers(256, size=(64, 64), dtype=np.uint8), scratch / f"raw/{name}.jpg")
    return scratch / "raw"


def preprocess(folder, names="abcde", skip_broken=False):
    labels = dict.fromkeys(FINDINGS, pd.array([1] * len(names), dtype="Int8"))
    table = pd.DataFrame({"image": list(names), "patient": list(names), **labels})
    cache = cache_for("site", replace(MODEL, image_size=8))
    return module.preprocess(Folder("site", folder), table, cache, 2, skip_broken), cache.pixels


def test_a_truncated_jpeg_is_named_and_skipped_only_on_request(pictures):
    whole = (pictures / "c.jpg").read_bytes()
    (pictures / "c.jpg").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(SafeshiftError, match=r"(?s)c\.jpg.*skip_broken_images"):
        preprocess(pictures)
    found, _ = preprocess(pictures, skip_broken=True)
    assert (found.images, found.broken) == (4, 1)
    assert found.cohort.read()["image"].tolist() == list("abde")


def test_missing_files_are_counted_and_no_match_at_all_is_refused(pictures, capsys):
    assert preprocess(pictures, "abxy")[0].missing == 2
    assert "2 of 4 listed images have no file" in capsys.readouterr().err
    with pytest.raises(SafeshiftError, match="None of the 2 images"):
        preprocess(pictures, "xy")


def test_each_image_is_decoded_once_and_keeps_its_own_row(pictures, monkeypatch, capsys):
    decoded = []
    monkeypatch.setattr("safeshift.data.store.SHARD_ROWS", 2)
    monkeypatch.setattr(bulk, "decode", lambda path, *a: decoded.append(path) or decode(path, *a))
    preprocess(pictures, "dbe")
    assert "Decoding site: 0/3 images" in capsys.readouterr().err  # before the first is decoded
    found, store = preprocess(pictures)
    assert len(decoded) == 5
    rows = store.open(found.cohort.read()["digest"].tolist())
    expected = [decode(pictures / f"{name}.jpg", 8, 1) for name in "eabc"]
    np.testing.assert_array_equal(rows[np.array([4, 0, 1, 2])], expected)


def test_processes_give_the_rows_and_faults_that_threads_do(pictures, monkeypatch):
    monkeypatch.setattr(bulk, "SMALLEST_PART", 2)
    (pictures / "c.jpg").write_bytes(b"no picture")
    paths, found = [str(pictures / f"{name}.jpg") for name in "abcde"], []
    for at, limit in enumerate([100, 1]):
        monkeypatch.setattr(bulk, "PROCESSES_FROM", limit)
        (pictures / str(at)).mkdir()
        monkeypatch.chdir(pictures / str(at))
        cache = cache_for("site", MODEL, 1)
        found.append((*cache.add("site", paths, 2), cache.pixels.checksums()))
    digests, faults, rows = found[0]
    assert list(faults) == [digests[2]] and len(rows) == 4
    assert found[1] == found[0]


def test_the_cache_is_read_only_where_it_is_asked(tmp_path):
    store = RowStore(tmp_path)
    digests = [str(index) for index in range(500)]
    store.add(digests, np.zeros((500, 256, 256, 1), dtype=np.uint8))
    tracemalloc.start()
    store.open(digests)[np.arange(8)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 256 * 256 / 10
