"""When two names mean one class, and when a folder's name is no class at all."""

import re
import unicodedata

from safeshift.data.sets.tables import plain_number

SPLIT = re.compile(
    r"(\w+[ _-])?(train(ing)?|val(id|idation)?|trainval|test(ing)?|dev|eval(uation)?|"
    r"hold[ _-]?out|fold|split)[ _-]?(set|data|images)?[ _-]?\d*",
    re.IGNORECASE,
)


def class_key(name: str) -> str:
    """Classes match by name, whatever a keyboard or a spreadsheet did to it."""
    words = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain_number("".join(filter(str.isprintable, words)))
