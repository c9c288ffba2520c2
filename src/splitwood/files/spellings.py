"""Merges the spellings of a level that differ by accident: stray spaces and letter case."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from splitwood.table.notation import SPREADSHEET_ERRORS

# Two spellings of a short code are two codes if the rarer has at least this share of their rows.
_DELIBERATE_SHARE = 0.2


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def loose_key(text: str) -> str:
    return tidy(text).casefold()


def merge_spellings(counts: Mapping[str, int], keep_case: bool = False) -> dict[str, str]:
    """The level that each spelling stands for, where that is another text. A gap stands for ""."""
    tidied = {text: "" if text.strip() in SPREADSHEET_ERRORS else tidy(text) for text in counts}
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
    levels = {text: commonest.get(tidied[text], tidied[text]) for text in counts}
    return {text: level for text, level in levels.items() if text != level}


def _case_is_deliberate(clashes: list[list[str]], rows: Mapping[str, int], merged_levels: int) -> bool:
    """A column whose words clash is typed carelessly. Where only codes do, both spellings must be common."""
    if not clashes or any(all(map(_is_word, group)) for group in clashes):
        return False
    rarer = sum(rows[text] for group in clashes for text in group[1:])
    return merged_levels == 1 or rarer >= _DELIBERATE_SHARE * (
        rarer + sum(rows[group[0]] for group in clashes)
    )


def _is_word(text: str) -> bool:
    """Cased as people write words, unlike a, Qx7 or mAh."""
    longest = max(text.replace("-", " ").split(), key=len, default="")
    is_usual = any(longest == case(longest) for case in (str.lower, str.upper, str.capitalize))
    return text.casefold() == "no" or (len(longest) >= 3 and is_usual and not any(map(str.isdigit, longest)))


def loose_levels(levels: Iterable[str]) -> dict[str, str]:
    """Each level by its loose key, or nothing if letter case tells some levels apart."""
    levels = list(levels)
    keyed = {loose_key(level): level for level in levels}
    return keyed if len(keyed) == len(levels) else {}
