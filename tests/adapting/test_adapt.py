"""`adapt` and `predict`, as a practitioner uses them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydicom.uid import BasicTextSRStorage, MediaStorageDirectoryStorage
from safetensors.torch import load_file

from safeshift import SafeshiftError, adapt, evaluate, predict
from safeshift.adapting.listing import list_images
from safeshift.adapting.source import Choices, read_source

from support.browser import look_at
from support.shift import METHODS
from support.sites import CLASSES, dicom, drawing, findings_table, save, save_dicom

pytestmark = pytest.mark.usefixtures("truth")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_commands_adapt_predict_and_evaluate(truth):
    def safeshift(*arguments):
        command = [sys.executable, "-m", "safeshift", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    assert "report.html" in safeshift(
        "adapt", "source", "target", "--out", "out", "--backbone", "small", "--steps", "40"
    )
    shutil.rmtree("source")
    Path("target").rename("elsewhere")
    safeshift("predict", "out", "elsewhere", "--out", "again.csv")
    assert Path("again.csv").read_bytes() == Path("out/predictions.csv").read_bytes()
    audit = pd.read_csv("out/audit.csv")
    audit.assign(label=audit["path"].map(truth)).to_csv("out/audit.csv", index=False)
    assert "Accuracy 100.0% adapted" in safeshift("evaluate", "again.csv", "out/audit.csv")


def test_classes_keep_their_names_and_an_answer_is_the_images_own(truth, offline):
    result = adapt("source", "target", "out", **offline)
    table = result.predictions.set_index("path")
    assert result.kept
    assert table["prediction"].to_dict() == truth
    np.testing.assert_allclose(table[[f"probability_{name}" for name in CLASSES]].sum(axis=1), 1)

    Path("few").mkdir()
    for name in ("case077.png", "case004.png"):
        shutil.copy(f"target/{name}", "few")
    shutil.copy("source/cross/scan001.png", "few")
    shutil.rmtree(offline["weights"].parents[1] / "cache")
    few = predict("out", "few").set_index("path")
    pd.testing.assert_frame_equal(few.iloc[:2], table.loc[few.index[:2]], rtol=1e-5)
    assert few.loc["scan001.png", "prediction"] == "cross"


@pytest.mark.parametrize("method", METHODS)
def test_any_method_gives_a_model_that_predict_opens(method, offline):
    result = adapt(
        "source", "target", "out", method=method, steps=1 if method == "ar" else 4, **offline
    )
    pd.testing.assert_frame_equal(predict("out", "target"), result.predictions)
    differs = (
        result.predictions["probability_bar"] != result.predictions["unadapted_probability_bar"]
    )
    assert differs.any() == (method != "source_only")


def test_finetuning_changes_the_backbone_and_predict_needs_no_other_file(offline, tmp_path):
    weights = shutil.copy(offline["weights"], tmp_path)
    result = adapt(
        "source",
        "target",
        "out",
        method="dann",
        backbone="test_resnet",
        weights=weights,
        finetune=True,
        steps=3,
    )
    tuned, given = load_file("out/model.safetensors"), load_file(weights)
    assert (
        0
        < (tuned["0-adapted/backbone.body.conv1.0.weight"] - given["conv1.0.weight"]).abs().max()
        < 0.1
    )
    Path(weights).unlink()
    pd.testing.assert_frame_equal(predict("out", "target"), result.predictions)


def test_labels_in_the_target_change_nothing(truth, offline):
    for name, labels in (("honest", list(truth.values())), ("wrong", ["?"] * len(truth))):
        pd.DataFrame({"path": list(truth), "label": labels}).to_csv("target/list.csv", index=False)
        adapt("source", "target/list.csv", name, **offline)
    assert contents("honest") == contents("wrong")


@pytest.mark.parametrize("method", ["safe", "dca"])
def test_findings_get_a_decision_at_the_chosen_sensitivity(offline, method, truth):
    findings_table().to_excel("source.xlsx", index=False)
    result = adapt(
        "source.xlsx", "target", "out", method=method, steps=60, sensitivity=1, **offline
    )
    table = result.predictions
    heads = json.loads(Path("out/model.json").read_text())["heads"]
    for finding, pair in zip(("Across", "Upright"), heads, strict=True):
        flagged = table[f"probability_{finding}"] >= pair["adapted"]["threshold"]
        assert table[f"decision_{finding}"].tolist() == flagged.tolist()
    on_source = predict("out", "source.xlsx")
    assert on_source["unadapted_decision_Across"][findings_table()["Across"] == 1].mean() > 0.7
    assert "probability_age" not in table
    audit = pd.read_csv("out/audit.csv")
    audit.assign(Across=(audit["path"].map(truth) == "bar") * 1).to_csv("audit.csv", index=False)
    across, upright = evaluate("out/predictions.csv", "audit.csv")
    assert across.adapted > 0.9
    assert (upright.images, np.isnan(upright.adapted)) == (0, True)


def test_one_picture_in_every_format_gets_one_prediction(offline):
    adapt("source", "target", "out", **offline)
    picture = drawing("bar", 5000)
    save(picture, Path("forms/a.png"))
    save(picture.astype(np.uint16) * 257, Path("forms/b.tiff"))
    save(np.dstack([picture] * 3), Path("forms/c.png")).rename("forms/c")
    save_dicom(dicom(255 - picture, kind="MONOCHROME1"), Path("forms/d"))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(picture)).save("forms/e.JPG", exif=exif, quality=100)
    table = predict("out", "forms")
    assert table["prediction"].tolist() == ["bar"] * 5
    assert table["probability_bar"][:4].nunique() == 1


def test_a_dicom_export_leaks_no_header_and_its_overlap_is_reported(offline, capsys):
    for index, path in enumerate(sorted(Path("source").glob("*/*"))):
        header = {"PatientID": f"SECRET{index // 4}", "PatientName": "SECRET^NAME"}
        save_dicom(dicom(np.asarray(Image.open(path)), **header), path.with_suffix(""))
        path.unlink()
    save_dicom(dicom(drawing("bar", 9999), PatientID="SECRET1"), Path("target/ST1/IM1"))
    save_dicom(dicom(None, SOPClassUID=BasicTextSRStorage, PatientID="SECRET"), Path("target/SR1"))
    save_dicom(dicom(None, SOPClassUID=MediaStorageDirectoryStorage), Path("target/DICOMDIR"))
    save(drawing("bar", 0), Path("target/twin.png"))
    Path("target/README.TXT").write_text("viewer")
    adapt("source", "target", "out", **offline)

    notes = pd.read_csv("out/notes.csv").set_index("path")["note"].to_dict()
    assert notes == {
        "DICOMDIR": "left out: a DICOM object that is not an image",
        "SR1": "left out: a DICOM object that is not an image",
        "README.TXT": "left out: not an image of a known format",
        "ST1/IM1": "the same patient id is in the source",
        "twin.png": "the same image is in the source: bar/scan000",
    }
    cached = [path for path in offline["weights"].parents[1].glob("cache/**/*") if path.is_file()]
    everything = [*contents("out").values(), *map(Path.read_bytes, cached)]
    assert not any(b"SECRET" in content for content in everything)
    assert "SECRET" not in "".join(capsys.readouterr())
    assert read_source(Path("source"), Choices())[0].patients.nunique() == 15


def test_an_anonymisers_one_id_for_everybody_is_no_patient(capsys):
    for index in range(24):
        save_dicom(dicom(drawing("bar", index), PatientID="0"), Path(f"s/{index % 2}/{index}"))
    assert read_source(Path("s"), Choices())[0].patients.nunique() == 24
    assert "24 images share one DICOM patient id" in capsys.readouterr().err


def test_a_table_beside_its_images_keeps_its_own_paths():
    Path("lists").mkdir()
    Path("lists/t.csv").write_text("BMI,path\n20,..\\target\\case000.png\n")
    assert list_images(Path("lists/t.csv")).images["name"].tolist() == ["../target/case000.png"]


def test_a_broken_file_is_named_and_left_out_only_on_request(offline):
    Path("target/case003.png").write_bytes(Path("target/case003.png").read_bytes()[:300])
    with pytest.raises(SafeshiftError, match=r"(?s)case003\.png.*--skip-broken"):
        adapt("source", "target", "out", **offline)
    assert not Path("out").exists()
    assert len(adapt("source", "target", "out", skip_broken=True, **offline).predictions) == 109


def test_no_result_is_replaced_unasked_and_typed_labels_never_are(offline):
    adapt("source", "target", "out", **offline)
    Path("out/audit.csv").write_text("path,label\ncase000.png,bar\n")
    before = contents("out")
    with pytest.raises(SafeshiftError, match="--overwrite"):
        adapt("source", "target", "out", **offline)
    with pytest.raises(SafeshiftError, match="--overwrite"):
        predict("out", "target", "out/audit.csv")
    assert contents("out") == before
    for _ in range(2):
        adapt("source", "target", "out", seed=1, overwrite=True, **offline)
    (kept,) = Path("out").glob("audit-*.csv")
    assert kept.read_bytes() == before["audit.csv"]


@pytest.mark.parametrize("count", [1, 5])
def test_a_tiny_target_gets_the_unadapted_model(offline, count):
    for path in sorted(Path("target").iterdir())[count:]:
        path.unlink()
    result = adapt("source", "target", "out", **offline)
    assert (result.kept, len(result.predictions)) == (False, count)
    assert "too few" in result.report.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "nowhere"}, "no folder or table at nowhere"),
        ({"target": "empty"}, "empty has no image"),
        ({"source": "target"}, "is in no class folder"),
        ({"source": "one"}, r"1 class\(es\): bar"),
        ({"out": "source/bar/scan000.png/x"}, "not a writable folder"),
        ({"method": "dnn"}, "no method 'dnn'"),
        ({"backbone": "resnet5O"}, "Did you mean"),
        ({"backbone": "resnet10t"}, "does not fit resnet10t"),
        ({"weights": "source/bar/scan000.png"}, "Pickles are never loaded"),
        ({"sensitivity": 80}, "sensitivity must be"),
        ({"steps": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_before_any_work(offline, arguments, message, capsys):
    Path("empty").mkdir()
    shutil.copytree("source/bar", "one/bar")
    with pytest.raises(SafeshiftError, match=message):
        adapt(**{"source": "source", "target": "target", "out": "out"} | offline | arguments)
    assert "Decoding" not in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_damaged_or_newer_model_is_refused(offline):
    adapt("source", "target", "out", **offline)
    record = Path("out/model.json")
    Path("out/model.safetensors").write_bytes(b"cut")
    with pytest.raises(SafeshiftError, match="is damaged"):
        predict("out", "target")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))
    with pytest.raises(SafeshiftError, match="newer safeshift"):
        predict("out", "target")


def test_users_text_stays_text_and_the_page_holds_no_path_unless_asked(offline, scratch):
    hostile = "=<img src=x onerror=alert(1)>"
    Path("source/bar").rename(f"source/{hostile}")
    Path("target/case000.png").rename("target/=1+1.png")
    result = adapt("source", "target", "out", **offline)
    first = Path("out/predictions.csv").read_text().splitlines()[1]
    assert first.startswith(f"./=1+1.png,'{hostile},'{hostile},")
    Path("labels.csv").write_text(f"path,label\n=1+1.png,{hostile}\n")
    assert evaluate("out/predictions.csv", "labels.csv")[0].adapted == 1

    for name in ("report.html", "model.json"):
        text = Path("out", name).read_text()
        assert not any(word in text for word in ("case0", "scan0", "image/jpeg", str(scratch)))
    seen = """{
      pictures: document.images.length,
      dots: [".source", ".target"].map(kind => document.querySelectorAll("circle" + kind).length),
      classes: [...document.querySelectorAll("#classes tbody tr")]
        .map(row => row.innerText.split("\\t").slice(0, 2)),
      too_wide: document.documentElement.scrollWidth > innerWidth,
      disclaimer: document.body.innerText.includes("not a medical device"),
    }"""
    assert look_at(result.report, seen, scratch) == {
        "pictures": 0,
        "dots": [12, 12],
        "classes": [[hostile, "present"], ["pillar", "present"], ["cross", "not seen"]],
        "too_wide": False,
        "disclaimer": True,
    }


def test_the_page_shows_changed_images_on_request(offline):
    for index in range(20):  # of no class, so that two models have no reason to agree
        noise = np.random.default_rng(index).integers(12 * index + 9, size=(36, 36), dtype=np.uint8)
        save(noise, Path(f"target/noise{index}.png"))
    result = adapt("source", "target", "out", method="mcd", steps=20, show_images=True, **offline)
    changed = result.predictions.query("prediction != unadapted_prediction")
    assert changed["path"].iloc[0] in result.report.read_text()
    assert result.report.read_text().count("data:image/jpeg") == min(len(changed), 24)
