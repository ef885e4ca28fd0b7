import shutil
from pathlib import Path

import typer
import yaml
from typer.testing import CliRunner

from safeshift.cli.data import check
from safeshift.data.check import inspect
from safeshift.data.sets.registry import OwnHospital, Whereabouts

from support.layouts import write_hospital, write_own


def run_check(*arguments):
    """The exit code, and what was said of each set."""
    app = typer.Typer()
    app.command()(check)
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    return result.exit_code, {part.split(":")[0]: part for part in result.stdout.split("\n\n")}


def test_each_state_of_a_set_without_any_params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mimic", "nih", "openi"):
        write_hospital(name, tmp_path / "data", 4)
    shutil.rmtree("data/mimic/files")
    images = tmp_path / "data/nih/images"
    (images / "00000002_003.png").rename(images / "stray.png")

    code, said = run_check("data")
    assert code == 0
    assert said["chexpert"].startswith("chexpert: not found\n  Missing: train.csv")
    assert "https://stanfordmlgroup.github.io" in said["chexpert"]
    assert said["mimic"].startswith("mimic: labels only")
    for expected in (
        "nih: usable, with images missing",
        "Layout: one images folder",
        "Label rows: 5 (5 frontal) of 4 patients",
        "Image files: 5, of which 4 match a row",
        "Missing: 1 of the listed images, such as 00000002_003",
        "safeshift download nih",
    ):
        assert expected in said["nih"]
    assert said["openi"].startswith("openi: ready")
    assert "Label rows: 6 (4 frontal) of 4 patients" in said["openi"]


def test_a_faulty_set_fails_the_check_and_hides_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("chexpert", "nih", "openi"):
        write_hospital(name, tmp_path, 4)
    (tmp_path / "chexpert/CheXpert-v1.0-small/train.csv").write_text("<html>Sign in</html>")
    for image in list(tmp_path.glob("nih/images/*")):
        image.rename(image.with_name(f"copy of {image.name}"))
    (tmp_path / "openi/indiana_projections.csv").unlink()

    code, said = run_check(".")
    assert code == 1
    assert "cannot be read" in said["chexpert"] and "no column named" in said["chexpert"]
    assert "no image file matches a row" in said["nih"]
    assert "Found: 6 image files" in said["openi"]
    assert "Missing: indiana_projections.csv" in said["openi"]


def test_params_give_the_data_root_and_own_hospitals(tmp_path, monkeypatch):
    params = yaml.safe_load((Path(__file__).parents[2] / "params.yaml").read_bytes())
    params |= {"data_root": "xrays", "own_hospitals": {"clinic": {"table": "clinic/table.csv"}}}
    monkeypatch.chdir(tmp_path)
    Path("params.yaml").write_text(yaml.safe_dump(params))
    write_hospital("nih", tmp_path / "xrays", 2)
    write_own(tmp_path / "clinic", 2)

    code, said = run_check()
    assert code == 0
    assert said["nih"].startswith("nih: ready") and said["clinic"].startswith("clinic: ready")


def test_an_own_table_shows_which_columns_count(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "table.csv").write_text("path,Edema,BMI\na.png,1,5\nb.png,0,6\n")
    own = OwnHospital(str(tmp_path / "table.csv"))
    said = str(inspect(Whereabouts("clinic", tmp_path, own).open()))
    assert "own table with path, edema (ignored: BMI)" in said
    assert "effusion not labelled, edema 1" in said
    assert "such as b.png" in said
