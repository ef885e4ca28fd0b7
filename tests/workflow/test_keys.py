"""What names a cache or a run, and what a caption says of it."""

import json
import shutil
from types import SimpleNamespace

import pytest
import yaml

from safeshift.data.pretrained import require_weights, weights_path
from safeshift.errors import SafeshiftError
from safeshift.settings import SHIPPED, merged
from safeshift.workflow import catalog, domains
from safeshift.workflow.benchmarks import DCA, hospitals
from safeshift.workflow.departures import changed_settings, departures
from safeshift.workflow.params import validate
from safeshift.workflow.study import Study

from support.project import ROOT, TABLE

DEFAULTS = yaml.safe_load(SHIPPED.read_bytes())


def study_of(**settings):
    return Study(validate(merged(DEFAULTS, settings)))


def test_the_shipped_settings_are_those_of_params_yaml():
    """It may have more, such as a method that was added."""
    ours = yaml.safe_load((ROOT / "params.yaml").read_bytes())
    assert merged(ours, DEFAULTS) == ours, f"copy params.yaml to {SHIPPED}"


@pytest.mark.parametrize(
    ("report", "settings", "said"),
    [
        *[(name, {}, []) for name in ("table6", "figure5", "safety", "bifine/tuning")],
        ("table3", {"methods": {"dca": {"threshold": 0.5}}}, ["threshold is 0.5, not 0.9 (dca)"]),
        ("table3", {"training": {"momentum": 0}}, ["momentum is 0.0, not 0.9"]),
        ("table3", {"rows": "st", "methods": {"dca": {"threshold": 0.5}}}, []),
        ("table3", {"methods": {"my": {"method": "st", "lr": 1}}}, ["lr is 1.0, not 0.01 (my)"]),
        ("table3", {"labels": {"blank": "left_out"}}, ["blank is left_out, not negative"]),
        ("table3", {"presets": {"demo": {"model": {"flip": True}}}}, ["flip is True, not False"]),
        ("bifine/table3", {"partial_methods": {"ar": {"rho": 2}}}, ["rho is 2.0, not 5.0 (ar)"]),
    ],
)
def test_a_caption_names_each_setting_that_was_changed(scratch, report, settings, said):
    study = study_of(**settings)
    assert changed_settings(catalog.REPORTS[report].benchmarks(study.params)) == said


@pytest.mark.parametrize(
    ("settings", "images", "said"),
    [
        ({}, {}, ""),
        ({"preset": "frozen"}, {}, "the backbone is frozen"),
        ({"hospitals": ["nih", "openi"]}, {}, "the domains are nih, openi"),
        ({}, {"nih": 4465}, "nih is a subset"),
        ({"training": {"steps": 5}}, {}, "5 steps, not 10,000"),
        ({"presets": {"paper": {"model": {"backbone": "resnet18"}}}}, {}, "backbone is resnet18"),
    ],
)
def test_only_the_full_setting_passes_as_the_papers(settings, images, said):
    trials = study_of(**{"preset": "paper"} | settings).trials("table3")
    sizes = {name: SimpleNamespace(images=count) for name, count in (DCA.images | images).items()}
    found = departures(trials, sizes)
    assert said in found[0] if said else found == []


def frozen_domain(**model):
    domains.digest_of_weights.cache_clear()
    study = study_of(preset="frozen", presets={"frozen": {"model": model}})
    return study.domain(hospitals(study.params), "nih")


def test_features_are_named_by_the_weights_content_and_by_their_precision(scratch):
    assert frozen_domain().awaits_backbone
    weights = weights_path("resnet50.tv_in1k")
    weights.parent.mkdir(parents=True, exist_ok=True)
    weights.write_text("first")
    first, planned = frozen_domain().cache.store.folder, frozen_domain().backbone_sha256
    assert frozen_domain(feature_precision="bfloat16").cache.store.folder != first
    weights.write_text("other")
    assert frozen_domain().cache.store.folder != first
    with pytest.raises(SafeshiftError, match="not the file that this job was planned with"):
        require_weights(frozen_domain().model, planned)
    weights.write_text("first")
    assert frozen_domain().cache.store.folder == first


def test_images_are_resized_as_the_backbones_training_did(scratch):
    bilinear, bicubic = frozen_domain(), frozen_domain(backbone="resnet50.a1_in1k")
    assert (bilinear.cache.interpolation, bicubic.cache.interpolation) == ("bilinear", "bicubic")
    assert bilinear.cache.pixels.folder != bicubic.cache.pixels.folder


def test_damaged_caches_are_made_again_and_the_precision_is_recorded(project):
    model = {"feature_precision": "bfloat16"}
    project.configure(preset="frozen", rows=["source_only"], presets={"frozen": {"model": model}})
    project.snakemake()
    before = project.contents(TABLE, "data/cache/nih/*/*.npy", "data/cache/nih/cohorts/*")
    record = json.loads(project.find("results/frozen/**/run.json")[0].read_text())
    assert record["hardware"]["precision"] == "float32, on bfloat16 features"
    assert (
        "feature_precision is bfloat16, not float32" in (project / "reports/table3.md").read_text()
    )

    shutil.rmtree(project.find("results/frozen/*/nih")[0])
    for pattern in ("*/*.npy", "cohorts/*", "labels/*.csv", "digests.json"):
        for path in project.find(f"data/cache/nih/{pattern}"):
            content = path.read_bytes()
            path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    project.snakemake()
    assert project.contents(TABLE, "data/cache/nih/*/*.npy", "data/cache/nih/cohorts/*") == before
