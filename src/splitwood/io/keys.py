"""Normalises and hashes the cells of an id column, so that they match between rows, chunks and files."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Integers
from splitwood.data.bins import hash63
from splitwood.data.categories import category_text
from splitwood.data.cells import is_text, read_categories
from splitwood.data.notation import spells_missing
from splitwood.data.source import cells_of
from splitwood.io.categories import relabel

NO_KEY = -1
_FACTORS = hash63(np.arange(256)) | 1  # one for each position of a byte in its cell
_CELLS_PER_BATCH = 1 << 16


def group_keys(cells: Any) -> Any:
    """Return the cells' keys as a dictionary array, with null for a missing one."""
    places, categories = read_categories(cells_of(cells))
    texts = pa.array(map(category_text, categories), pa.large_string())
    return relabel(places, _normalised(texts).to_pylist())


def key_hashes(cells: Any) -> Integers:
    """Return a 63-bit hash of each cell's key, or NO_KEY for a missing one."""
    cells = cells_of(cells)
    batches = (cells[start : start + _CELLS_PER_BATCH] for start in range(0, len(cells), _CELLS_PER_BATCH))
    return np.concatenate([np.empty(0, np.int64), *(_hash_texts(_normalised(batch)) for batch in batches)])


def _normalised(cells: Any) -> Any:
    """Return each cell's key: its text without letter case or outer spaces, and "" if it is missing.

    Keys are text because long ids would merge as floats.
    """
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_floating(cells.type):  # integers become floats when saved beside missing values
        with suppress(pa.ArrowInvalid):
            cells = pc.if_else(pc.is_nan(cells), None, cells).cast(pa.int64())
    if not (is_text(cells) or pa.types.is_integer(cells.type)):
        cells = pa.array(map(category_text, cells.to_pylist()), pa.large_string())
    text = pc.utf8_trim_whitespace(cells.cast(pa.large_string()).fill_null(""))
    if pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.ascii_lower(text)
    else:  # Arrow has no case folding
        text = pa.array(map(str.casefold, text.to_pylist()), pa.large_string())
    return pc.if_else(spells_missing(text, ()), "", text)


def _hash_texts(text: Any) -> Integers:
    _, offsets, content = text.buffers()
    ends = np.frombuffer(offsets, np.int64, len(text) + 1)
    places = np.arange(ends[-1]) - np.repeat(ends[:-1], np.diff(ends))
    terms = np.frombuffer(content or b"", np.uint8, ends[-1]) * _FACTORS[places & 255]
    return np.where(np.diff(ends) == 0, NO_KEY, hash63(np.diff(np.r_[0, terms.cumsum()][ends])))
