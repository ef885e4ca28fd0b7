"""Where the open sets are published, and the size and checksum of each file."""

from collections.abc import Mapping
from dataclasses import dataclass

GIT_BLOB = "git blob"  # the SHA-1 of "blob <size>", a zero byte and the content


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int  # bytes; 0 if it is not published
    checksum: str
    algorithm: str = "sha256"


@dataclass(frozen=True)
class Source:
    # For each of the reader's tables, the files that can serve as it, in the order to try them.
    tables: Mapping[str, tuple[RemoteFile, ...]]
    archives: tuple[RemoteFile, ...]


NLM = "https://openi.nlm.nih.gov/imgs/collections"
KAGGLE = "https://www.kaggle.com/api/v1/datasets/download/raddar/chest-xrays-indiana-university"
TORCHXRAYVISION = (
    "https://raw.githubusercontent.com/mlmed/torchxrayvision/"
    "f4087a0b0d0cdc6a5877fb5456965b6d29adb1e5/torchxrayvision/data"
)


def file_at(base: str, name: str, size: int, sha256: str) -> RemoteFile:
    return RemoteFile(name, f"{base}/{name}", size, sha256)


# Box's id, the size, and the MD5 from NIH's FAQ.
NIH_ARCHIVES = (
    ("vfk49d74nhbxq3nqjg0900w5nvkorp5c", 2_008_470_987, "fe8ed0a6961412fddcbb3603c11b3698"),
    ("i28rlmbvmfjbl8p2n3ril0pptcmcu9d1", 3_952_623_504, "ab07a2d7cbe6f65ddd97b4ed7bde10bf"),
    ("f1t00wrtdk94satdfb9olcolqx20z2jp", 3_929_234_850, "2301d03bde4c246388bad3876965d574"),
    ("0aowwzs5lhjrceb3qp67ahp0rd1l1etg", 3_838_903_983, "9f1b7f5aae01b13f4bc8e2c44a4b8ef6"),
    ("v5e3goj22zr6h8tzualxfsqlqaygfbsn", 3_935_496_531, "1861f3cd0ef7734df8104f2b0309023b"),
    ("asi7ikud9jwnkrnkj99jnpfkjdes7l6l", 3_986_301_172, "456b53a8b351afd92a35bc41444c58c8"),
    ("jn1b4mw4n6lnh74ovmcjb8y48h8xj07n", 4_016_328_426, "1075121ea20a137b87f290d6a4a5965e"),
    ("tvpxmn7qyrgl0w8wfh9kqfjskv6nmm1j", 4_018_347_353, "b61f34cec3aa69f295fbb593cbd9d443"),
    ("upyy3ml7qdumlgk2rfcvlb9k6gvqq2pj", 4_111_327_929, "442a3caa61ae9b64e61c561294d1e183"),
    ("l6nilvfa9cg3s28tqv1qc1olm3gnz54p", 4_181_556_296, "09ec81c4c31e32858ad8cf965c494b74"),
    ("hhq8fkdgvcari67vfhs7ppg2w6ni4jze", 4_187_084_020, "499aefc67207a5a97692424cf5dbeed5"),
    ("ioqwiy20ihqwyr8pf4c24eazhh281pbu", 2_914_187_733, "dc9fda1757c2de0032b63347a7d2895c"),
)
NIH_LABELS = (
    RemoteFile(
        "Data_Entry_2017_v2020.csv",
        "https://nihcc.app.box.com/index.php?rm=box_download_shared_file"
        "&vanity_name=ChestXray-NIHCC&file_id=f_219760887468",
        9_003_496,
        "c69a6daca3549af707ca9cacbdf9f9a7b6a9188e8c61157df653520bb72d8eb1",
    ),
    # Box refuses some users a direct link. This copy differs in one word of its header.
    file_at(
        TORCHXRAYVISION,
        "Data_Entry_2017_v2020.csv.gz",
        978_381,
        "9d4de640ee4f760215d8be98376b20387ca52f9c6b4d1b727cb588fb82f40b80",
    ),
)

# NLM publishes no checksums. These are what its users have recorded.
OPENI_REPORTS = tuple(
    file_at(
        base,
        "NLMCXR_reports.tgz",
        1_112_632,
        "8fb6de7eec73d8c3665067ad4bb003ccd57f971ae316d2642e1627ac7268667a",
    )
    for base in (NLM, TORCHXRAYVISION)
)
OPENI_IMAGES = file_at(
    NLM,
    "NLMCXR_png.tgz",
    1_360_814_128,
    "baf3abfe19ba5d58efe69002aed1e71aa2e6d5efb3238db9adcac210ad44bdf2",
)
OPENI_VIEWS = (
    file_at(
        KAGGLE,
        "indiana_projections.csv",
        289_397,
        "7af9c8a6b4f8ae695c654ecd4208edd193a37892a5607b7cb9e609dc997e6b7a",
    ),
    # Kaggle may ask for a login.
    file_at(
        TORCHXRAYVISION,
        "nlmcxr_tsne_pa.csv.gz",
        16_976,
        "98d66188265a15f00038a5c894adeeaafcd78dbf82f687308f1443793805a253",
    ),
)

SOURCES = {
    "nih": Source(
        {"labels": NIH_LABELS},
        tuple(
            RemoteFile(
                f"images_{number:03d}.tar.gz",
                f"https://nihcc.box.com/shared/static/{box_id}.gz",
                size,
                md5,
                "md5",
            )
            for number, (box_id, size, md5) in enumerate(NIH_ARCHIVES, start=1)
        ),
    ),
    "openi": Source({"reports": OPENI_REPORTS, "views": OPENI_VIEWS}, (OPENI_IMAGES,)),
}

PYKALE = "https://github.com/pykale/data/raw/f5bb59f4d837a0acd17aa9ba51b9634f194f4095/images/office"
# No checksums are published, but the commit records each file's blob id.
OFFICE = {
    domain: RemoteFile(f"{domain}.zip", f"{PYKALE}/{domain}.zip", 0, blob, GIT_BLOB)
    for domain, blob in {
        "amazon": "9ab7adf9e31478fab0b2e675cf627ab7e2e55f2b",
        "caltech": "5512b08469d3ba6255581b7904caa987492bdf27",
        "dslr": "5f0453108d866c083fc36bc69491f01cc6fa3d6b",
        "webcam": "1da96979eb196c0aacb416b8a2902fb0ec8a504f",
    }.items()
}
OFFICE_HOME = RemoteFile(  # pytorch-adapt's resized copy
    "officehome_resized.tar.gz",
    "https://cornell.box.com/shared/static/xwsbubtcr8flqfuds5f6okqbr3z0w82t",
    0,
    "52d6039512434aa561d66de9c10828c3",
    "md5",
)

# The archive that holds each domain.
OBJECT_SOURCES = {
    "office31": {domain: OFFICE[domain] for domain in ("amazon", "dslr", "webcam")},
    "office_caltech": OFFICE,
    "office_home": dict.fromkeys(("art", "clipart", "product", "real"), OFFICE_HOME),
}
