"""`load` and `export`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from safeshift import SafeshiftError, adapt, export, load, predict
from safeshift.models.graph import ROWS, record

from support.sites import findings_table

STORED = Path(__file__).parents[1] / "stored/model_format_1/classes"


def test_a_loaded_model_answers_paths_pictures_and_arrays_alike(offline, truth, monkeypatch):
    expected = adapt("source", "target", "out", **offline).predictions[:3].drop(columns="path")
    model, paths = load("out"), [Path("target", name) for name in list(truth)[:3]]
    monkeypatch.setattr(timm, "create_model", None)
    Path("out/model.safetensors").unlink()
    grey = np.stack([Image.open(path) for path in paths] * 2)
    deep = grey[:3].astype(np.uint16) * 257
    for images in (
        paths,
        map(Image.open, paths),
        grey,
        list(deep),
        np.stack([grey] * 3, -1),
        list(grey / 255),
    ):
        pd.testing.assert_frame_equal(model.predict(images)[:3].drop(columns="path"), expected)
    for one in (str(paths[0]), Image.open(paths[0]), grey[0], np.dstack([grey[0]] * 3)):
        assert model.predict(one)["prediction"].tolist() == ["bar"]
    for bad, message in [
        ([], "no image"),
        ([grey[0], 7], "Image 1 cannot be read: it is a int"),
        ("absent.png", "absent.png"),
        (grey[:3], "channels first"),
        (np.zeros(5), r"shape \(5,\)"),
    ]:
        with pytest.raises(SafeshiftError, match=message):
            model.predict(bad)


def test_a_loaded_model_answers_an_image_alone_as_in_any_batch(offline, truth):
    adapt("source", "target", "out", **offline)
    model, paths = load("out"), sorted(Path("target").iterdir())[:7]
    Path("out/model.safetensors").write_bytes(b"")  # it no longer needs the file
    alone = pd.concat(map(model.predict, paths), ignore_index=True)
    pd.testing.assert_frame_equal(alone, model.predict(paths), check_exact=True)


@pytest.mark.parametrize(
    ("network", "rows"),
    [(lambda x: x.softmax(1), 1), (lambda x: x + torch.zeros(len(x), 1), ROWS)],
)
def test_a_graph_keeps_its_padding_if_it_holds_the_size_of_a_batch(network, rows):
    graph, constants = record(network, 3, torch.device("cpu"))
    assert graph.for_one_row(constants, torch.rand(1, 3)).rows == rows


def test_a_loaded_model_imports_neither_snakemake_nor_dvc(truth):
    code = f"""import sys, safeshift
assert safeshift.load({str(STORED)!r}).predict("target/case000.png")["prediction"][0] == "bar"
assert not {{"snakemake", "dvc"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("case", ["views and labels", "findings", "a trained network", "format 1"])
def test_onnx_runtime_gives_the_same_probabilities_from_the_file_alone(
    offline, truth, scratch, case
):
    folder = STORED if case == "format 1" else "out"
    if case == "views and labels":
        torch.manual_seed(0)
        save_file(timm.create_model("test_vit").state_dict(), "vit.safetensors")
        pd.DataFrame({"path": truth.keys(), "label": truth.values()})[:9].to_csv(
            "l.csv", index=False
        )
        adapt(
            "source",
            "target",
            "out",
            backbone="test_vit",
            weights="vit.safetensors",
            image_size=96,
            labels="l.csv",
        )
    elif case == "findings":
        findings_table().to_csv("source.csv", index=False)
        adapt("source.csv", "target", "out", **offline)
    elif case == "a trained network":
        adapt("source", "target", "out", method="mcd", backbone="small", steps=10)
    export(folder, "model.onnx")
    assert [path.name for path in scratch.glob("*onnx*")] == ["model.onnx"]
    assert b"safeshift/adapting" not in Path("model.onnx").read_bytes()

    session = onnxruntime.InferenceSession("model.onnx")
    notes = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    size, how = (notes["preprocessing"][key] for key in ("size", "interpolation"))
    for images in ("target", "source/cross", "target/case003.png"):
        table, root = predict(folder, images), Path(images.removesuffix("case003.png"))
        pixels = [
            Image.open(root / name).convert("RGB").resize(size, Image.Resampling[how.upper()])
            for name in table["path"]
        ]
        (p,) = session.run(None, {"images": np.stack(pixels)})
        columns = [f"probability_{name}" for name in notes["classes"] or notes["findings"]]
        np.testing.assert_allclose(p, table[columns], atol=0.001)
    assert notes["thresholds"] == load(folder).thresholds
    with pytest.raises(SafeshiftError, match="exists"):
        export(folder, "model.onnx")
