"""Tells a column of names or ids from one of ordinary categories, by its heading and its values."""

import re
from collections.abc import Callable, Iterable, Sequence

from splitwood.io.names import EMAIL, ID_WORDS, NUMBER_WORDS, PLACES, UUID, words_in


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NAMES = _words("name names nom nombre nome naam")
_PARTS_OF_NAMES = _words("first last full middle given family maiden nick sur fore vor nach screen display")
_PEOPLE = _words(
    """agent applicant artist assignee athlete attorney author borrower buyer candidate cashier claimant clerk
    client cliente clinician coach contact cust customer doctor donor driver employee guest holder individual
    inspector instructor kunde kunden lawyer manager member nurse officer operator owner paciente participant
    passenger patient person physician pilot player pupil recipient rep resident respondent reviewer
    salesperson seller sender staff student subject subscriber supervisor surgeon teacher technician tenant
    courier user visitor who worker address apellido email login mail mobile passport phone prenom
    telephone"""
)
# Alone, these head an ordinary column as often as not: a contract may be monthly, and a loan an amount.
_RECORDS = _words(
    """account acct card case claim company contract device family firm household invoice licence license loan
    order policy record serial ticket transaction"""
)
_PLACES_AND_THINGS = PLACES | _words(
    """airline airport brand breed campaign category channel class colour color course department dest
    destination diagnosis drug genre industry item job language make manufacturer model nationality occupation
    origin plan product profession sector species station store team type variety"""
)
_GIVEN_NAMES = _words(
    """aisha ahmed alex ali alice amy ana andrew anna anne ben bob brian carlos carol charles chen chris
    daniel dave david elena elizabeth emily emma eric eve fatima frank george grace hannah hans helen henry
    ivan jack james jane jean jennifer jessica john jose joseph juan julia karen kate kevin laura linda lisa
    luis maria mark mary matthew michael mike mohammed muhammad nancy olga oliver olivia omar patricia paul
    peter priya raj richard robert sam sara sarah sofia sophie steve susan thomas tom wei william yuki"""
)
_RUN_ON = re.compile(f"({'|'.join(sorted(_PEOPLE | _RECORDS | _PARTS_OF_NAMES))})(id|name|no|nr|number)")
_PERSONAL = re.compile(
    f"{EMAIL}|(?=.*[a-fA-F]){UUID}"
    r"|(?!\d+ ?- ?\d+$)\+?([ ()-]{0,2}\d){9,}"  # a phone or account number, but not a range
    r"|\d{1,3}(\.\d{1,3}){3}"  # an IP address
    r"|(.*, )?(Mr|Mrs|Ms|Miss|Dr|Prof)\.? \w.*"
)
_SERIAL = re.compile(r"\D+\d+")
_MEASUREMENT = re.compile(
    r"\d[\d.,]* ?(nm|kgm|rpm|cc|b?hp|kwh?|kmpl|mpg|mph|[kmc]m|[km]g|lbs?|oz|ml|[gmt]b|[gm]hz|sq ?ft)\b", re.I
)
_KINDS = _words("category disposition kind method reason source status type")
_LONGEST_CODE = 3
# Fewer than these are kinds of a thing, unless something else says that they are people.
_FEWEST_ENTITIES = 20
_MOST_KINDS_OF_PEOPLE = 9
# A column that nothing explains is taken for ids if it has so many categories, with so few rows each.
_MANY_CATEGORIES = 50
_FEW_ROWS_EACH = 20
_MOST_VALUES_READ = 500


def _heading_words(name: str) -> list[str]:
    words: list[str] = []
    for word in words_in(name):
        words += found.groups() if (found := _RUN_ON.fullmatch(word)) else [word]
    return words


def _read_heading(name: str) -> tuple[str, set[str]]:
    """Return the noun that says what the column holds, and the words such as "id" that go with it."""
    words = _heading_words(name)
    endings = set(words[:1]) & ID_WORDS
    while words and words[-1] in ID_WORDS | NUMBER_WORDS | _NAMES:
        endings.add(words.pop())
    return words[-1] if words else "", endings


def _is_headed_as_id(noun: str, endings: set[str]) -> bool:
    return bool(endings & ID_WORDS or (endings & NUMBER_WORDS and noun in _PEOPLE | _RECORDS))


def _are_codes_of_kinds(name: str, categories: Sequence[str]) -> bool:
    """Return whether they are a few short codes under a heading such as "admission_type_id"."""
    words = _heading_words(name)
    is_kind = len(words) > 2 and words[-2] in _KINDS and words[-1] == "id"
    names_people = any({word, word.removesuffix("s")} & _PEOPLE for word in words)
    are_short = all(len(category) <= _LONGEST_CODE for category in categories)
    return is_kind and not names_people and are_short and len(categories) <= _MANY_CATEGORIES


def numbers_identify(name: str, thresholds: Iterable[float]) -> bool:
    """Return whether a number column holds ids. One headed "student" and only cut below 1 is a flag."""
    noun, endings = _read_heading(name)
    is_person = len(words_in(name)) == 1 and noun in _PEOPLE
    return _is_headed_as_id(noun, endings) or (is_person and any(cut > 1 for cut in thresholds))


def categories_identify(name: str, categories: Sequence[str], rows: float) -> bool:
    """Return whether the categories, of a table with so many rows, are names or ids."""
    noun, endings = _read_heading(name)
    count = len(categories)
    values = categories[:: len(categories) // _MOST_VALUES_READ + 1]

    def share(test: Callable[[str], object]) -> float:
        return sum(bool(test(value.strip())) for value in values) / max(len(values), 1)

    if _are_codes_of_kinds(name, categories):
        return False
    if _is_headed_as_id(noun, endings) or share(_PERSONAL.fullmatch) > 0.3:
        return True
    if endings & _NAMES and noun in {"", *_PEOPLE, *_RECORDS, *_PARTS_OF_NAMES}:
        return True
    if noun in _PLACES_AND_THINGS:
        return False
    # Unless they are such as "new", "returning" and "lapsed", or "First Owner" and "Second Owner".
    are_kinds = share(lambda value: noun in words_in(value) and not _SERIAL.fullmatch(value)) > 0.5
    if {noun, noun.removesuffix("s")} & _PEOPLE and count > 2:
        is_plain = all(value.islower() and not re.search(r"\d", value) for value in values)
        if count > _MOST_KINDS_OF_PEOPLE or not (is_plain or are_kinds):
            return True
    if share(lambda value: _GIVEN_NAMES.intersection(re.split(r"[\W_]+", value.lower()))) > 0.3:
        return True
    if count < _FEWEST_ENTITIES:
        return False
    if noun in _RECORDS or share(_SERIAL.fullmatch) > 0.8 or share(_is_like_name) > 0.8:
        return True
    return count > _MANY_CATEGORIES and rows < _FEW_ROWS_EACH * count and share(_MEASUREMENT.search) <= 0.8


def _is_like_name(value: str) -> bool:
    """Return whether text looks like a name. A lone capitalised word counts, to be safe."""
    if len(words := value.split()) == 1:
        return value[0].isupper() and not value.isupper() and not re.search(r"\d", value)
    return 2 <= len(words) <= 4 and words[0][0].isupper() and words[-1][0].isupper()
