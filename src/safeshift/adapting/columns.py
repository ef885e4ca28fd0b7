"""Which columns of a user's table are to be learned."""

import re
from collections.abc import Sequence

import pandas as pd

from safeshift.adapting.cells import as_typed
from safeshift.adapting.classes import some
from safeshift.data.cohort import UNKNOWN
from safeshift.data.labels import LabelPolicy
from safeshift.data.sets.image_table import MENTIONS, mentions_in
from safeshift.data.sets.tables import Table, plain_number, simplified
from safeshift.errors import SafeshiftError

LABEL_NAMES = ("label", "labels", "class", "category")  # the last two may mean something else
# What describes the patient or the study, though it may be written in 0 and 1.
NOT_A_FINDING = re.compile(
    r"(is|in|patient|pt)?(sex|gender|(fe)?male|age(group)?|race|ethnicity|smoker|smoking|"
    r"inpatient|outpatient|split|fold|train(ing)?|test|val|valid(ation)?|holdout|site|hospital|"
    r"scanner|batch|view(position)?|frontal|lateral|ap|pa|portable|laterality|side|id|index|"
    r"followup|visit|include|excluded?)(code|flag|id|bin|binary|num|set|m|f|mf|male|female)?"
)
POLICY = LabelPolicy(
    uncertain="left_out", blank="left_out", views="all", one_image_per_patient=False
)
MOST_COLUMNS = 200
FEWEST_GROUPS = 10  # of several images, in a column that may name patients


def label_column(table: Table) -> str | None:
    found = list(filter(None, map(table.find, LABEL_NAMES)))
    is_vague = found and simplified(found[0]) not in LABEL_NAMES[:2]
    if rivals := is_vague and [*found[1:], *finding_columns(table.without(found))]:
        raise SafeshiftError(
            f"{table.path} has the column {found[0]!r}, which may hold classes, and also "
            f"{some(rivals)}. Say what to learn with --label-column or --finding."
        )
    return found[0] if found else None


def why_not_a_finding(table: Table, column: str) -> str:
    """A finding is mostly 0 and 1. A slip in one is then named, and does not lose the column."""
    cells = table.others[column][table.others[column] != ""]
    if cells.empty:
        return "blank in every row"
    if NOT_A_FINDING.fullmatch(simplified(column)):
        return "seems to describe the patient or the study"
    counts = cells.value_counts()
    is_mention = [plain_number(cell.lower()) in MENTIONS for cell in counts.index]
    return "" if counts[is_mention].sum() > len(cells) / 2 else "not written as 0 and 1"


def finding_columns(table: Table) -> list[str]:
    if len(table.others.columns) > MOST_COLUMNS:
        raise SafeshiftError(
            f"{table.path} has more than {MOST_COLUMNS} columns, which is the limit. "
            "Name those to learn with --label-column or --finding."
        )
    return [column for column in table.others if not why_not_a_finding(table, column)]


def finding_labels(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """A column of 1, 0 and UNKNOWN for each name."""
    columns = {}
    for name in names:
        mentions = mentions_in(table.taking(name, name), name, "Write 0 for a negative")
        columns[as_typed(name)] = POLICY.labels(mentions).fillna(UNKNOWN).astype(int)
    return pd.DataFrame(columns)


def refuse_possible_patients(table: Table, labels: pd.DataFrame) -> None:
    """Small groups of images that share their labels would flatter every held-out score."""
    label = labels.groupby(list(labels), sort=False).ngroup()
    chance = (label.value_counts(normalize=True) ** 2).sum()
    for column, cells in table.others.items():
        groups = cells[(cells != "") & cells.duplicated(keep=False)]
        if groups.nunique() < max(FEWEST_GROUPS, 2 * label.nunique() * (labels.shape[1] == 1)):
            continue
        previous = label[groups.index].groupby(groups).shift().dropna()
        agreement = (previous == label[previous.index]).mean()
        is_id = re.search(r"(?i:\b|_)(?i:id|uid|no|nr|number)$|[a-z]I[dD]$", str(column))
        if is_id or (len(previous) >= len(cells) / 4 and agreement > (1 + chance) / 2):
            raise SafeshiftError(
                f"{table.path}: the column {column!r} groups the images as a patient id would. "
                "If such images must stay on one side of a split, name it with --patient-column. "
                "If not, add --patient-column none."
            )
