"""Two small sites, as a practitioner has them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
from PIL import Image
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

CLASSES = ("bar", "cross", "pillar")


def drawing(label, seed, background=70):
    pixels = np.random.default_rng(seed).normal(background, 8, (36, 36))
    if label in ("bar", "cross"):
        pixels[14:22] += 90
    if label in ("pillar", "cross"):
        pixels[:, 14:22] += 90
    return pixels.clip(0, 255).astype(np.uint8)


def save(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def write_sites(root):
    """source/<class>/, and a flat target without `cross`. Returns the target's labels."""
    for index in range(60):
        label = CLASSES[index % 3]
        save(drawing(label, index), root / "source" / label / f"scan{index:03d}.png")
    truth = {f"case{index:03d}.png": CLASSES[index % 2 * 2] for index in range(110)}
    for index, (name, label) in enumerate(truth.items()):
        save(drawing(label, 1000 + index, background=73), root / "target" / name)
    return truth


def findings_table():
    paths = sorted(Path("source").glob("*/*"))
    table = pd.DataFrame({"path": paths, "patient": [f"p{index // 2}" for index in range(60)]})
    table["Across"] = [int(path.parent.name != "pillar") for path in paths]
    table["Upright"] = [int(path.parent.name != "bar") for path in paths]
    return table.assign(age=np.arange(60) + 20)


def dicom(pixels, bits=8, kind="MONOCHROME2", **header):
    stored = pydicom.Dataset()
    stored.file_meta = pydicom.dataset.FileMetaDataset()
    stored.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    stored.SOPClassUID, stored.SOPInstanceUID = SecondaryCaptureImageStorage, generate_uid()
    if pixels is not None:
        stored.set_pixel_data(pixels, kind, bits)
    stored.update(header)
    return stored


def save_dicom(stored, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    stored.save_as(path, enforce_file_format=True)
    return path
