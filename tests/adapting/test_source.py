"""What a labelled source is taken to ask for."""

import os
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeshift import SafeshiftError, evaluate
from safeshift.adapting.cells import write_table
from safeshift.adapting.listing import list_images
from safeshift.adapting.source import Choices, in_words, problems_of, read_source
from safeshift.data.class_names import class_key

pytestmark = pytest.mark.usefixtures("scratch")


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def read(origin, **choices):
    listing, labels = read_source(Path(origin), Choices(**choices))
    problems = problems_of(listing, labels)
    said = "\n".join([in_words(listing, problems), *labels.notes])
    return problems.classes or problems.findings, listing.patients.nunique(), said


def table(rows=60, encoding="utf-8", **columns):
    paths = [f"{index}.png" for index in range(rows)]
    touch(*paths)
    cells = {name: [v[row % len(v)] for row in range(rows)] for name, v in columns.items()}
    pd.DataFrame({"path": paths, **cells}).to_csv("t.csv", index=False, encoding=encoding)
    return "t.csv"


def folders(*paths):
    touch(*(f"s/{path}/{index}.png" for path in paths for index in range(2)))
    return "s"


@pytest.mark.parametrize(
    "paths",
    [
        ["train/cat", "train/dog", "val/cat", "val/dog"],
        ["all/Training/images/cat", "all/Training/images/dog", "all/TEST/images/Dog"],
        ["seg_train/cat", "seg_train/dog", "seg_test"],
        ["fold1/cat", "fold2/dog"],
        ["cat/train", "cat/val", "dog/train", "dog/val"],
        ["cat/ST01", "cat/ST02", "dog/ST01", "dog/ST02"],
        ["cat", "dog", "unlabelled"],
    ],
)
def test_splits_are_no_classes(paths):
    assert [name.lower() for name in read(folders(*paths))[0]] == ["cat", "dog"]


def test_a_train_may_be_a_class():
    assert read(folders("bus/red", "train/long"))[0] == ["bus", "train"]


@pytest.mark.parametrize(
    ("paths", "message", "choices", "classes"),
    [
        (["a/cat", "a/dog", "b/cat", "b/dog"], "--class-depth 2", {"class_depth": 2}, "cat dog"),
        (["train/x", "val/y", "more/z"], "--class-depth 2", {"classes": ["x", "y"]}, "x y"),
        (["train", "val"], "no class folders", {"classes": ["train", "val"]}, "train val"),
        (["cat", "unknown"], "may be a class", {"classes": ["cat", "unknown"]}, "cat unknown"),
    ],
)
def test_ambiguous_folders_are_refused_until_an_option_settles_it(paths, message, choices, classes):
    with pytest.raises(SafeshiftError, match=message):
        read(folders(*paths))
    assert read("s", **choices)[0] == classes.split()


def test_folders_within_the_classes_are_held_out_whole():
    folders(*(f"{name}/{name}{patient}" for name in ("cat", "dog") for patient in range(6)))
    assert (read("s")[1], read("s", patient_column="none")[1]) == (12, 24)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        *[(["a", "b", mark], ["a", "b"]) for mark in ("-1", "-1.0", "Unknown", "?", "N/A", "TBD")],
        (["Yes", "No", "Yes", "1", "no", "TRUE", "No", "0"], ["No", "Yes"]),
        (["positive", "neg", "positive", "T"], ["neg", "positive"]),
        (["-1", "1"], ["-1", "1"]),
        (["-2", "-1", "0"], ["-1", "-2", "0"]),
        (["-", "+"], ["+", "-"]),
        (["N", "T"], ["N", "T"]),
        (["none", "mild"], ["mild", "none"]),
        (list("01abcdfnty"), list("01abcdfnty")),
        (["Cat", "cat\u200b ", "Cat", "1.0", "1"], ["1", "Cat"]),
    ],
)
def test_labels_become_the_classes_that_were_meant(labels, classes):
    assert sorted(read(table(label=labels))[0], key=class_key) == sorted(classes, key=class_key)


@pytest.mark.parametrize(
    ("columns", "message", "choices", "learned"),
    [
        (
            {"label": ["yes", "1", "no", "maybe"]},
            "spellings of yes",
            {"classes": ["1", "no"]},
            ["1", "no"],
        ),
        ({"label": ["F", "N"]}, "spellings of yes", {"classes": ["F", "N"]}, ["F", "N"]),
        (
            {"label": ["a", "b", "a|b"]},
            "seems to hold several",
            {"classes": ["a", "b"]},
            ["a", "b"],
        ),
        ({"category": "xy", "edema": [0, 1]}, "'category'", {"findings": ["edema"]}, ["edema"]),
        ({"class": "xy", "edema": [0, 1]}, "--label-column", {"label_column": "class"}, ["x", "y"]),
        ({"sex": [0, 1]}, "has no labels.*'sex'", {"findings": ["Sex"]}, ["Sex"]),
        ({"lable": "xy"}, "has no labels.*'lable'", {"label_column": "lable"}, ["x", "y"]),
        ({"label": "xy", "patient": "0"}, "placeholders", {"patient_column": "none"}, ["x", "y"]),
        ({"label": "xy", "patient": "pq"}, "placeholders", {"patient_column": "none"}, ["x", "y"]),
    ],
)
def test_an_ambiguous_table_is_refused_until_an_option_settles_it(
    columns, message, choices, learned
):
    with pytest.raises(SafeshiftError, match=message):
        read(table(**columns))
    assert read("t.csv", **choices)[0] == learned


def test_it_says_what_it_learns_from_and_what_it_ignores():
    columns = {"edema": "TF", "HER2+": [1, 0, 0], "HER2-": [0, 1, 1], "Patient Sex": [0, 1]}
    learned, _, said = read(table(MRN=range(30), blank=[""], ward="xy", is_train=[1, 0], **columns))
    assert learned == ["edema", "HER2+", "HER2-"]
    for words in (
        "edema (30 with, 30 without)",
        "from 60 images of 30 patients",
        "'blank': blank in every row",
        "'ward': not written as 0 and 1",
        "'Patient Sex': seems to describe the patient",
        "'is_train': seems to describe",
        "--finding",
    ):
        assert words in said
    said = read(table(label=["a", "b", "unknown", ""], edema=[0, 1]))[2]
    assert all(words in said for words in ("15 image(s) marked 'unknown'", "from 30", "'edema'"))


@pytest.mark.parametrize(
    "name", ["MRN", "Patient No.", "pt_id", "PID", "Participant", "NHS number"]
)
def test_patients_are_found_under_their_usual_names(name):
    assert read(table(label="xy", **{name: range(20)}))[1] == 20


@pytest.mark.parametrize("name", ["Akte", "lesion_id"])
def test_a_column_that_groups_like_patients_is_never_passed_over(name):
    with pytest.raises(SafeshiftError, match=f"'{name}' groups.*--patient-column"):
        read(table(label="xy", **{name: range(20)}))
    assert read("t.csv", patient_column=name)[1] == 20
    assert read("t.csv", patient_column="none")[1] == 60


def test_an_anonymisers_word_is_no_patient():
    assert read(table(label="xy", patient=["ANON"]))[1] == 60


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_every_encoding_of_excel_gives_the_same_names(encoding):
    assert read(table(label=["bénin", "€ œ"], encoding=encoding))[0] == ["bénin", "€ œ"]


@pytest.mark.parametrize(
    "text",
    [
        "path,edema,note\na.png,1,x\nb.png,0,y\nc.png,,z\n",
        "\ufeffExport of May\r\n\r\nFile Name; edema ;note\r\na.png;1,0;x\r\n;;\r\n"
        "b.png;0,0;y\r\nc.png;;z\r\n",
        "\tPATH\tedema\n0\t.\\a.png\tYes\n1\t.\\B.PNG\tno\n2\t.\\c.png\tuncertain\n",
    ],
)
def test_a_table_of_findings_reads_alike_however_it_was_saved(text):
    touch("a.png", "b.png", "c.png")
    Path("t.csv").write_text(text, newline="")
    listing, labels = read_source(Path("t.csv"), Choices())
    assert listing.images["name"].tolist() == ["a.png", "b.png"]
    assert labels.findings.to_dict("list") == {"edema": [1, 0, -1]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,edema\na,1\nb,0\nc,l", "line 4, column 'edema': 'l' is not understood"),
        ("path,edema\na,1\nb,", "could mean negative or not labelled"),
        ("path,edema,Edema\na,1,0\nb,0,1", "more than one column"),
        ("path,edema,edema\na,1,0\nb,0,1", "more than one column"),
        ("path,label,name,ward\na,x,SECRET", "line 2 has 3 cells"),
        ("a.png,x,SECRET\nb.png,y,SECRET", "no column named 'path'"),
        ("path,label,patient\na,x,SECRET\nb,y,secret", "line 3.*patient of line 2"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause_and_no_personal_data(text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(SafeshiftError, match=message) as refusal:
        read("t.csv")
    assert "SECRET" not in str(refusal.value).upper()


AWKWARD = [
    "NA",
    "null",
    "unknown",
    "-1",
    "007",
    "C++",
    "=a",
    "'=a",
    "a,b",
    'say "b"',
    "a\nb",
    "a\rb",
]
AWKWARD += ["a\\b", "~", "~root", " a", "a ", "é", "e\u0301", "肺炎", "#", "a;b", "a\tb", "path"]
names = st.sampled_from(AWKWARD) | st.text(
    st.characters(exclude_characters="/\0.", exclude_categories=["Cs"]), min_size=1, max_size=9
)


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_name_survives_the_trip_through_a_table(name):
    survives(name, name, Path())


@given(names, names.filter(lambda name: class_key(name) not in ("", "other")))
def test_any_name_survives_the_trip_through_a_table(tmp_path_factory, file, label):
    survives(file, label, tmp_path_factory.mktemp("trip"))


def survives(file, label, folder):
    (folder / file).write_bytes(b"\x89PNG")
    answers = {"path": [file], "prediction": label, "unadapted_prediction": "other"}
    write_table(folder / "p.csv", pd.DataFrame(answers | {f"probability_{label}": 1.0}))
    write_table(folder / "l.csv", pd.DataFrame({"path": [file], "label": label}))
    assert list_images(folder / "l.csv").images["name"].tolist() == [file]
    (found,) = evaluate(folder / "p.csv", folder / "l.csv")
    assert (found.images, found.adapted, found.unadapted) == (1, 1, 0)


def test_a_table_from_another_system_finds_its_files():
    touch(stored := unicodedata.normalize("NFD", "Région/Été.png"))
    Path("t.csv").write_bytes("path\r\nrégion\\été.PNG\r\n".encode("cp1252"))
    assert list_images(Path("t.csv")).images["name"].tolist() == [stored]


@pytest.mark.parametrize(
    "links", [{"again": "again"}, {"a/b": "../b", "b/a": "../a"}, {"a/up": ".."}]
)
def test_a_loop_of_links_is_followed_once_at_most(links):
    touch("s/a/1.png", "s/b/2.png")
    for name, destination in links.items():
        os.symlink(destination, f"s/{name}")
    assert (
        {"a/1.png", "b/2.png"}
        <= set(list_images(Path("s")).images["name"])
        <= {*("a/1.png", "b/2.png", "a/b/2.png", "b/a/1.png")}
    )
