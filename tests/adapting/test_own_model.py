"""A source that stays at its hospital, a user's own checkpoint, and embeddings from any model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import timm
import torch
from safetensors.torch import load_file, save_file
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from safeshift import SafeClassifier, SafeshiftError, adapt, fit, predict

from support.sites import CLASSES, drawing, findings_table, save

pytestmark = pytest.mark.usefixtures("truth")


@pytest.mark.parametrize("case", ["classes", "findings", "trained"])
def test_adapting_from_a_fitted_model_is_adapting_from_the_images(offline, case):
    findings_table().to_csv("source.csv", index=False)
    source = "source.csv" if case == "findings" else "source"
    options = {"backbone": "small", "steps": 20} if case == "trained" else offline
    expected = adapt(source, "target", "direct", **options).predictions
    fit(source, "fitted", **options)
    assert predict("fitted", "target")["prediction"].equals(expected["unadapted_prediction"])
    shutil.rmtree("source")
    result = adapt("fitted", "target", "out")
    pd.testing.assert_frame_equal(result.predictions, expected)
    assert "no map" in result.report.read_text()


def test_a_fitted_model_holds_nothing_that_grows_with_the_source(offline):
    fit("source", "small", **offline)
    for index in range(100, 141):
        label = CLASSES[index % 3]
        save(drawing(label, index), Path(f"source/{label}/scan{index}.png"))
    fit("source", "large", **offline)
    assert {path.name for path in Path("large").iterdir()} == {"model.json", "model.safetensors"}
    assert "scan" not in Path("large/model.json").read_text()
    small, large = (load_file(f"{name}/model.safetensors") for name in ("small", "large"))
    for name, tensor in large.items():
        assert tensor.shape == small[name].shape or name.startswith("watch/")
        assert 101 not in tensor.shape


def test_what_fit_cannot_do_is_refused(offline):
    fit("source", "fitted", **offline)
    for options in ({"method": "dann"}, {"sensitivity": 0.9}, {"classes": ["bar"]}):
        with pytest.raises(SafeshiftError, match="has settled"):
            adapt("fitted", "target", "out", **options)
    with pytest.raises(SafeshiftError, match="would replace it"):
        adapt("fitted", "target", "fitted", overwrite=True)
    adapt("fitted", "target", "out")
    with pytest.raises(SafeshiftError, match="already adapted"):
        adapt("out", "target", "again")
    save(drawing("bar", 1), Path("source/rare/a.png"))
    with pytest.raises(SafeshiftError, match="'rare' would have, gives them away"):
        fit("source", "other", **offline)


@pytest.mark.parametrize(
    ("backbone", "size", "used"),
    [("test_vit", None, 160), ("test_vit", 48, 48), ("test_efficientnet", 50, 50)],
)
def test_a_users_own_checkpoint_is_a_backbone_at_its_own_size(
    truth, monkeypatch, backbone, size, used
):
    monkeypatch.setattr("safeshift.data.row_keys.DISTURBED_IMAGES", 10)
    torch.manual_seed(0)
    options = {"img_size": size} if size and backbone == "test_vit" else {}
    tuned = timm.create_model(backbone, num_classes=7, **options).state_dict()
    save_file({f"module.{key}": value for key, value in tuned.items()}, "mine.safetensors")
    adapt("source", "target", "out", backbone=backbone, weights="mine.safetensors", image_size=size)
    assert json.loads(Path("out/model.json").read_text())["model"]["image_size"] == used
    stored, (name, first) = load_file("out/model.safetensors"), next(iter(tuned.items()))
    assert torch.equal(stored[f"backbone/body.0.body.{name}"], first)


@pytest.mark.parametrize("size", [0, 5000, 17])
def test_a_size_that_the_backbone_cannot_take_is_refused(size):
    save_file(timm.create_model("test_convnext").state_dict(), "mine.safetensors")
    with pytest.raises(SafeshiftError, match="size"):
        adapt(
            "source",
            "target",
            "out",
            backbone="test_convnext",
            weights="mine.safetensors",
            image_size=size,
        )


def test_the_estimator_passes_scikit_learns_checks():
    results = check_estimator(SafeClassifier(), on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(r["status"] == "passed" for r in results) > 40


@pytest.fixture
def embeddings():
    random = np.random.default_rng(0)
    means, y = random.normal(size=(8, 64)), np.arange(400) % 8
    x, x_target = (means[y] + 0.5 * random.normal(size=(400, 64)) for _ in range(2))
    return x, np.array(list("abcdefgh"))[y], x_target + 1.1 * means[0]


def test_the_estimator_adapts_to_its_target(embeddings):
    x, y, x_target = embeddings
    adapted, plain = SafeClassifier().fit(x, y, X_target=x_target), SafeClassifier().fit(x, y)
    assert plain.score(x_target, y) < 0.7 < 0.95 < adapted.score(x_target, y)
    assert (adapted.trust_, plain.trust_) == (1, 0)
    np.testing.assert_array_equal(adapted.predict(x_target, adapted=False), plain.predict(x_target))
    with pytest.raises(ValueError, match="features"):
        SafeClassifier().fit(x, y, X_target=x_target[:, :9])


def test_a_pipeline_transforms_the_target_too(embeddings):
    x, y, x_target = embeddings
    assert make_pipeline(StandardScaler(), SafeClassifier()).fit(x, y).score(x, y) == 1
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [("pca", PCA(32)), ("safe", SafeClassifier().set_fit_request(X_target=True))]
        pipeline = Pipeline(steps, transform_input=["X_target"]).fit(x, y, X_target=x_target)
    assert pipeline.score(x_target, y) > 0.95
