"""Spots the column that says whose rows these are, when one customer or patient has several."""

import re

import numpy as np

from splitwood.arrays import Integers
from splitwood.files.screening import name_words
from splitwood.table.levels import level_text

_ID_WORDS = {"id", "uuid", "guid", "pid", "uid", "mrn", "ssn", "iban"}
_ENTITIES = {
    *("customer", "cust", "client", "user", "member", "subscriber", "account", "acct", "borrower", "loan"),
    *("patient", "subject", "participant", "respondent", "person", "individual", "employee", "student"),
    *("household", "family", "policy", "contract", "device", "visitor", "player", "firm", "company"),
    *("kunde", "kunden", "cliente"),
}
_NUMBER_WORDS = {"no", "nr", "num", "nbr", "number", "nummer", "key", "code", "ref", "name", "#"}
_SERIAL = re.compile(r"([A-Za-z]+)[-_ ]?\d{3,}|[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){2,}[0-9a-fA-F]*")
# With fewer values it is more likely a region or a product, which a model may well learn from.
FEWEST_ENTITIES = 20
# The same for a product or a diagnosis, unless the name or the other columns say that it is someone.
FEWEST_PLAIN_IDS = 100


def is_named_like_entity(name: str) -> bool:
    joined = "".join(name_words(name))
    return any(joined.removesuffix(ending) in _ENTITIES for ending in ("", *_ID_WORDS, *_NUMBER_WORDS))


def has_id_word(name: str) -> bool:
    """Stricter than the test for ids that don't repeat, since a heat index or a number of rooms does."""
    words = name_words(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def is_constant_within(fine: Integers, coarse: Integers) -> bool:
    """Whether the rows that share a code in `fine` nearly always share one in `coarse`."""
    first = np.zeros(fine.max() + 1, dtype=coarse.dtype)
    first[fine] = coarse
    return bool((first[fine] != coarse).sum() <= 0.05 * (len(fine) - len(first)))


def are_serial_codes(values: list[object]) -> bool:
    """Such as C00123, with one prefix throughout, or UUIDs."""
    matches = [_SERIAL.fullmatch(text.strip()) for text in map(level_text, values) if text]
    return len({match and (match[1] or "").upper() for match in matches}) == 1 and matches[0] is not None


def repeats(groups: Integers, is_sure: bool) -> bool:
    """Whether rows share ids often enough to matter. Names, unlike ids, repeat a little by chance."""
    sizes = np.bincount(groups)
    return len(sizes) >= FEWEST_ENTITIES and len(sizes) <= len(groups) * (0.98 if is_sure else 0.9)
