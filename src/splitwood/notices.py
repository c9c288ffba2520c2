"""Notices and errors that name options, which the library spells as keywords and the command as flags.

A message is a sequence of parts, each either text or an `Option`. Spelling never searches the text, which may
hold users' names and values.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from splitwood.wording import printable


@dataclass(frozen=True)
class Option:
    """An option that a message names, by its keyword in the library."""

    name: str
    value: Any = ...  # the value to give it; `...` or `[...]` where that is the user's to choose

    def __str__(self) -> str:
        value = "..." if self.value is ... else "[...]" if self.value == [...] else repr(self.value)
        return f"{self.name}={printable(value)}"


class Setting(Option):
    """A method's setting that a message names, such as `max_depth`."""


Part: TypeAlias = "str | Option | tuple[Part, ...]"


def _flattened(parts: Iterable[Part]) -> Iterator[str | Option]:
    for part in parts:
        yield from _flattened(part) if isinstance(part, tuple) else [part]


class Notice:
    """Something that the user should know about how a table was read or a model fitted.

    `str(notice)` is its message.

    Attributes
    ----------
    kind : str
        What it is about, such as "set_aside" or "dropped_rows". Test this rather than the message.
    options : tuple of str
        The keywords of the options that it names.
    column : str or None
        The column whose cells it describes, if there is one.
    """

    def __init__(self, kind: str, *parts: Part, column: str | None = None) -> None:
        self.kind, self.parts, self.column = kind, tuple(_flattened(parts)), column

    @property
    def options(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.name for part in self.parts if isinstance(part, Option)))

    def spelled(self, spell: Callable[[Option], str]) -> str:
        """Return the message, with each option as `spell` writes it."""
        return "".join(part if isinstance(part, str) else spell(part) for part in self.parts)

    def __str__(self) -> str:
        return self.spelled(str)

    def __repr__(self) -> str:
        return f"Notice({self.kind!r}, {str(self)!r})"


Notify = Callable[[Notice], None]


def ignore(notice: Notice) -> None:
    """Discard a notice."""


class NoticeWarning(UserWarning):
    """A notice from a function that has no result to put it in."""

    @property
    def notice(self) -> Notice:
        return self.args[0]


def warn_of(notices: Iterable[Notice], depth: int = 1) -> None:
    """Issue notices as warnings, at the line that called the public function `depth` calls above this."""
    for notice in notices:
        warnings.warn(NoticeWarning(notice), stacklevel=2 + depth)


class InputError(ValueError):
    """An error in a table or in the options. Its arguments are its kind and its message's parts."""

    @property
    def notice(self) -> Notice:
        return Notice(*self.args)

    @property
    def kind(self) -> str:
        return self.notice.kind

    @property
    def options(self) -> tuple[str, ...]:
        """The keywords of the options that it names."""
        return tuple(dict.fromkeys(name for line in self.lines for name in line.options))

    @property
    def lines(self) -> list[Notice]:
        """The lines of its message."""
        return [self.notice]

    def __str__(self) -> str:
        return "\n".join(map(str, self.lines))


class SeveralErrors(InputError):
    """Errors that are reported together. Its arguments are notices: a heading, then one for each line."""

    @property
    def notice(self) -> Notice:
        return self.args[0]

    @property
    def lines(self) -> list[Notice]:
        return list(self.args)
