"""The cache of rows never hands out a damaged one."""

import os
import resource

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeshift.data.store import DamagedCacheError, RowStore

ROWS = np.random.default_rng(0).random((6, 5), np.float32)
DIGESTS = list("abcdef")


def filled(folder):
    store = RowStore(folder)
    shard = store.add(DIGESTS[:3], ROWS[:3])
    store.add(DIGESTS[3:], ROWS[3:])
    store.receipt("cohort").touch()
    return store, shard


@given(st.sampled_from(["path", "listing"]), st.floats(0, 0.99), st.sampled_from(["cut", "flip"]))
def test_whatever_the_damage_the_rows_come_out_right(tmp_path_factory, part, place, damage):
    store, shard = filled(tmp_path_factory.mktemp("store"))
    content = bytearray((path := getattr(shard, part)).read_bytes())
    at, times = int(place * len(content)), path.stat()
    content[at:] = b"" if damage == "cut" else bytes([content[at] ^ 2]) + content[at + 1 :]
    path.write_bytes(content)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    store.discard_damaged(set(DIGESTS))
    for group in store.missing(DIGESTS):
        assert group == DIGESTS[:3]
        store.add(group, ROWS[:3])
    np.testing.assert_array_equal(store.open(DIGESTS)[np.arange(6)], ROWS)


@pytest.mark.parametrize("lost", [["path"], ["listing"], ["path", "listing"]])
def test_a_lost_file_withdraws_the_receipt(tmp_path, lost):
    store, shard = filled(tmp_path)
    assert store.is_complete("cohort")
    for part in lost:
        getattr(shard, part).unlink()
    assert not store.is_complete("cohort")
    assert store.missing(DIGESTS) == [DIGESTS[:3]]


def test_damage_that_is_met_while_reading_stops_the_job_and_is_removed(tmp_path):
    store, shard = filled(tmp_path)
    rows = store.open(DIGESTS)
    shard.path.write_bytes(shard.path.read_bytes()[:-4] + bytes(4))
    with pytest.raises(DamagedCacheError, match="Run again"):
        rows[np.arange(6)]
    assert not store.is_complete("cohort")


def test_more_shards_than_file_descriptors(tmp_path):
    limits, store = resource.getrlimit(resource.RLIMIT_NOFILE), RowStore(tmp_path)
    digests = list(map(str, range(150)))
    for digest in digests:
        store.add([digest], np.full((1, 2), int(digest)))
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 60, limits[1]))
    try:
        assert store.open(digests)[np.arange(150)][:, 0].tolist() == list(range(150))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
