"""Compresses one array of a model file. docs/model-file.md describes the form."""

import struct
import zlib
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array

# No array grows more than this many times, so that a small file can't claim a huge model.
MOST_INFLATION = 300
MOST_ITEMS_PER_BYTE = MOST_INFLATION // 8
# The items; the rows of the dictionary, if any, and the items in each; the codes' type; the frame's length.
_HEAD = struct.Struct("<QQIcQ")
_INTEGERS = [np.dtype(code) for code in "BbHhi"]
_CODE_TYPES = {held.char.encode(): held for held in [*_INTEGERS, np.dtype("d")]}
_SAMPLE_ROWS, _CODES_AT_ONCE = 30_000, 16_000


def compress(items: Array, width: int = 1) -> bytes:
    """Compress a flat array of int32 or float64, in which rows of `width` items may repeat."""
    if not items.size:
        return b""
    dictionary, codes = np.empty((0, 1)), _narrowed(items)
    if codes.dtype == float:
        rows = _indexed(items, width) if width > 1 and not items.size % width else None
        dictionary, codes = rows or _indexed(items, 1) or (dictionary, codes)
    plain = np.concatenate([_byte_planes(dictionary.ravel()), _byte_planes(codes)])
    frame = pa.Codec("zstd", 1).compress(plain, asbytes=True)
    packed = _HEAD.pack(items.size, *dictionary.shape, codes.dtype.char.encode(), len(frame)) + frame
    return packed.ljust(items.size // MOST_ITEMS_PER_BYTE + 1, b"\0")


def count_items(packed: memoryview) -> int:
    if not packed:
        return 0
    most = MOST_ITEMS_PER_BYTE * len(packed)
    if len(packed) < _HEAD.size or (count := _HEAD.unpack_from(packed)[0]) > most:
        raise ValueError("an array is cut short, or longer than it may be")
    return count


def decompress(packed: memoryview, held: str) -> Array:
    """Return what `compress` was given. Check `count_items` first."""
    if not (count := count_items(packed)):
        return np.empty(0, held)
    _, rows, width, letter, size = _HEAD.unpack_from(packed)
    code_type = _CODE_TYPES.get(letter)
    has_doubles = rows > 0 or letter == b"d"
    if (
        code_type is None
        or not (width == 1 or (rows > 0 and width > 0))
        or count % width
        or rows * width > count
        or (has_doubles and np.dtype(held).kind != "f")
        or (rows > 0 and letter == b"d")
    ):
        raise ValueError("an array has an unknown form")
    start = 8 * rows * width
    try:
        frame = packed[_HEAD.size : _HEAD.size + size]
        plain = pa.Codec("zstd").decompress(frame, start + count // width * code_type.itemsize)
    except OSError:
        raise ValueError("an array is cut short, or longer than it may be") from None
    planes = np.frombuffer(plain, np.uint8)
    codes = _from_byte_planes(planes[start:], code_type)
    if not rows:
        return codes.astype(np.dtype(held).newbyteorder("="), copy=False)
    dictionary = _from_byte_planes(planes[:start], np.dtype(float))
    items, dictionary = np.empty((len(codes), width)), dictionary.reshape(rows, width)
    if codes.min() < 0 or codes.max() >= rows:
        raise ValueError("an array's index is outside its dictionary")
    # NumPy widens an index before it uses it, so a short one at a time saves fresh memory.
    for first in range(0, len(codes), _CODES_AT_ONCE):
        span = slice(first, first + _CODES_AT_ONCE)
        dictionary.take(codes[span], axis=0, out=items[span], mode="clip")
    return items.ravel()


def inflate(packed: memoryview, held: str, most_items: int) -> Array:
    """Read an array of format 1, which zlib compressed as it was."""
    stored_as = np.dtype(held)
    most_bytes = most_items * stored_as.itemsize
    if most_bytes > MOST_INFLATION * len(packed):  # the array must be empty, or the file is damaged
        most_bytes = 0
    inflater = zlib.decompressobj()
    plain = inflater.decompress(packed, most_bytes + 1)
    if len(plain) > most_bytes or not inflater.eof:
        raise ValueError("an array is cut short, or longer than it may be")
    return np.frombuffer(plain, stored_as).astype(stored_as.newbyteorder("="), copy=False)


def _narrowed(items: Array) -> Array:
    """Return the items as the shortest integers that keep every bit, or else as they are."""
    least, most = items.min(), items.max()
    for held in _INTEGERS:
        if np.iinfo(held).min <= least and most <= np.iinfo(held).max:
            short = items.astype(held)
            is_exact = items.dtype != float or np.array_equal(
                short.astype(float).view("u8"), items.view("u8")
            )
            return short if is_exact else items
    return items


def _indexed(items: Array, width: int) -> tuple[Array, Array] | None:
    """Return the distinct rows, commonest first, and each row's place among them; or None if few repeat."""
    rows = items.reshape(-1, width)
    sample = np.ascontiguousarray(rows[:: len(rows) // _SAMPLE_ROWS + 1])
    if len(_distinct_rows(sample)[0]) > len(sample) / 2:
        return None
    distinct, places = _distinct_rows(rows)
    order = np.argsort(-np.bincount(places), kind="stable")
    return distinct[order], _narrowed(np.argsort(order)).take(places)


def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Hash rows of doubles by their bits, which tell -0 from 0. Arrow's `to_numpy` would import pandas."""
    width = rows.shape[1]
    held = pa.uint64() if width == 1 else pa.binary(8 * width)
    found = pa.Array.from_buffers(held, len(rows), [None, pa.py_buffer(rows)]).dictionary_encode()
    distinct = np.frombuffer(found.dictionary.buffers()[1], float, len(found.dictionary) * width)
    return distinct.reshape(-1, width), np.frombuffer(found.indices.buffers()[1], np.int32, len(rows))


def _byte_planes(items: Array) -> Array:
    """Return the items' lowest bytes, then their second, and so on, which compresses better."""
    little = items.astype(items.dtype.newbyteorder("<"), copy=False)
    return little.view(np.uint8).reshape(-1, items.itemsize).T.ravel()


def _from_byte_planes(planes: Array, held: np.dtype[Any]) -> Array:
    highest, *others = planes.reshape(held.itemsize, -1)[::-1]
    bits = highest.astype(f"u{held.itemsize}")
    for plane in others:
        bits <<= 8
        bits |= plane
    return bits.view(held)
