"""Puts users' names and values into messages and printed output."""

import difflib
import re
from collections.abc import Iterable, Sequence

# Control codes, line breaks, the marks that reverse text, halves of surrogate pairs, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LONGEST_QUOTE = 80


class Faults(ValueError):
    """An error whose arguments are the lines of its message."""

    def __str__(self) -> str:
        return "\n".join(self.args)


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey instead of showing."""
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


_PLURALS = {"class": "classes", "leaf": "leaves"}


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    choices = list(choices)
    folded = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {quoted(folded[near[0]])}?"
    return f"The choices are {listed([quoted(choice) for choice in choices], 20)}."
