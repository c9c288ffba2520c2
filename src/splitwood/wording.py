"""Puts users' names and values into messages and printed output."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence

# Control codes, line breaks, the marks that reverse text, halves of surrogate pairs, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LONGEST_QUOTE = 80


def printable(text: str) -> str:
    """Return the text with escapes for whatever a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(value: object) -> str:
    text = str(value)
    return f"'{printable(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + '...')}'"


def listed(items: Sequence[str], most: int = 8) -> str:
    if len(items) > most + 1:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return ", ".join(items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {_PLURALS.get(noun, noun + 's')}"


_PLURALS = {"class": "classes", "leaf": "leaves", "category": "categories"}


def closest(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice that the name is likely a misspelling of, if any."""
    folded = {choice.casefold(): choice for choice in choices}
    return next((folded[near] for near in difflib.get_close_matches(name.casefold(), folded, n=1)), None)


def suggestion(name: str, choices: Iterable[str], taken: Collection[str] = ()) -> str:
    """Return a sentence that offers the nearest choice that isn't `taken`, or else lists the choices."""
    choices = list(choices)
    if (near := closest(name, (one for one in choices if one not in taken))) is not None:
        return f"Did you mean {quoted(near)}?"
    return f"The choices are {listed([quoted(choice) for choice in choices], 20)}."
