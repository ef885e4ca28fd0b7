"""Which column of a user's table says whose an image is, and the ids in it."""

import re
import unicodedata

import pandas as pd

from safeshift.data.sets.tables import Table, plain_number, simplified

SYNONYMS = ("patient id", "subject", "subject id")
NUMBER = "(id|uid|no|nr|num|number|code|key|hash|identifier)"
# In the order of preference, as `simplified` writes them.
OTHER_NAMES = (
    f"(patient|pat|pt|subject|subj|participant|person|individual|donor|paciente){NUMBER}",
    f"(patient)?mrn{NUMBER}?|medicalrecord{NUMBER}?|(nhs|chart)(no|number)|empi|pid",
    f"(anon|anonymous|anonymi[sz]ed|pseudo|hashed|deid)(patient|subject|mrn){NUMBER}?",
    "id(patient|paciente)|patienten(id|nr|nummer)|pseudonym|participant|donor|patients?name",
)
NOT_AN_ID = r"(?:n/?a|nan|null|none|unknown|[-?]|#n/a|#[a-z/0]+[!?])"  # #REF! and its kin too
ANONYMISED = r"(?:anon|anonym(?:ous|i[sz]ed)?|de-?identified|redacted|removed|hidden|x+|\*+)"


def patient_column(table: Table) -> str | None:
    """Among the columns that were not asked for by name."""
    found = (c for name in OTHER_NAMES for c in table.others if re.fullmatch(name, simplified(c)))
    return next(found, None)


def patient_ids(table: Table) -> pd.Series:
    """The same ids whether or not a spreadsheet has turned 007 into 7. No id is ever quoted."""
    written = table.text("patient")
    table.refuse(
        written.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d+"),
        "patient",
        "was rounded by a spreadsheet. Format the column as text and enter the ids again",
    )
    table.refuse(
        written.str.fullmatch(NOT_AN_ID, case=False),
        "patient",
        "is not an id. Give each unidentified patient an id of their own",
    )
    ids = written.map(plain_id)
    if (differs := written != written.groupby(ids).transform("first")).any():
        other = (ids == ids[differs].iloc[0]).idxmax()
        reason = f"may or may not be the patient of line {other}. Spell each id in one way"
        table.refuse(differs, "patient", reason, called="the id")
    return ids.mask(ids.str.fullmatch(ANONYMISED), "")


def plain_id(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).casefold()
    has_thousands = re.fullmatch(r"[1-9]\d{0,2}([,. ]\d{3})+", text)
    return re.sub(r"\D", "", text) if has_thousands else plain_number(text)
