"""From the names that a user typed to classes."""

import re
from collections.abc import Sequence

import pandas as pd

from safeshift.data.class_names import class_key
from safeshift.data.findings import Mention
from safeshift.data.sets.image_table import MENTIONS
from safeshift.errors import SafeshiftError
from safeshift.progress import first_few

UNLABELLED = {"unlabelled", "unlabeled", "not labelled", "not labeled", "no label"}
UNSURE = {"-1", "unknown", "unk", "uncertain", "unsure", "undefined", "missing", "tbd", "todo"}
EMPTY_CELLS = {"n/a", "#n/a", "na", "n.a.", "<na>", "nan", "null", "?", "??", "-", "--", "#ref!"}
PLACEHOLDERS = UNLABELLED | UNSURE | EMPTY_CELLS | {"-9", "-99", "-100", "-999"}
YES_OR_NO = {w: m for w, m in MENTIONS.items() if m in (Mention.POSITIVE, Mention.NEGATIVE)}
SETTLE = "Name the classes to learn with --class."
NAMED_AT_MOST = 10


def some(names: Sequence[str]) -> str:
    return first_few(list(map(repr, names)), NAMED_AT_MOST)


def source_classes(
    names: pd.Series, chosen: Sequence[str], are_folders: bool
) -> tuple[pd.Series, list[str]]:
    """Each image's class, or "", and a sentence for each name that was not taken as it stood."""
    counts = names.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    keys = {name: class_key(name) for name in counts.index}
    found = set(keys.values()) - {""}
    if chosen:
        if absent := [name for name in chosen if class_key(name) not in found]:
            raise SafeshiftError(f"No image has the class {absent[0]!r}, which --class names.")
        meaning = {key: key for key in map(class_key, chosen)}
    else:
        meaning = synonyms(found - placeholders(found, are_folders))
        refuse_several_labels(found)
    spellings: dict[str, list[str]] = {}
    for name, key in keys.items():
        spellings.setdefault(meaning.get(key, ""), []).append(name)
    ignored = [name for name in spellings.pop("", []) if name]
    notes = [f"Read {some(same)} as one class." for same in spellings.values() if len(same) > 1]
    if ignored:
        notes.append(
            f"Ignored {counts[ignored].sum():,} image(s) marked {some(ignored)}. "
            + ("--class does not name that." if chosen else f"If that is a class: {SETTLE.lower()}")
        )
    if blank := counts.get("", 0):
        notes.append(f"Ignored {blank:,} image(s) without a label.")
    commonest = {name: same[0] for same in spellings.values() for name in same}
    return names.map(lambda name: commonest.get(name, "")), notes


def placeholders(keys: set[str], are_folders: bool) -> set[str]:
    if any(key.startswith("-") and key[1:].isdecimal() for key in keys - PLACEHOLDERS):
        keys = keys - {"-1"}  # one step of a scale
    if keys - EMPTY_CELLS in ({"-1", "1"}, {"-", "+"}) or keys == {"-", "+"}:
        keys = keys - {"-1", "-"}  # the other of two classes
    if not are_folders:
        return keys & PLACEHOLDERS
    if unsure := sorted(keys & UNSURE):
        raise SafeshiftError(
            f"The folder {unsure[0]!r} may be a class, or images without a label. {SETTLE}"
        )
    return keys & UNLABELLED


def synonyms(keys: set[str]) -> dict[str, str]:
    """Yes, 1 and TRUE are one class, where the labels are nothing but yes and no."""
    answers = {key: YES_OR_NO[key] for key in keys & YES_OR_NO.keys()}
    clashing = sorted(key for key in answers if list(answers.values()).count(answers[key]) > 1)
    if not clashing or len(keys) > len(answers) + 2:
        return {key: key for key in keys}
    if len(answers) < len(keys) or all(len(key) == 1 and key.isalpha() for key in clashing):
        raise SafeshiftError(
            f"The labels {some(clashing)} may be classes, or spellings of yes and no. "
            f"Spell each class in one way. Or: {SETTLE.lower()}"
        )
    return {key: answer.value for key, answer in answers.items()}


def refuse_several_labels(keys: set[str]) -> None:
    for key in sorted(keys):
        parts = {part.strip() for part in re.split(r"[|;,]", key)}
        if len(parts) > 1 and parts <= keys:
            raise SafeshiftError(
                f"The label {key!r} seems to hold several. Give each finding a column of 0 and 1. "
                f"Or, if they are classes: {SETTLE.lower()}"
            )


def as_known(names: pd.Series, classes: Sequence[str]) -> pd.Series:
    """Labels as the keys of a model's classes. A placeholder is "", unless it is one of them."""
    known = set(map(class_key, classes))
    answers = {YES_OR_NO.get(key): key for key in known}
    is_yes_or_no = None not in answers and len(answers) == len(known)

    def meaning(key: str) -> str:
        if key in known:
            return key
        if is_yes_or_no and key in YES_OR_NO:
            return answers.get(YES_OR_NO[key], key)
        return "" if key in PLACEHOLDERS else key

    return names.map({name: meaning(class_key(name)) for name in set(names)})
