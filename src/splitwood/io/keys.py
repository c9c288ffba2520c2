"""Hashes the cells of an id column, so that they can be matched between chunks and files."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Integers
from splitwood.data.bins import scrambled
from splitwood.data.categories import category_text
from splitwood.data.notation import spells_missing
from splitwood.data.source import cells_of

NO_KEY = -1
_FACTORS = scrambled(np.arange(256)) | 1  # by a byte's place in its cell
_CELLS_PER_BATCH = 1 << 16


def key_hashes(cells: Any) -> Integers:
    """63 bits for each cell, whatever its type, letter case and stray spaces; NO_KEY for a missing one."""
    cells = cells_of(cells)
    batches = (cells[start : start + _CELLS_PER_BATCH] for start in range(0, len(cells), _CELLS_PER_BATCH))
    return np.concatenate([np.empty(0, np.int64), *(_hash_texts(_as_text(batch)) for batch in batches)])


def _as_text(cells: Any) -> Any:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_floating(cells.type):  # whole numbers that were saved beside missing ones
        with suppress(pa.ArrowInvalid):
            cells = pc.if_else(pc.is_nan(cells), None, cells).cast(pa.int64())
    try:
        text = cells.cast(pa.large_string())
    except pa.ArrowException:  # such as bytes that aren't UTF-8
        text = pa.array(map(category_text, cells.to_pylist()), pa.large_string())
    return pc.utf8_lower(pc.utf8_trim_whitespace(text.fill_null("")))


def _hash_texts(text: Any) -> Integers:
    _, offsets, content = text.buffers()
    ends = np.frombuffer(offsets, np.int64, len(text) + 1)
    places = np.arange(ends[-1]) - np.repeat(ends[:-1], np.diff(ends))
    terms = np.frombuffer(content or b"", np.uint8, ends[-1]) * _FACTORS[places & 255]
    hashes = scrambled(np.diff(np.r_[0, terms.cumsum()][ends]))
    return np.where(spells_missing(text, ()).to_numpy(zero_copy_only=False), NO_KEY, hashes)
