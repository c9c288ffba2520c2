"""What a model remembers of its table."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats
from splitwood.caching import cached_property
from splitwood.data.derivation import Derivation
from splitwood.data.spelled import Unreadable
from splitwood.data.spelled_dates import read_date
from splitwood.data.spelled_numbers import read_number
from splitwood.data.synonyms import (
    in_single_precision,
    number_text,
    numbers_among,
    other_precision,
    yes_and_no,
)

Kind = Literal["number", "date", "ordered", "category"]
CategoryType = Literal["text", "number", "boolean"]
Precision = Literal["single", "double"]
# What another library's model leaves in doubt about a column:
# - "codes": its categories are numbers, which may have stood for text;
# - "labels": its categories look like numbers, but an array would hold their codes instead;
# - "booleans": its numbers may have been False and True.
Doubt = Literal["codes", "labels", "booleans"]


@dataclass(frozen=True)
class TextFormat:
    """The way that the training file wrote a column, so that later text is read alike."""

    notation: str | None = None  # the decimal mark, or the order of a date's parts
    unit: str = ""  # beside its numbers; "UTC" for dates that came with a zone; "h:mm" for times in seconds
    missing: tuple[str, ...] = ()  # the words, numbers, dates or categories that the user declared missing
    aliases: tuple[tuple[str, str], ...] = ()  # another spelling and its category, or "" for missing
    keep_case: bool = False  # whether a new spelling in another letter case is a new category
    first_year: int | None = None  # the earliest that a two-digit year can mean, if the user said
    clock: str | None = None  # what 59:30 means
    separator: str | None = None  # the training file's, which goes with the decimal mark; "" if it had none
    unquoted_missing: tuple[
        str, ...
    ] = ()  # categories such as NA, which are missing unless a file quotes them

    @property
    def number_format(self) -> dict[str, Any]:
        """The keyword arguments for `read_number`."""
        return {"notation": self.notation, "unit": self.unit, "clock": self.clock}


@dataclass(frozen=True)
class Column:
    """One feature's name, kind and categories."""

    name: str
    kind: Kind = "number"
    # As `categories.category_text` spells them. A category's code is its index here.
    categories: tuple[str, ...] = ()
    category_type: CategoryType = "text"
    text_format: TextFormat = TextFormat()
    unseen_category: str | None = None  # the category that new ones are taken for, if any
    derivation: Derivation | None = None  # how it is computed, if it isn't one of the table's own
    # In an imported model, the precision in which its library compares. Thresholds are shown in no more.
    precision: Precision | None = None
    doubt: Doubt | None = None

    @property
    def traits(self) -> tuple[Any, ...]:
        """Its fields after the name, in order. Most of a wide table's columns have the same."""
        return (
            self.kind,
            self.categories,
            self.category_type,
            self.text_format,
            self.unseen_category,
            self.derivation,
            self.precision,
            self.doubt,
        )

    @property
    def has_categories(self) -> bool:
        return self.kind in ("ordered", "category")

    @property
    def new_code(self) -> float:
        """The code that a category gets if training never saw it."""
        return -1 if self.unseen_category is None else self.codes[self.unseen_category]

    @cached_property
    def codes(self) -> dict[str, float]:
        """Each known spelling's code, or NaN for one that means missing."""
        codes: dict[str, float] = {category: code for code, category in enumerate(self.categories)}
        codes |= dict.fromkeys([*self.text_format.missing, *map(number_text, self.missing_numbers)], math.nan)
        return {
            text: codes[category] if category else math.nan
            for text, category in self.text_format.aliases
            if category in codes or not category
        } | codes

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The numbers, or a date's seconds, that were declared missing."""
        text_format, found = self.text_format, []
        if not text_format.missing:
            return ()
        for text in text_format.missing if not self.has_categories or self.category_type == "number" else ():
            with suppress(Unreadable):  # a word
                if self.kind == "date":
                    found.append(read_date(text, text_format.notation, text_format.first_year)[0])
                else:
                    found.append(read_number(text, **text_format.number_format))
        # A float32 column holds -9.9 as a slightly different number.
        fractions = [number for number in found if self.kind != "date" and not number.is_integer()]
        return tuple(dict.fromkeys([*found, *in_single_precision(fractions)]))

    def recoding(self, other: "Column") -> Floats:
        """Return the other column's code for each of this one's, then for missing (-2) and unseen (-1)."""
        new = other.new_code
        return np.array([*(other.codes.get(category, new) for category in self.categories), math.nan, new])

    def unused_name(self, name: str) -> str:
        """Return the name, altered if need be so that no category has it."""
        while name in self.codes:
            name += "'"
        return name

    @cached_property
    def truths(self) -> dict[str, str | None]:
        """For a column of yes and no, their other spellings, each with its category if there is one."""
        own = [category for category in self.categories if category != self.unseen_category]
        return yes_and_no(own, self.category_type == "number")

    @property
    def refuses_booleans(self) -> bool:
        """Whether it has categories, and nothing tells which of them True and False would mean."""
        if self.category_type == "boolean" or self.truths or self.categories in ((), (self.unseen_category,)):
            return False
        return "True" not in self.codes and "False" not in self.codes

    @cached_property
    def synonyms(self) -> dict[str, float]:
        """The codes of the spellings that its categories have in another type."""
        found = self.truths or (other_precision(self.categories) if self.category_type == "number" else {})
        return {
            text: self.codes[category]
            for text, category in found.items()
            if category and text not in self.codes
        }

    @cached_property
    def by_single_precision(self) -> dict[float, str]:
        """The categories that are numbers, by the float32 that each rounds to."""
        categories = numbers_among(self.categories) if self.category_type == "number" else []
        return dict(zip(in_single_precision([*map(float, categories)]), categories, strict=True))

    @cached_property
    def padded_codes(self) -> dict[str, str]:
        """The categories such as 007, by the number that a spreadsheet would make of them."""
        return {
            category.lstrip("0") or "0": category
            for category in self.categories
            if category[:1] == "0" and category.isdecimal()
        }


def recoded(values: Array, recoding: Floats) -> Array:
    """Translate an encoded column by the result of `Column.recoding`."""
    return recoding.astype(values.dtype)[np.nan_to_num(values, nan=-2).astype(np.intp)]


@dataclass(frozen=True)
class Schema:
    """The training table's columns in order, and then any that are derived from them."""

    columns: tuple[Column, ...]
    # Whether the names are the user's own. If not, later tables match by position.
    named: bool
    # The library that the model was imported from, if any. `origins.py` has its rules for reading a table.
    origin: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, since skops can't rebuild the core's `kinds`."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def given(self) -> tuple[Column, ...]:
        """The table's own columns."""
        return tuple(column for column in self.columns if column.derivation is None)

    @property
    def derivations(self) -> list[Derivation]:
        return [column.derivation for column in self.columns[len(self.given) :] if column.derivation]

    @property
    def names(self) -> list[str]:
        """The names of the table's own columns."""
        return [column.name for column in self.given]

    def with_given(self, given: Sequence[Column]) -> "Schema":
        """Return the schema with these as the table's own columns, and the derived ones named after them."""
        names, columns = [column.name for column in given], list(given)
        taken = set(names)
        for column, derivation in zip(self.columns[len(given) :], self.derivations, strict=True):
            name = derivation.name(names, given[derivation.sources[0]].text_format.unit == "UTC")
            while name in taken:
                name += "'"
            taken.add(name)
            columns.append(replace(column, name=name))
        return replace(self, columns=tuple(columns))

    def sources_of(self, features: Iterable[int]) -> list[int]:
        """Return the table's own columns that these features are, or are derived from, in order."""
        found = set[int]()
        for feature in features:
            derivation = self.columns[feature].derivation
            found.update(derivation.sources if derivation else (feature,))
        return sorted(found)

    def credited(self, amounts: Floats, axis: int = 0) -> Floats:
        """Turn amounts by feature into amounts by the table's own columns. Two sources share equally."""
        if not (derivations := self.derivations):
            return amounts
        by_feature = np.moveaxis(amounts, axis, 0)
        totals = by_feature[: len(self.given)].copy(order="K")
        for own, derivation in zip(by_feature[len(self.given) :], derivations, strict=True):
            for source in derivation.sources:
                totals[source] += own / len(derivation.sources)
        return np.moveaxis(totals, 0, axis)

    @cached_property
    def kinds(self) -> list[_core.Kind]:
        by_name = dict(_core.Kind.__members__)
        return [by_name[column.kind] for column in self.columns]
