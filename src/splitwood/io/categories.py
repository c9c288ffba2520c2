"""Turns a column of text into categories, with its spellings merged and its missing values found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.data.cells import count_values, is_text, read_categories
from splitwood.data.schema import Column, TextFormat
from splitwood.data.source import cells_of
from splitwood.data.spelled import MISSING_WORDS
from splitwood.data.spellings import merge_spellings, missing_words, tidy
from splitwood.io.grid import Grid
from splitwood.io.read_options import ReadOptions
from splitwood.io.tags import TAG, untagged
from splitwood.notices import Notice, Option
from splitwood.wording import listed, quoted


def holds_text(cells: Any) -> bool:
    return is_text(cells) or (
        pa.types.is_dictionary(cells.type) and not cells.type.ordered and is_text(cells_of(cells).dictionary)
    )


def count_spellings(text: Any) -> dict[str, int]:
    return _in_use(*read_categories(cells_of(text)))


def _in_use(places: Any, spellings: list[str]) -> dict[str, int]:
    counts = count_values(places, len(spellings)).tolist()
    return {text: count for text, count in zip(spellings, counts, strict=True) if count}


def as_categories(
    text: Any, grid: Grid, name: str, reading: ReadOptions, keep_case: bool, counts: Mapping[str, int] | None
) -> tuple[Any, Column]:
    """Return a column of text as a dictionary array, and its schema.

    `text` has its tags. If the grid is an excerpt, `counts` has the whole table's spellings.
    """
    places, spellings = read_categories(cells_of(text))
    counts = counts or _in_use(places, spellings)
    quoted_words = {word for word in MISSING_WORDS if word + TAG in counts}
    # R writes a missing value as a bare NA, and the text NA in quotes.
    unquoted_missing = tuple(sorted(quoted_words & counts.keys()))
    present: Counter[str] = Counter()
    for spelling, count in counts.items():
        present[untagged(spelling)] += count
    words = set() if grid.has_typed_text else missing_words(present, not grid.quotes_text) - quoted_words
    aliases = merge_spellings(present, keep_case, words, missing := reading.missing_in(name, is_text=True))
    categories = [
        None if one in unquoted_missing else aliases.get(untagged(one), untagged(one)) for one in spellings
    ]
    merged = [
        f"{quoted(text)} into {quoted(category)}"
        for text, category in aliases.items()
        if category and (category in present or tidy(text) != category)
    ]
    if merged:
        differ_in_case = any(tidy(spelling) != category for spelling, category in aliases.items())
        hint = (" ", Option("keep_case"), " keeps them apart.") * differ_in_case
        reading.notify(
            Notice("merged_spellings", f"In {quoted(name)}, merged {listed(merged, 4)}.", hint, column=name)
        )
    text_format = TextFormat(
        missing=missing,
        aliases=tuple(sorted(aliases.items())),
        keep_case=keep_case,
        unquoted_missing=unquoted_missing,
    )
    return relabel(places, categories), Column(name, "category", text_format=text_format)


def relabel(places: Any, categories: Sequence[str | None]) -> Any:
    """Return a dictionary array in which equal categories are merged, and blank ones are missing."""
    codes: dict[str, int] = {}
    moved = np.array(
        [*(codes.setdefault(category, len(codes)) if category else -1 for category in categories), -1]
    )[places]
    return pa.DictionaryArray.from_arrays(
        moved.astype(np.int32), pa.array(codes, pa.large_string()), mask=moved < 0
    )
