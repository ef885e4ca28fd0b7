"""The object sets' readers in every layout, and the protocols that cut tasks from them."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeshift.data.cohort import UNKNOWN
from safeshift.data.object_sets import OBJECT_SETS
from safeshift.data.protocols import views
from safeshift.data.sets.objects import ObjectDomain
from safeshift.errors import SafeshiftError
from safeshift.workflow.preprocess import preprocess

from support.objects import picture, write_class_folders, write_imageclef_lists
from support.shift import cache_for

OFFICE_HOME = {"art": "Art", "real": "Real World", "alarm_clock": "Alarm_Clock", "tv": "TV"}
LAYOUTS = [
    ("office31", "office31/{domain}/{label}", {}),
    ("office31", "office31/{domain}/images/{label}", {}),
    ("office31", "office31/office31/{domain}/images/{label}", {}),
    ("office31", "DDC-transfer-learning-9090f7f/data/Office31/{domain}/images/{label}", {}),
    ("office_caltech", "office_caltech_10/{domain}/{label}", {"back_pack": "backpack"}),
    ("office_caltech", "office_caltech/top/{domain}/{label}", {"caltech": "Caltech"}),
    ("imageclef", "imageclef/{domain}/{label}", {"caltech": "C", "imagenet": "I", "pascal": "P"}),
    ("office_home", "OfficeHomeDataset_10072016/{domain}/{label}", OFFICE_HOME),
    ("office_home", "office_home/officehome/{domain}/{label}", {"real": "Real_World"}),
]


def counts(name, root):
    domains = [
        ObjectDomain(OBJECT_SETS[name], domain, root) for domain in OBJECT_SETS[name].domains
    ]
    return [np.bincount(domain.read()["label"]).tolist() for domain in domains]


@pytest.mark.parametrize(("name", "pattern", "spell"), LAYOUTS)
def test_a_layout_gives_every_image_its_class(tmp_path, name, pattern, spell):
    write_class_folders(tmp_path, name, pattern, 1, spell)
    object_set = OBJECT_SETS[name]
    for domain in object_set.domains:
        found = ObjectDomain(object_set, domain, tmp_path)
        (found.folder / ".DS_Store").touch()
        folders = found.read().sort_values("label")["image"].str.partition("/")[0]
        assert folders.tolist() == [spell.get(label, label) for label in object_set.classes]
        assert spell.get(domain, domain) in found.folder.parts


@pytest.mark.parametrize("pattern", ["list/{letter}List.txt", "{letter}.txt"])
def test_imageclefs_lists_find_their_files_and_a_repeated_file_keeps_its_first_class(
    tmp_path, pattern
):
    write_imageclef_lists(tmp_path / "image_CLEF", pattern)
    assert counts("imageclef", tmp_path) == [[3] * 12] * 3


def test_caltech_office_takes_ten_classes_from_office_31(tmp_path):
    write_class_folders(tmp_path / "office31", "office31", count=2)
    write_class_folders(tmp_path / "office_caltech", "office_caltech", count=1)
    for domain in ("amazon", "dslr", "webcam"):
        shutil.rmtree(tmp_path / "office_caltech" / domain)
    assert counts("office_caltech", tmp_path) == [[2] * 10, [1] * 10, [2] * 10, [2] * 10]


def test_a_missing_class_a_strange_one_and_a_bad_line_are_named(tmp_path):
    write_class_folders(tmp_path / "office31", "office31", count=1)
    shutil.rmtree(tmp_path / "office31/amazon/mug")
    picture(tmp_path / "office31/dslr/cups/a.jpg", 0)
    write_imageclef_lists(tmp_path / "imageclef", count=1)
    (tmp_path / "imageclef/list/cList.txt").write_text("c/0_0.jpg 0\nc/1_0.jpg 12\n")
    for name, domain, message in [
        ("office31", "amazon", "no image of mug"),
        ("office31", "dslr", r"cups/a\.jpg is in none of the set's classes"),
        ("imageclef", "caltech", r"cList\.txt, line 2"),
    ]:
        with pytest.raises(SafeshiftError, match=message):
            ObjectDomain(OBJECT_SETS[name], domain, tmp_path).read()


def test_what_training_sees_of_a_target_does_not_tell_its_classes(scratch):
    def fingerprint():
        domain = ObjectDomain(OBJECT_SETS["office31"], "dslr", scratch)
        return preprocess(domain, domain.read(), cache_for("dslr", channels=3), 1, False, [0])

    write_class_folders(scratch / "office31", "office31", count=1)
    before, folder = fingerprint(), scratch / "office31/dslr"
    for old, new in (("mug", "x"), ("pen", "mug"), ("x", "pen")):
        (folder / old).rename(folder / new)
    after = fingerprint()
    assert (after.cohort, after.pixels) == (before.cohort, before.pixels)
    assert after.splits["whole"].labels != before.splits["whole"].labels
    assert "mug" not in before.cohort.path.read_text()


@given(st.lists(st.integers(1, 60), min_size=3, max_size=8))
def test_each_view_is_what_its_name_says(sizes):
    y, classes = np.repeat(np.arange(len(sizes)), sizes), len(sizes)
    found = views(pd.DataFrame({"label": y, "patient": map(str, range(len(y)))}), classes, [0, 2])
    kept = {name: view.labels[view.kept] for name, view in found.items()}
    assert kept["shared"].tolist() == [0] * sizes[0] + [2] * sizes[2]
    assert len(set(kept["one_class"])) == 1
    assert len(kept["twenty_images"]) == min(20, len(y))
    assert set(kept["skewed"]) == set(kept["half"]) == set(range(classes))
    assert np.bincount(kept["skewed"]).min() <= 2
    assert (found["half"].kept ^ found["other_half"].kept).all()
    assert set(kept["open"]) - set(kept["known"]) == {UNKNOWN}


@pytest.mark.skipif(
    not os.environ.get("SAFESHIFT_REAL_DATA"), reason="SAFESHIFT_REAL_DATA is not set"
)
@pytest.mark.parametrize(
    ("name", "whole", "partial"),
    [
        ("office31", [2817, 498, 795], [958, 157, 295]),
        ("office_caltech", [958, 1123, 157, 295], [467, 584, 68, 135]),
    ],
)
def test_the_real_sets_have_their_known_sizes(name, whole, partial):
    found = np.array(counts(name, Path(os.environ["SAFESHIFT_REAL_DATA"])))
    shared = np.isin(OBJECT_SETS[name].classes, OBJECT_SETS[name].shared)
    assert (found.sum(1).tolist(), found[:, shared].sum(1).tolist()) == (whole, partial)
