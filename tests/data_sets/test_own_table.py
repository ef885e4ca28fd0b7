import pytest
from openpyxl import Workbook

from safeshift.data.findings import FINDINGS
from safeshift.data.sets.registry import OwnHospital, Whereabouts
from safeshift.errors import SafeshiftError

from support.layouts import write_own

CLEAN = """\
path,patient,view,edema,effusion
scans/a.png,7,frontal,1,0
scans/b.1.png,7,lateral,0,-1
scans/é.png,12,frontal,,1
"""
EXPECTED = [
    ["scans/a.png", "clinic/7", "frontal", "positive", "negative"],
    ["scans/b.1.png", "clinic/7", "lateral", "negative", "uncertain"],
    ["scans/é.png", "clinic/12", "frontal", "unknown", "positive"],
]
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(";1;", ";1,0;"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": 'Chest "study, 2024\npath\n,,,,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "names": CLEAN.replace(
        "path,patient,view,edema,effusion", "File Name,Patient_ID,VIEW,Oedema,Pleural Effusion"
    ),
    "decimals": CLEAN.replace(",1,0", ",1.0,0.0").replace("-1", "-1.0").replace(",7,", ",7.0,"),
    "words": CLEAN.replace(",1,0", ",Yes,FALSE").replace(",,1", ",N/A,TRUE"),
    "positions": CLEAN.replace("frontal", "PA").replace("lateral", "LL"),
    "leading zeros": CLEAN.replace(",7,", ",007,").replace(",12,", ",012,"),
    "dotted paths": CLEAN.replace("scans/", "./scans/"),
    "joined files": CLEAN.replace("scans/é", "path,patient,view,edema,effusion\nscans/é"),
}


def clinic(path, **options):
    return Whereabouts("clinic", path.parent, OwnHospital(str(path), **options)).open()


def saved(folder, text, **options):
    (folder / "table.csv").write_bytes(text.encode())
    return clinic(folder / "table.csv", **options)


def rows_of(data_set):
    return data_set.read()[["image", "patient", "view", "edema", "effusion"]].to_numpy().tolist()


def test_a_table_becomes_a_hospital(tmp_path):
    truth = write_own(tmp_path, 8, name="clinic")
    (tmp_path / truth["image"][0]).unlink()
    data_set = clinic(tmp_path / "table.csv")
    assert data_set.read().to_dict("records") == truth.to_dict("records")
    assert data_set.image_files == {key: str(tmp_path / key) for key in truth["image"][1:]}
    assert not data_set.shareable
    assert clinic(tmp_path / "table.csv", shareable=True).shareable


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    assert rows_of(saved(tmp_path, SAVED_AS[form])) == EXPECTED


def test_absolute_paths_inside_and_outside_the_folder(tmp_path):
    assert rows_of(saved(tmp_path, CLEAN.replace("scans/", f"{tmp_path}/scans/"))) == EXPECTED
    image = tmp_path / "a.png"
    image.touch()
    (tmp_path / "tables").mkdir()
    assert list(saved(tmp_path / "tables", f"path\n{image}\n").image_files.values()) == [str(image)]


def test_thousands_separators_do_not_make_another_patient(tmp_path):
    rows = saved(tmp_path, 'path,patient\na.png,"1,300"\nb.png,2.400\nc.png,1.5\n').read()
    assert rows["patient"].tolist() == ["clinic/1300", "clinic/2400", "clinic/1.5"]


def test_an_excel_workbook(tmp_path):
    workbook = Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Labels")
    for row in (
        [],
        ["Chest study"],
        [None, "Path", "Patient", "View", "Edema", "Effusion"],
        [None, "scans/a.png", 7, "AP", True, 0],
        [None, "scans/b.1.png", 7, "Lateral", False, -1],
        [None, "scans/é.png", "012", "PA", None, 1.0],
    ):
        sheet.append(row)
    path = tmp_path / "table.xlsx"
    workbook.save(path)
    assert rows_of(clinic(path)) == EXPECTED

    sheet["F5"] = 0.5
    workbook.save(path)
    with pytest.raises(SafeshiftError, match=r"line 5, column 'effusion': '0\.5'"):
        clinic(path).read()

    workbook.copy_worksheet(sheet)
    workbook.save(path)
    with pytest.raises(SafeshiftError, match="sheets 'Labels' and 'Labels Copy'"):
        clinic(path).read()


def test_paths_alone_make_an_unlabelled_hospital(tmp_path):
    rows = saved(tmp_path, "path\na.png\nb.png\n").read()
    assert rows["patient"].tolist() == ["clinic/a.png", "clinic/b.png"]
    assert set(rows["view"]) == {"frontal"}
    assert set(rows[list(FINDINGS)].to_numpy().flat) == {"unknown"}


def test_an_absent_finding_stays_unknown_when_empty_cells_are_negative(tmp_path):
    rows = saved(tmp_path, CLEAN, empty_cells="negative").read()
    assert rows["edema"].tolist() == ["positive", "negative", "negative"]
    assert set(rows["pneumonia"]) == {"unknown"}


def test_a_column_of_ticks_needs_the_meaning_of_its_gaps(tmp_path):
    with pytest.raises(SafeshiftError, match=r"line 3, column 'edema'.*Set empty_cells"):
        saved(tmp_path, "path,edema\na.png,1\nb.png,\n").read()
    stamps = []
    for meaning in ("negative", "unknown"):
        data_set = clinic(tmp_path / "table.csv", empty_cells=meaning)
        assert data_set.read()["edema"].tolist() == ["positive", meaning]
        stamps.append(data_set.label_stamps())
    assert stamps[0] != stamps[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("path,", "where,", "no column named 'path'. The likeliest header is line 1"),
        (",1,0", ",maybe,0", "line 2, column 'edema': 'maybe' is not understood"),
        ("lateral", "", "line 3, column 'view': ''"),
        ("edema,effusion", "edema,Edema", "more than one column for 'edema'"),
        ("effusion", "efusion", "column 'efusion'. Name it 'effusion'"),
        (",7,lateral", ",07,lateral", "line 3.*may or may not be the patient of line 2"),
        (",12,", ",,", "line 4, column 'patient': '' is empty"),
        (",12,", ",N/A,", "line 4.*'N/A' is not an id"),
        (",12,", ",#REF!,", "line 4.*'#REF!' is not an id"),
        (",12,", ",1.2E+11,", "line 4.*rounded by a spreadsheet"),
        ("b.1.png", "a.png", "line 3, column 'path'.*repeats line 2"),
        ("a.png", "a.dcm", "line 2.*'scans/a.dcm' does not end in"),
        ("a.png", "a,x.png", "line 2 has 6 cells where the header has 5"),
        (",0,-1", "", "line 3 has 3 cells"),
        ("scans/a", '"scans/a', "line 2.*Check its quotes"),
        (CLEAN, "", "is empty"),
        (CLEAN, "path,edema\n", "no rows below its header"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(tmp_path, old, new, message):
    with pytest.raises(SafeshiftError, match=f"table.csv.*{message}"):
        saved(tmp_path, CLEAN.replace(old, new, 1)).read()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_other_encodings(tmp_path, encoding):
    (tmp_path / "table.csv").write_bytes(CLEAN.encode(encoding))
    assert rows_of(clinic(tmp_path / "table.csv")) == EXPECTED


@pytest.mark.parametrize(
    ("name", "encoding", "message"),
    [
        ("table.csv", "utf-16-le", "is not text"),
        ("table.xlsx", "utf-8", "cannot be read as a table"),
    ],
)
def test_bytes_in_another_format_are_refused(tmp_path, name, encoding, message):
    (tmp_path / name).write_bytes(CLEAN.encode(encoding))
    with pytest.raises(SafeshiftError, match=message):
        clinic(tmp_path / name).read()


def test_an_absent_table_is_not_an_error_until_it_is_read(tmp_path):
    data_set = clinic(tmp_path / "gone.csv")
    assert not data_set.has_labels() and not data_set.has_images()
    assert "gone.csv" in data_set.instructions
    with pytest.raises(SafeshiftError, match=r"gone\.csv"):
        data_set.read()
