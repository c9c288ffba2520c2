"""Checks on a whole file's bytes, by Arrow, which takes linear time and releases the GIL."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def _as_one_cell(content: bytes | memoryview) -> Any:
    """Return an Arrow array of the bytes, without copying them."""
    offsets = pa.py_buffer(np.array([0, len(content)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(content)])


def matches(pattern: str, content: bytes | memoryview) -> bool:
    return bool(pc.match_substring_regex(_as_one_cell(content), pattern)[0].as_py())


def check_utf8(content: bytes) -> None:
    """Raise `pyarrow.ArrowInvalid` if it isn't UTF-8. This is far quicker than decoding it."""
    _as_one_cell(content).cast(pa.large_string())
