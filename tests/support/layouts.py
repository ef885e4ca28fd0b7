"""Invented chest X-ray sets, in each layout that the readers accept.

Every writer fills the folder it is given and returns the table that a reader should make of it.
"""

import csv
import gzip
import io
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from safeshift.data.findings import FINDINGS, Mention, View

SIDE = 32
INCIDENCE = 0.28
BRIGHTNESS = {"chexpert": 40, "mimic": 65, "nih": 90, "openi": 115, "own": 75}
CODES = {
    Mention.POSITIVE: "1.0",
    Mention.NEGATIVE: "0.0",
    Mention.UNCERTAIN: "-1.0",
    Mention.BLANK: "",
}
CHEXPERT_FINDINGS = (
    "No Finding,Enlarged Cardiomediastinum,Cardiomegaly,Lung Opacity,Lung Lesion,Edema,"
    "Consolidation,Pneumonia,Atelectasis,Pneumothorax,Pleural Effusion,Pleural Other,Fracture,"
    "Support Devices"
)
MIMIC_METADATA = (
    "dicom_id,subject_id,study_id,PerformedProcedureStepDescription,ViewPosition,Rows,Columns,"
    "StudyDate,StudyTime,ProcedureCodeSequence_CodeMeaning,ViewCodeSequence_CodeMeaning,"
    "PatientOrientationCodeSequence_CodeMeaning"
)
NIH_HEADER = (
    "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Sex,View Position,"
    "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y]"
)
MESH = {
    "atelectasis": "Pulmonary Atelectasis/base/left",
    "pneumonia": "Pneumonia",
    "cardiomegaly": "Cardiomegaly/mild",
    "consolidation": "Consolidation /lung/right",
    "effusion": "Pleural Effusion/right/small",
    "edema": "Pulmonary Edema",
}


@dataclass(frozen=True)
class Xray:
    patient: int  # from 1
    study: int  # from 1, in order of time
    number: int  # from 1, within the study
    view: View
    mentions: dict[str, Mention]
    pixels: np.ndarray

    @property
    def positives(self) -> list[str]:
        return [finding for finding in FINDINGS if self.mentions[finding] == Mention.POSITIVE]

    @property
    def unlabelled(self) -> bool:
        return Mention.UNKNOWN in self.mentions.values()


def write_hospital(name: str, data_root: Path, patients: int = 40, seed: int = 0) -> pd.DataFrame:
    """Write a set at `data_root/name` as its makers deliver it."""
    writers = {
        "chexpert": write_chexpert,
        "mimic": write_mimic,
        "nih": write_nih,
        "openi": write_openi,
    }
    return writers[name](Path(data_root) / name, patients, seed)


def invent(name: str, patients: int, seed: int) -> list[Xray]:
    """A hospital's images, each patient's earliest first, with the quirks of its real labels."""
    random = np.random.default_rng([seed, BRIGHTNESS[name]])
    # Study 10 sorts before study 2 as text.
    studies = [
        (patient, study)
        for patient in range(1, patients + 1)
        for study in ((2, 10) if patient % 4 == 0 and name != "openi" else (1,))
    ]
    sick = {f: random.permutation(len(studies)) < INCIDENCE * len(studies) for f in FINDINGS}
    xrays = []
    for index, (patient, study) in enumerate(studies):
        present = [finding for finding in FINDINGS if sick[finding][index]]
        mentions = {f: word(name, f in present, random) for f in FINDINGS}
        if patient == 3 and name in ("mimic", "openi"):
            mentions = dict.fromkeys(FINDINGS, Mention.UNKNOWN)
        views = [View.FRONTAL] * (2 if patient % 7 == 0 else 1)
        if patient % 3 == 1 and name != "nih":
            views.append(View.LATERAL)
        if patient % 10 in (2, 5) and name == "mimic":
            views.append(View.OTHER)
        for number, view in enumerate(views, start=1):
            xrays.append(Xray(patient, study, number, view, mentions, paint(name, present, random)))
    return xrays


def word(name: str, present: bool, random: np.random.Generator) -> Mention:
    hedges = name in ("chexpert", "mimic")
    if present:
        return Mention.UNCERTAIN if hedges and random.random() < 0.2 else Mention.POSITIVE
    return Mention.BLANK if hedges and random.random() < 0.5 else Mention.NEGATIVE


def paint(name: str, present: list[str], random: np.random.Generator) -> np.ndarray:
    """Noise, with a patch for each finding. A mirror image shows the same findings."""
    pixels = random.normal(BRIGHTNESS[name], 10, (SIDE, SIDE))
    for finding in present:
        row, column = divmod(FINDINGS.index(finding), 2)
        top, left = 3 + 9 * row, 2 + 8 * column
        pixels[top : top + 7, left : left + 6] += 100
        pixels[top : top + 7, SIDE - left - 6 : SIDE - left] += 100
    return pixels.clip(0, 255).astype(np.uint8)


def write_chexpert(
    folder: Path, patients: int = 40, seed: int = 0, layout: str = "official"
) -> pd.DataFrame:
    """`layout` is official, full_size, aimi or kaggle. One more patient is in valid.csv."""
    top = "CheXpert-v1.0" if layout in ("full_size", "aimi") else "CheXpert-v1.0-small"
    delivery = folder / "chexpertchestxrays-u20210408"
    home = {"kaggle": folder, "aimi": delivery / "CheXpert-v1.0 batch 1 (validate & csv)"}.get(
        layout, folder / top
    )
    columns = CHEXPERT_FINDINGS.split(",")
    rows: dict[str, list[list[object]]] = {"train": [], "valid": []}
    truth = []
    for xray in invent("chexpert", patients + 1, seed):
        part = "valid" if xray.patient > patients else "train"
        patient = f"patient{xray.patient:05d}"
        key = f"{patient}/study{xray.study}/view{xray.number}_{xray.view}"
        images = home / part
        if layout == "aimi" and part == "train":
            batch = xray.patient % 3 + 1
            images = delivery / f"CheXpert-v1.0 batch {batch + 1} (train {batch})"
        save(xray, images / f"{key}.jpg")
        position = "" if xray.view == View.LATERAL else ("LL", "AP", "PA")[xray.patient % 3]
        about = [f"{top}/{part}/{key}.jpg", "Female", 61, xray.view.title(), position]
        rows[part].append([*about, *codes(xray, columns)])
        if part == "train":
            truth.append(expected(key, f"chexpert/{patient}", xray))
    for part, table in rows.items():
        header = f"Path,Sex,Age,Frontal/Lateral,AP/PA,{CHEXPERT_FINDINGS}"
        write_csv(home / f"{part}.csv", header, sorted(table))
    return pd.DataFrame(truth)


def write_mimic(
    folder: Path, patients: int = 40, seed: int = 0, suffix: str = ".csv.gz"
) -> pd.DataFrame:
    columns = sorted(CHEXPERT_FINDINGS.split(","))
    metadata, split, labels, names, truth = [], [], {}, [], []
    for xray in invent("mimic", patients, seed):
        subject = 19_000_000 + xray.patient
        # As in the real set, a study's number says nothing about its date.
        study = 59_000_000 + 100 * xray.patient - xray.study
        dicom = f"{study:08x}-{xray.number:08x}-cccccccc-dddddddd-eeeeeeee"
        names.append(f"files/p19/p{subject}/s{study}/{dicom}.jpg")
        save(xray, folder / names[-1])
        position = {
            View.FRONTAL: ("AP", "PA"),
            View.LATERAL: ("LATERAL", "LL"),
            View.OTHER: ("", "AP AXIAL"),
        }[xray.view][xray.patient % 2]
        when = [21_500_100 + xray.study, f"{90000 + 10000 * xray.number}.0"]
        metadata.append([dicom, subject, study, "CHEST", position, SIDE, SIDE, *when, "", "", ""])
        split.append([dicom, study, subject, "train"])
        if not xray.unlabelled:
            labels[study] = [subject, study, *codes(xray, columns)]
            truth.append(expected(dicom, f"mimic/{subject}", xray))
    header = ",".join(["subject_id", "study_id", *columns])
    silent = [row[:2] + [""] * len(columns) for row in labels.values()]
    write_csv(folder / f"mimic-cxr-2.0.0-metadata{suffix}", MIMIC_METADATA, sorted(metadata))
    write_csv(folder / f"mimic-cxr-2.0.0-chexpert{suffix}", header, sorted(labels.values()))
    write_csv(folder / f"mimic-cxr-2.0.0-negbio{suffix}", header, silent)
    write_csv(
        folder / f"mimic-cxr-2.0.0-split{suffix}", "dicom_id,study_id,subject_id,split", split
    )
    (folder / "IMAGE_FILENAMES").write_text("\n".join(names) + "\n")
    return pd.DataFrame(truth)


def write_nih(
    folder: Path, patients: int = 40, seed: int = 0, layout: str = "official"
) -> pd.DataFrame:
    """`layout` is official, kaggle, or mirror: JPEG files and a gzipped table."""
    rows, truth = [], []
    for xray in invent("nih", patients, seed):
        visit = 2 * xray.study + xray.number
        key = f"{xray.patient:08d}_{visit:03d}"
        images = f"images_{xray.patient % 12 + 1:03d}/images" if layout == "kaggle" else "images"
        save(xray, folder / images / f"{key}.{'jpg' if layout == 'mirror' else 'png'}")
        tokens = [finding.title() for finding in xray.positives]
        tokens += ["Pneumothorax"] * (xray.patient % 5 == 0)
        labels = "|".join(tokens) or "No Finding"
        rows.append([f"{key}.png", labels, visit, xray.patient, 54, "F", "PA", SIDE, SIDE, 1, 1])
        truth.append(expected(key, f"nih/{xray.patient}", xray))
    older_header = NIH_HEADER.replace("Sex", "Gender")
    name, header = {
        "official": ("Data_Entry_2017_v2020.csv", NIH_HEADER),
        "kaggle": ("Data_Entry_2017.csv", older_header + ","),
        "mirror": ("Data_Entry_2017_v2020.csv.gz", older_header),
    }[layout]
    write_csv(folder / name, header, rows)
    return pd.DataFrame(truth)


def write_openi(
    folder: Path,
    patients: int = 40,
    seed: int = 0,
    layout: str = "official",
    substitute_views: bool = False,
) -> pd.DataFrame:
    """`layout` is official, packed (the reports left in their archive) or kaggle."""
    terms: dict[int, list[str]] = {patients + 1: ["normal"]}  # a report with no image
    ids: dict[int, list[str]] = {uid: [] for uid in range(1, patients + 2)}
    views, truth = [], []
    for xray in invent("openi", patients, seed):
        uid = xray.patient
        key = f"{uid}_IM-{uid:04d}-{xray.number}001" + "-0001" * (uid % 9 == 0)
        official = f"CXR1_{key}" if uid == 1 else f"CXR{key}"
        kaggle = f"images/images_normalized/{key}.dcm"
        save(xray, folder / f"{kaggle if layout == 'kaggle' else official}.png")
        found = [MESH[f] for f in xray.positives] + ["Pericardial Effusion"] * (uid % 5 == 0)
        terms[uid] = ["No Indexing"] if xray.unlabelled else found or ["normal"]
        ids[uid].append(official)
        if substitute_views:
            views.append([official, "PA" if xray.view == View.FRONTAL else "L"])
        else:
            views.append([uid, f"{key}.dcm.png", xray.view.title()])
        truth.append(expected(key, f"openi/{uid}", xray))

    if substitute_views:
        write_csv(folder / "nlmcxr_tsne_pa.csv.gz", "imageid,tsne-view", views)
    else:
        write_csv(folder / "indiana_projections.csv", "uid,filename,projection", views)
    if layout == "kaggle":
        text = ["Chest, two views", "Cough.", "None.", "No pneumonia.", "No pleural effusion."]
        rows = [[uid, ";".join(terms[uid]), "", *text] for uid in sorted(terms) if ids[uid]]
        header = "uid,MeSH,Problems,image,indication,comparison,findings,impression"
        write_csv(folder / "indiana_reports.csv", header, rows)
        return pd.DataFrame(truth)

    (folder / "Thumbs.db").write_bytes(b"thumbnails")
    reports = {f"ecgen-radiology/{uid}.xml": report(uid, terms[uid], ids[uid]) for uid in terms}
    if layout == "packed":
        (folder / "NLMCXR_reports.tgz").write_bytes(archive(reports))
    else:
        (folder / "ecgen-radiology").mkdir(exist_ok=True)
        for name, content in reports.items():
            (folder / name).write_bytes(content)
    return pd.DataFrame(truth)


def write_own(folder: Path, patients: int = 40, seed: int = 0, name: str = "own") -> pd.DataFrame:
    """Write `folder/table.csv` and its images, for an own hospital called `name`."""
    rows, truth = [], []
    for xray in invent("own", patients, seed):
        patient = f"{xray.patient:04d}"
        path = f"scans/{patient}/{xray.study}.{xray.number}.png"
        save(xray, folder / path)
        rows.append([path, patient, xray.view, *(int(f in xray.positives) for f in FINDINGS)])
        truth.append(expected(path, f"{name}/{xray.patient}", xray))
    write_csv(folder / "table.csv", ",".join(["path", "patient", "view", *FINDINGS]), rows)
    return pd.DataFrame(truth)


def report(uid: int, terms: list[str], images: list[str]) -> bytes:
    majors = "".join(f"<major>{term}</major>" for term in terms)
    parents = "".join(f'<parentImage id="{image}"/>' for image in images)
    return (
        f'<?xml version="1.0" encoding="utf-8"?>\n<eCitation><uId id="CXR{uid}"/>'
        f"<MeSH>{majors}<automatic>Pneumonia</automatic></MeSH>{parents}</eCitation>"
    ).encode()


def archive(members: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as packed:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def codes(xray: Xray, columns: Sequence[str]) -> list[str]:
    findings = [column.lower().replace("pleural effusion", "effusion") for column in columns]
    return [CODES[xray.mentions.get(finding, Mention.BLANK)] for finding in findings]


def expected(key: str, patient: str, xray: Xray) -> dict[str, str]:
    return {"image": key, "patient": patient, "view": xray.view, **xray.mentions}


def save(xray: Xray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(xray.pixels).save(path, quality=95)


def write_csv(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header.split(","), *rows])
    content = text.getvalue().encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)
