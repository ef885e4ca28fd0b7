"""The four public sets' readers, on invented copies in each layout."""

import gzip
import shutil

import pandas as pd
import pytest

from safeshift.data.findings import FINDINGS
from safeshift.data.sets.registry import HOSPITALS, Whereabouts
from safeshift.errors import SafeshiftError

from support.layouts import write_chexpert, write_hospital, write_mimic, write_nih, write_openi

PATIENTS = 9
LAYOUTS = [
    ("chexpert", write_chexpert, {}, "CheXpert-v1.0-small"),
    ("chexpert", write_chexpert, {"layout": "full_size"}, "CheXpert-v1.0"),
    ("chexpert", write_chexpert, {"layout": "aimi"}, "Stanford AIMI batches"),
    ("chexpert", write_chexpert, {"layout": "kaggle"}, "no top folder, as on Kaggle"),
    ("mimic", write_mimic, {}, "PhysioNet"),
    ("mimic", write_mimic, {"suffix": ".csv"}, "PhysioNet"),
    ("nih", write_nih, {}, "one images folder"),
    ("nih", write_nih, {"layout": "kaggle"}, "a folder for each archive"),
    ("nih", write_nih, {"layout": "mirror"}, "one images folder"),
    ("openi", write_openi, {}, "NLM"),
    ("openi", write_openi, {"layout": "packed"}, "NLM"),
    ("openi", write_openi, {"layout": "kaggle"}, "Kaggle"),
    ("openi", write_openi, {"substitute_views": True}, "NLM"),
    ("openi", write_openi, {"layout": "kaggle", "substitute_views": True}, "Kaggle"),
]


def assert_reads(data_set, truth):
    rows = data_set.read()
    assert list(rows.columns) == ["image", "patient", "view", *FINDINGS]
    assert rows.to_dict("records") == truth.to_dict("records")
    assert set(truth["image"]) <= set(data_set.image_files)


def edit(path, old, new):
    packed = path.suffix == ".gz"
    text = (gzip.decompress(path.read_bytes()) if packed else path.read_bytes()).decode()
    assert old in text
    changed = text.replace(old, new, 1).encode()
    path.write_bytes(gzip.compress(changed) if packed else changed)


@pytest.mark.parametrize(("name", "write", "options", "layout"), LAYOUTS)
def test_each_layout_gives_its_rows_with_the_earliest_first(tmp_path, name, write, options, layout):
    truth = write(tmp_path / name, PATIENTS, **options)
    data_set = Whereabouts(name, tmp_path).open()
    assert_reads(data_set, truth)
    assert data_set.layout() == layout
    assert ("nlmcxr_tsne_pa" in data_set.note) == ("substitute_views" in options)


@pytest.mark.parametrize(
    ("name", "write", "folder", "options"),
    [
        ("chexpert", write_chexpert, ".", {}),
        ("chexpert", write_chexpert, ".", {"layout": "aimi"}),
        ("mimic", write_mimic, "physionet.org/files/mimic-cxr-jpg/2.1.0", {}),
        ("mimic", write_mimic, "mimic/physionet.org/files/mimic-cxr-jpg/2.0.0", {}),
        ("mimic", write_mimic, "mimic-cxr-jpg-2.1.0", {}),
        ("nih", write_nih, "CXR8", {}),
        ("nih", write_nih, "nih/CXR8", {}),
        ("openi", write_openi, "chest-xrays-indiana-university", {"layout": "kaggle"}),
    ],
)
def test_official_folder_names_are_found(tmp_path, name, write, folder, options):
    truth = write(tmp_path / folder, PATIENTS, **options)
    (tmp_path / name).mkdir(exist_ok=True)
    assert_reads(Whereabouts(name, tmp_path).open(), truth)


@pytest.mark.parametrize("name", HOSPITALS)
def test_an_absent_set_says_how_to_get_it(tmp_path, name):
    data_set = Whereabouts(name, tmp_path / "nowhere").open()
    assert not data_set.has_labels() and not data_set.has_images()
    assert data_set.label_stamps() == data_set.image_stamps() == []
    assert str(tmp_path / "nowhere" / name) in data_set.instructions
    assert (f"safeshift download {name}" in data_set.instructions) == (name in ("nih", "openi"))
    assert data_set.shareable == (name == "nih")
    with pytest.raises(SafeshiftError, match="https://"):
        data_set.read()


@pytest.mark.parametrize("name", HOSPITALS)
def test_stamps_follow_every_label_file_without_reading_it(tmp_path, name):
    write_hospital(name, tmp_path, 4)
    data_set = Whereabouts(name, tmp_path).open()
    images = data_set.image_stamps()
    for file in data_set.label_files():
        before = data_set.label_stamps()
        file.write_bytes(b"no longer a table")
        assert data_set.label_stamps() != before
    assert Whereabouts(name, tmp_path).open().image_stamps() == images


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "message"),
    [
        ("chexpert", "train.csv", "Frontal,", "Oblique,", "line 2.*'Frontal/Lateral': 'Oblique'"),
        ("chexpert", "train.csv", ",1.0,", ",2.0,", r"line \d+, column '.+': '2.0'"),
        ("chexpert", "train.csv", "Pleural Effusion", "Fluid", "no column.*'Pleural Effusion'"),
        ("chexpert", "train.csv", "study1", "visit1", "line 2, column 'Path'.*visit1"),
        ("chexpert", "train.csv", ",,,\n", "\n", r"line \d+ has 16 cells where the header has 19"),
        ("mimic", "*-metadata.csv.gz", "21500101", "May", "'StudyDate': 'May'"),
        ("mimic", "*-chexpert.csv.gz", "19000001", "p1", "line 2, column 'subject_id': 'p1'"),
        ("mimic", "*-chexpert.csv.gz", "59000199", "59000099", "line 3.*repeats line 2"),
        ("nih", "Data_Entry*", "Edema", "Edena", "'Finding Labels': '.*Edena"),
        ("nih", "Data_Entry*", "00000002_003", "00000001_003", "line 3.*repeats line 2"),
        ("openi", "indiana_projections.csv", "Frontal", "", "line 2, column 'projection': ''"),
        ("openi", "2.xml", "</MeSH>", "", "not valid XML"),
        ("openi", "2.xml", "uId", "other", "no element such as <uId"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, name, file, old, new, message):
    write_hospital(name, tmp_path, PATIENTS)
    (path,) = tmp_path.rglob(file)
    edit(path, old, new)
    with pytest.raises(SafeshiftError, match=message) as caught:
        Whereabouts(name, tmp_path).open().read()
    assert str(path) in str(caught.value)


@pytest.mark.parametrize(
    ("name", "write", "layout", "file"),
    [
        ("nih", write_nih, "mirror", "Data_Entry_2017_v2020.csv.gz"),
        ("openi", write_openi, "packed", "NLMCXR_reports.tgz"),
    ],
)
def test_half_a_packed_label_file_is_refused(tmp_path, name, write, layout, file):
    write(tmp_path / name, PATIENTS, layout=layout)
    path = tmp_path / name / file
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SafeshiftError, match=file):
        Whereabouts(name, tmp_path).open().read()


def test_chexpert_row_worked_by_hand(tmp_path):
    write_chexpert(tmp_path / "chexpert", 1, layout="kaggle")
    with open(tmp_path / "chexpert/train.csv", "a") as table:
        table.write("x/train/patient00077/study1/view1_frontal.jpg,Unknown,50,Frontal,RL,")
        table.write(",1.0,0.0,1.0,1.0,,-1.0,1.0,0.0,1.0,-1.0,1.0,1.0,1.0\n")
    assert Whereabouts("chexpert", tmp_path).open().read().iloc[-1].to_dict() == {
        "image": "patient00077/study1/view1_frontal",
        "patient": "chexpert/patient00077",
        "view": "frontal",
        "atelectasis": "negative",
        "pneumonia": "positive",
        "cardiomegaly": "negative",
        "consolidation": "uncertain",
        "effusion": "uncertain",
        "edema": "blank",
    }


def test_mimic_drops_a_study_that_has_no_labels(tmp_path):
    write_hospital("mimic", tmp_path, PATIENTS)
    metadata = pd.read_csv(tmp_path / "mimic/mimic-cxr-2.0.0-metadata.csv.gz")
    patients = set(Whereabouts("mimic", tmp_path).open().read()["patient"])
    assert {f"mimic/{subject}" for subject in metadata["subject_id"]} - patients == {
        "mimic/19000003"
    }


def test_openi_image_without_a_report_is_unknown(tmp_path):
    write_hospital("openi", tmp_path, 4)
    (tmp_path / "openi/ecgen-radiology/2.xml").unlink()
    rows = Whereabouts("openi", tmp_path).open().read().set_index("patient")
    assert rows.loc["openi/2", list(FINDINGS)].tolist() == ["unknown"] * 6


def test_openi_headings_match_whole_and_whatever_their_spacing(tmp_path):
    write_openi(tmp_path / "openi", 1, layout="kaggle")
    terms = "Pulmonary\u00a0Edema /mild;Pericardial Effusion;Lung/Pneumonia"
    (tmp_path / "openi/indiana_reports.csv").write_bytes(f"uid,MeSH\n1,{terms}\n".encode())
    first = Whereabouts("openi", tmp_path).open().read().iloc[0]
    assert first[list(FINDINGS)].tolist() == ["negative"] * 5 + ["positive"]


def test_openi_prefers_the_hand_classified_views(tmp_path):
    write_openi(tmp_path / "openi", 4, substitute_views=True)
    write_openi(tmp_path / "openi", 4)
    data_set = Whereabouts("openi", tmp_path).open()
    assert data_set.label_files()[-1].name == "indiana_projections.csv"
    assert data_set.note == ""


def test_litter_and_links_do_not_disturb_the_search_for_images(tmp_path):
    truth = write_hospital("nih", tmp_path, 3)
    images = tmp_path / "nih/images"
    shutil.copytree(images, tmp_path / "nih/__MACOSX")
    (images / "._00000001_003.png").touch()
    (images / "00000001_003.png").rename(images / "00000001_003.PNG")
    (images / "dangling.png").symlink_to("gone")
    (images / "up").symlink_to("..")
    assert set(Whereabouts("nih", tmp_path).open().image_files) == set(truth["image"])


def test_two_files_for_one_image_are_refused(tmp_path):
    write_chexpert(tmp_path / "chexpert", 2)
    write_chexpert(tmp_path / "chexpert", 2, layout="full_size")
    with pytest.raises(SafeshiftError, match="two files for one image"):
        Whereabouts("chexpert", tmp_path).open().has_images()
