"""Turns a column of text into categories, with its spellings merged and its missing values found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.files.grid import Grid
from splitwood.files.reading import Reading
from splitwood.files.spellings import merge_spellings, missing_words, tidy
from splitwood.files.tags import TAG, untagged
from splitwood.table.cells import count_levels, is_text, read_levels
from splitwood.table.schema import Column, Writing
from splitwood.table.source import cells_of
from splitwood.table.spelled import MISSING_WORDS
from splitwood.wording import listed, quoted


def holds_text(cells: Any) -> bool:
    return is_text(cells) or (
        pa.types.is_dictionary(cells.type) and not cells.type.ordered and is_text(cells_of(cells).dictionary)
    )


def count_spellings(text: Any) -> dict[str, int]:
    return _in_use(*read_levels(cells_of(text)))


def _in_use(places: Any, spellings: list[str]) -> dict[str, int]:
    counts = count_levels(places, len(spellings)).tolist()
    return {text: count for text, count in zip(spellings, counts, strict=True) if count}


def as_categories(
    text: Any, grid: Grid, name: str, reading: Reading, keep_case: bool, counts: Mapping[str, int] | None
) -> tuple[Any, Column]:
    """`text` has its tags. If the grid is an excerpt, `counts` has the whole table's spellings."""
    places, spellings = read_levels(cells_of(text))
    counts = counts or _in_use(places, spellings)
    quoted_words = {word for word in MISSING_WORDS if word + TAG in counts}
    unquoted_gaps = tuple(sorted(quoted_words & counts.keys()))  # as R tells a missing value from the text NA
    present: Counter[str] = Counter()
    for spelling, count in counts.items():
        present[untagged(spelling)] += count
    words = set() if grid.has_typed_text else missing_words(present, not grid.quotes_text) - quoted_words
    aliases = merge_spellings(present, keep_case, words, gaps := reading.gaps_in(name, is_text=True))
    levels = [
        None if one in unquoted_gaps else aliases.get(untagged(one), untagged(one)) for one in spellings
    ]
    merged = [
        f"{quoted(text)} into {quoted(level)}"
        for text, level in aliases.items()
        if level and (level in present or tidy(text) != level)
    ]
    if merged:
        hint = " --keep-case keeps them apart." if any(tidy(a) != b for a, b in aliases.items()) else ""
        reading.remark_on_cells(name, f"In {quoted(name)}, merged {listed(merged, 4)}.{hint}")
    writing = Writing(
        gaps=gaps, aliases=tuple(sorted(aliases.items())), keep_case=keep_case, unquoted_gaps=unquoted_gaps
    )
    return relabel(places, levels), Column(name, "category", writing=writing)


def relabel(places: Any, levels: Sequence[str | None]) -> Any:
    """A dictionary array in which equal levels are one, and blank ones are gaps."""
    codes: dict[str, int] = {}
    moved = np.array([*(codes.setdefault(level, len(codes)) if level else -1 for level in levels), -1])[
        places
    ]
    return pa.DictionaryArray.from_arrays(
        moved.astype(np.int32), pa.array(codes, pa.large_string()), mask=moved < 0
    )
