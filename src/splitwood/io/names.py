"""What a column's name says of whether its values identify something, or tell the time."""

import re

UUID = r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){2,}[0-9a-fA-F]*"
EMAIL = r"[^@\s]+@[^@\s]+\.\w+"

ID_WORDS = {"id", "ids", "uuid", "guid", "pid", "uid", "mrn", "ssn", "iban", "nhs"}
NUMBER_WORDS = {"no", "nr", "num", "nbr", "number", "nummer", "key", "code", "ref", "#"}
_TIME_WORDS = {"timestamp", "ts", "date", "datetime", "epoch", "unixtime"}
_LABEL_WORDS = {"key", "row", "rowid", "rownames", "no", "nr", "#"}
# After another word, these may as well name a measure: a price index, a Mach number.
_AMBIGUOUS_WORDS = {"index", "idx", "number"}
_ENDINGS = {*ID_WORDS, *NUMBER_WORDS, "name"}
_ENTITIES = {
    *("customer", "cust", "client", "user", "member", "subscriber", "account", "acct", "borrower", "loan"),
    *("patient", "subject", "participant", "respondent", "person", "individual", "employee", "student"),
    *("household", "family", "policy", "contract", "device", "visitor", "player", "firm", "company"),
    *("kunde", "kunden", "cliente"),
}
PLACES = {
    *("country", "state", "province", "region", "county", "district", "municipality", "city", "town"),
    *("village", "borough", "suburb", "neighborhood", "neighbourhood", "tract", "area", "zone"),
    *("place", "location", "zip", "postal", "zipcode", "postcode", "postalcode"),
}
_RUN_ON_ID = re.compile(r"(er|ent|ee|ct|unt|case|item|record|person)id$", re.IGNORECASE)  # not humid


def words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)]


def is_named_like_entity(name: str) -> bool:
    joined = "".join(words_in(name))
    return any(joined.removesuffix(ending) in _ENTITIES for ending in ("", *_ENDINGS))


def is_bare_entity(name: str) -> bool:
    """Return whether the name is just a noun such as `loan`, so that the column may hold its amount."""
    return "".join(words_in(name)) in _ENTITIES


def is_named_like_place(name: str) -> bool:
    """Return whether it names a place, as `district_id` does. New rows come from the same places."""
    words = words_in(name)
    nouns = [word for word in words if word not in _ENDINGS]
    return (bool(nouns) and nouns[-1] in PLACES) or "".join(words) in PLACES


def has_id_word(name: str) -> bool:
    """Return whether the name says id outright, which `visit_no` doesn't."""
    words = words_in(name)
    return bool(words) and (words[-1] in ID_WORDS or words[0] == "id")


def is_named_like_id(name: str) -> bool:
    if not (words := words_in(name)) or is_named_like_place(name):
        return False
    if words[-1] in _AMBIGUOUS_WORDS:
        return {*words} <= _AMBIGUOUS_WORDS | _LABEL_WORDS or words[0] == "id" or is_named_like_entity(name)
    return words[-1] in _LABEL_WORDS or has_id_word(name) or _RUN_ON_ID.search(name) is not None


def may_name_id(name: str) -> bool:
    """Return whether it ends as `invoice_number` and `heat_index` do, so that only values can tell."""
    return bool(words := words_in(name)) and words[-1] in _AMBIGUOUS_WORDS and not is_named_like_place(name)


def is_named_like_time(name: str) -> bool:
    """Return whether a column of numbers may be a date, as Unix seconds or 20240131 are."""
    return not _TIME_WORDS.isdisjoint(words_in(name)[-1:])
