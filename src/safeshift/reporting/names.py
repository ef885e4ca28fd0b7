"""The names that a paper prints, for rows, tasks and columns."""

from collections.abc import Mapping

CAPITALS = """ar auroc ba3us bnm bsp cdan csdn cst daln dan dann dca dev drmea ece etn iwan iwcv mcc
    mcd mdd nih pada safn san shot snd st"""
PRINTED = {name: name.upper() for name in CAPITALS.split()} | {
    "source_only": "Source-only",
    "source_only_unbalanced": "Source-only, unbalanced",
    "safe": "Safe",
    "safe_unadapted": "Safe, unadapted",
    "adabn": "AdaBN",
    "coral": "Deep CORAL",
    "iw_cdan": "IW-CDAN",
    "iw_dann": "IW-DANN",
    "bifine": "BiFine",
    "bifine_neither": "BiFine, neither channel",
    "bifine_spw": "BiFine, SPW alone",
    "bifine_csd": "BiFine, CSD alone",
    "chexpert": "CheXpert",
    "mimic": "MIMIC",
    "openi": "Open-i",
    "dslr": "DSLR",
    "mnist": "MNIST",
    "imagenet": "ImageNet",
    "office31": "Office-31",
    "office_caltech": "Caltech-Office",
    "office_home": "Office-Home",
    "imageclef": "ImageCLEF-DA",
    "digits10": "Digits",
    "infomax": "InfoMax",
    "class_ami": "ClassAMI",
    "seed_sd": "SD over seeds",
    "l_st": "ST",
    "l_csd": "CSD",
    "l_dsd": "DSD",
}
ARROW = "\N{RIGHTWARDS ARROW}"


def printed(name: str, own: Mapping[str, str]) -> str:
    """A name without an entry gets spaces and a capital. Settings, as in lr=0.1, stay as typed."""
    names = PRINTED | dict(own)
    if name in names or "=" in name:
        return names.get(name, name)
    if "->" in name:
        return " ".join(
            ARROW.join(printed(side, own) for side in word.split("->")) for word in name.split()
        )
    words = " ".join(word.upper() if word in ("auroc", "ece") else word for word in name.split("_"))
    return words[:1].upper() + words[1:]
