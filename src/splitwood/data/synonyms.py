"""How a category is spelled once another type holds it: yes as a boolean, or 0.1 as a float32."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

_PAIRS = ("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("on", "off"), ("1", "0")
# What booleans become in a file or a database. Among other answers, only these are sure to mean yes and no.
_BOOLEAN_PAIRS = ("true", "false"), ("1", "0"), ("1.0", "0.0")
YES, NO = (tuple(dict.fromkeys(words)) for words in zip(*_BOOLEAN_PAIRS, *_PAIRS, strict=True))
# Such as "unknown". With more, N and Y may as well be letters.
_MOST_OTHER_ANSWERS = 3
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


def yes_and_no(categories: Sequence[str], holds_numbers: bool) -> dict[str, str | None]:
    """If the categories answer yes or no, map each other spelling to its category, or None if absent."""
    if not 0 < len(categories) <= 2 + _MOST_OTHER_ANSWERS * (not holds_numbers):
        return {}
    by_word = {category.lower(): category for category in categories}
    for pair in _PAIRS if len(by_word) == len(categories) else ():
        is_pure = by_word.keys() <= {*pair}
        if is_pure or (by_word.keys() >= {*pair} and not holds_numbers):
            spellings = {
                spelling: by_word.get(own)
                # Booleans can be given as any pair, but a T among Y and N is another letter.
                for words in _BOOLEAN_PAIRS + _PAIRS * (is_pure and pair in _BOOLEAN_PAIRS)
                for word, own in zip(words, pair, strict=True)
                for spelling in (word, word.title(), word.upper())
            }
            return {text: category for text, category in spellings.items() if text not in categories}
    return {}


def number_text(value: Any) -> str:
    """Spell a number, in one way for 3 and 3.0."""
    return str(int(value)) if math.isfinite(value) and value == int(value) else repr(float(value))


def in_single_precision(numbers: Sequence[float]) -> list[float]:
    with np.errstate(over="ignore"):
        return np.array(numbers, dtype=float).astype(np.float32).tolist()


def numbers_among(categories: Sequence[str]) -> list[str]:
    """Return the categories that are numbers. A warm start may have added text to such a column."""
    return [category for category in categories if _NUMBER.fullmatch(category)]


def other_precision(categories: Sequence[str]) -> dict[str, str]:
    """Map each fraction, as the other of float32 and float64 spells it, to its category."""
    fractions = [category for category in numbers_among(categories) if not float(category).is_integer()]
    found: dict[str, str | None] = {}
    for category, single in zip(fractions, in_single_precision([*map(float, fractions)]), strict=True):
        rounded = float(str(np.float32(single))) if single == float(category) else single
        if np.isfinite(rounded) and not rounded.is_integer():
            found[repr(rounded)] = (
                None if repr(rounded) in found else category
            )  # two categories may round alike
    known = set(categories)
    return {text: category for text, category in found.items() if category and text not in known}
