"""A researcher's own class folders, and hospitals with findings of their own."""

import os
import shutil

import pytest

from safeshift.data.check import inspect_own_set
from safeshift.data.sets.own_folders import OwnDomain, OwnSet, describe
from safeshift.data.sets.registry import OwnHospital, Whereabouts
from safeshift.errors import SafeshiftError

from support.objects import write_own_set

TWO = ["cat", "dog"]


def own_set(root, classes_of, **options):
    return describe("pets", OwnSet(write_own_set(root, classes_of, count=2), **options))


def labels(found, domain):
    return [found.classes[at] for at in OwnDomain(found, domain).read()["label"]]


@pytest.mark.parametrize(
    "folders",
    [
        TWO,
        ["Cat", "DOG "],
        ["images/cat", "images/dog"],
        ["train/cat", "test/dog"],
        ["cat/p1", "dog"],
    ],
)
def test_folders_as_people_keep_them_give_the_same_set(folders, tmp_path):
    for clutter in ("notes/read me.txt", "Lab B-2/empty/Thumbs.db", "__MACOSX/a/cat/0.jpg"):
        (tmp_path / clutter).parent.mkdir(parents=True)
        (tmp_path / clutter).touch()
    found = own_set(tmp_path, {"=a": TWO, "Lab B-2": folders})
    assert found.tasks == [("a", "lab_b_2"), ("lab_b_2", "a")]
    assert sorted(labels(found, "lab_b_2")) == labels(found, "a") == ["cat", "cat", "dog", "dog"]


def test_classes_that_differ_by_a_sign_stay_apart(tmp_path):
    assert own_set(tmp_path, dict.fromkeys("ab", ("HER2+", "HER2-"))).classes == ("her2+", "her2-")


def test_a_domain_that_lacks_a_class_is_only_a_target_unless_that_class_is_left_out(tmp_path):
    found = own_set(tmp_path, {"a": [*TWO, "7"], "b": ["dog", "007"]})
    assert (found.tasks, found.note) == ([("a", "b")], "b lacks cat, so it is only a target.")
    assert labels(found, "b") == ["7", "7", "dog", "dog"]
    found = describe("pets", OwnSet(str(tmp_path), classes=("Dog", 7)))
    assert (len(found.tasks), labels(found, "a")) == (2, labels(found, "b"))


def test_any_file_name_is_read(tmp_path):
    found = own_set(tmp_path, dict.fromkeys("ab", TWO))
    for name in (b"caf\xe9.jpg", b"line\rbreak.jpg"):
        shutil.copy(tmp_path / "a/cat/0.jpg", tmp_path / "a/dog" / os.fsdecode(name))
    assert OwnDomain(found, "a").read()["image"].map(str.isprintable).tolist() == [True] * 6


@pytest.mark.parametrize(
    ("classes_of", "options", "said"),
    [
        ({"a": TWO}, {}, "has images in 1 folder"),
        ({"cat": [""], "dog": [""]}, {}, "has no class folders"),
        (dict.fromkeys(["train", "test"], ("a/cat", "b/cat")), {}, "folders within its class"),
        ({"site 1": TWO, "Site-1": TWO}, {}, "a name of its own"),
        ({"a": ["cat"], "b": ["cat"]}, {}, "needs two classes"),
        ({"a": ["cat", "dog"], "b": ["cat", "dogs"]}, {}, "a lacks dogs; b lacks dog"),
        (dict.fromkeys("ab", TWO), {"classes": ("cat", "cow")}, "no domain has 'cow'"),
        ({"a": TWO, "b": [*TWO, ""]}, {}, "0.jpg is in no class's folder"),
    ],
)
def test_check_names_what_is_wrong(classes_of, options, said, tmp_path):
    entry = OwnSet(write_own_set(tmp_path, classes_of, count=1), **options)
    assert (found := inspect_own_set("pets", entry)).faulty
    assert said in str(found)


def test_an_own_finding_is_read_under_any_spelling_and_must_be_there(tmp_path):
    (table := tmp_path / "t.csv").write_text("Path;Macular Hole\na.png;Yes\nb.png;0\nc.png;\n")

    def read(finding):
        return Whereabouts("eyes", tmp_path, OwnHospital(str(table)), (finding,)).open().read()

    assert read("macular_hole")["macular_hole"].tolist() == ["positive", "negative", "unknown"]
    with pytest.raises(SafeshiftError, match="no column for glaucoma"):
        read("glaucoma")
