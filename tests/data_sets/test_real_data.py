"""Counts on real files, which SAFESHIFT_REAL_DATA leads to. docs/data.md describes the folder."""

import gzip
import os
from pathlib import Path

import pytest

from safeshift.data.findings import FINDINGS
from safeshift.data.labels import LabelPolicy, binarize
from safeshift.data.sets.nih import NIH
from safeshift.data.sets.openi import OpenI
from safeshift.data.sets.registry import Whereabouts
from safeshift.data.sources import NIH_LABELS, OPENI_REPORTS, OPENI_VIEWS
from safeshift.data.transfer import mismatch

ROOT = Path(os.environ.get("SAFESHIFT_REAL_DATA", ""))
FULL = ROOT / "full_label_files"
PAPER = LabelPolicy("positive", "negative", "frontal", one_image_per_patient=False)

pytestmark = pytest.mark.skipif(
    not os.environ.get("SAFESHIFT_REAL_DATA"),
    reason="SAFESHIFT_REAL_DATA does not name a folder of real data",
)


def percent(labels):
    return [round(100 * labels[finding].mean(), 2) for finding in FINDINGS]


def test_full_nih_incidence():
    labels = binarize(NIH("nih", FULL).read(), PAPER)
    assert (len(labels), labels["patient"].nunique()) == (112_120, 30_805)
    assert percent(labels) == [10.31, 1.28, 2.48, 4.16, 11.88, 2.05]


def test_full_openi_incidence():
    rows = OpenI("openi", FULL).read()
    labels = binarize(rows, PAPER)
    assert (len(rows), len(labels), labels["edema"].count()) == (7_466, 3_818, 3_727)
    assert percent(labels) == [8.26, 1.05, 8.88, 0.75, 3.86, 1.21]
    assert percent(labels.fillna(0)) == [8.07, 1.02, 8.67, 0.73, 3.77, 1.18]


def test_openi_xml_and_kaggle_table_agree(tmp_path):
    for file in (FULL / "indiana_projections.csv", ROOT / "openi/indiana_reports.csv"):
        (tmp_path / file.name).symlink_to(file.absolute())
    assert OpenI("openi", tmp_path).read().equals(OpenI("openi", FULL).read())


@pytest.mark.parametrize(
    ("name", "images", "patients", "labelled", "positives"),
    [
        ("nih", 4_465, 3_070, 4_465, [593, 607, 279, 224, 589, 168]),
        ("openi", 3_854, 3_666, 3_703, [308, 39, 331, 28, 144, 45]),
    ],
)
def test_reduced_copies(name, images, patients, labelled, positives):
    data_set = Whereabouts(name, ROOT).open()
    rows = data_set.read()
    assert set(rows["image"]) == set(data_set.image_files)
    assert (len(rows), rows["patient"].nunique()) == (images, patients)
    labels = binarize(rows, PAPER)[list(FINDINGS)]
    assert labels.count().tolist() == [labelled] * 6
    assert labels.sum().tolist() == positives


@pytest.mark.parametrize("file", [OPENI_REPORTS[0], OPENI_VIEWS[0]])
def test_recorded_checksums_fit_the_real_openi_files(file):
    assert mismatch(file, FULL / file.name) == ""


def test_recorded_checksum_fits_the_real_nih_labels(tmp_path):
    official, mirror = NIH_LABELS
    content = gzip.decompress((FULL / mirror.name).read_bytes())
    (tmp_path / official.name).write_bytes(content.replace(b"Patient Gender", b"Patient Sex"))
    assert mismatch(official, tmp_path / official.name) == ""
