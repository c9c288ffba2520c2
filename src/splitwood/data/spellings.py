"""Merges the spellings of a category that differ by accident: stray spaces, letter case and a final stop."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from splitwood.data.spelled import MISSING_WORDS, SPREADSHEET_ERRORS, is_missing_text

# Two spellings of a short code are two codes if the rarer has at least this share of their rows.
_DELIBERATE_SHARE = 0.2
# Among values that look like it, such a word is a category: North America, Namibia, a question mark.
_NEIGHBOURS = {"NA": re.compile(r"(?!NO$|OK$)[A-Z]{2}|EMEA|APAC|LATAM"), "?": re.compile(r"[!.,:;]")}


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _without_stop(text: str) -> str:
    return text.rstrip(".,; ") or text


def loose_key(text: str) -> str:
    return _without_stop(tidy(text)).casefold()


def missing_words(spellings: Iterable[str], may_be_codes: bool) -> set[str]:
    """Return the words like NA that mean missing among these spellings."""
    texts = {text.strip() for text in spellings}
    if not (words := texts.intersection(MISSING_WORDS)) or not may_be_codes:
        return words
    others = [text for text in texts if not is_missing_text(text)]
    for word, like_it in _NEIGHBOURS.items():
        if word in words and 2 * sum(1 for text in others if like_it.fullmatch(text)) >= max(len(others), 1):
            words.remove(word)
    return words


def merge_spellings(
    counts: Mapping[str, int],
    keep_case: bool = False,
    words: Collection[str] = (),
    declared: Collection[str] = (),
) -> dict[str, str]:
    """Return the category that each spelling stands for, where that is another text.

    A missing value maps to "". It is a spreadsheet's error, one of the `words`, or a `declared` value.
    """
    key, missing = tidy if keep_case else loose_key, {*SPREADSHEET_ERRORS, *words}
    declared = set(map(key, declared))
    tidied = {text: tidy(text) for text in counts}
    tidied |= {
        text: "" for text, own in tidied.items() if own in missing or (declared and key(own) in declared)
    }
    tidied = tidied if keep_case else _with_stops_merged(tidied, counts)
    rows: Counter[str] = Counter()
    for text, count in counts.items():
        rows[tidied[text]] += count
    groups = defaultdict(list)
    for text in rows:
        groups[text.casefold()].append(text)
    clashes = [
        sorted(group, key=lambda text: (-rows[text], text)) for group in groups.values() if len(group) > 1
    ]
    commonest = {}
    if not keep_case and not _case_is_deliberate(clashes, rows, len(groups)):
        commonest = {text: group[0] for group in clashes for text in group}
    categories = {text: commonest.get(tidied[text], tidied[text]) for text in counts}
    return {text: category for text, category in categories.items() if text != category}


def _with_stops_merged(tidied: dict[str, str], counts: Mapping[str, int]) -> dict[str, str]:
    """Merge `good.` into `good`, or the reverse if the stop is the usual spelling, as in `Jr.`."""
    if not any(own[-1:] in (".", ",", ";") for own in tidied.values()):
        return tidied
    endings = defaultdict[str, Counter[str]](Counter)
    for text, own in tidied.items():
        endings[loose_key(own)][own.removeprefix(_without_stop(own))] += counts[text]
    usual = {stem: min(rows, key=lambda ending: (-rows[ending], ending)) for stem, rows in endings.items()}
    return {text: _without_stop(own) + usual[loose_key(own)] for text, own in tidied.items()}


def _case_is_deliberate(clashes: list[list[str]], rows: Mapping[str, int], merged_categories: int) -> bool:
    """Return whether spellings that differ only in letter case are different categories.

    If ordinary words clash, the column was typed carelessly. If only codes do, both spellings must be common.
    """
    if not clashes or any(all(map(_is_word, group)) for group in clashes):
        return False
    rarer = sum(rows[text] for group in clashes for text in group[1:])
    return merged_categories == 1 or rarer >= _DELIBERATE_SHARE * (
        rarer + sum(rows[group[0]] for group in clashes)
    )


def _is_word(text: str) -> bool:
    """Return whether the text is cased as people write words, unlike a, Qx7 or mAh."""
    longest = max(text.replace("-", " ").split(), key=len, default="")
    is_usual = any(longest == case(longest) for case in (str.lower, str.upper, str.capitalize))
    return text.casefold() == "no" or (len(longest) >= 3 and is_usual and not any(map(str.isdigit, longest)))


def loose_categories(categories: Iterable[str], keep_case: bool) -> Callable[[str], str]:
    """Return a function that maps a text to the category that it respells, or else tidies it."""
    categories = list(categories)
    key = (
        tidy
        if keep_case or len({tidy(category).casefold() for category in categories}) < len(categories)
        else loose_key
    )
    times = Counter(map(key, categories))
    by_key = {key(category): category for category in categories if times[key(category)] == 1}
    return lambda text: by_key.get(key(text), tidy(text))
