"""Reads decorated numbers at Arrow's speed. $1,204.50 has the shape $1,101.10, which is read only once."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats, Integers

# Exponents and times don't scale with their digits, and a double holds 15 digits exactly.
_OWN_SHAPE = r"[0-9.][eE][-+]?[0-9]|:|([0-9][^0-9]*){16}"
_ZERO, _ONE, _NINE = b"019"


class Shapes:
    """The shapes of some texts, in which each digit but 0 is a 1."""

    def __init__(self, texts: Any) -> None:
        texts = pa.concat_arrays([texts.cast(pa.large_string())])  # whose buffers hold nothing else
        offsets = np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1)
        content = np.frombuffer(texts.buffers()[2] or b"", np.uint8, offsets[-1])
        is_digit = (content >= _ZERO) & (content <= _NINE)
        shaped = np.where(is_digit, np.minimum(content, _ONE), content)
        is_own = pc.match_substring_regex(texts, _OWN_SHAPE)
        coded = pc.if_else(is_own, texts, _texts(offsets, shaped)).dictionary_encode()
        self.texts, self.places = coded.dictionary, coded.indices.to_numpy()
        digit_offsets = np.r_[0, is_digit.cumsum()][offsets]
        has_none = is_own.to_numpy(zero_copy_only=False) | (np.diff(digit_offsets) == 0)
        self._digits, self._shape_digits = (
            pc.if_else(has_none, "0", _texts(digit_offsets, own[is_digit])).cast(pa.int64()).to_numpy()
            for own in (content, shaped)
        )

    def values(self, by_shape: Floats) -> Floats:
        """Return each text's value, given the value of each shape."""
        values = by_shape[self.places]
        scaled = np.flatnonzero((self._digits > 0) & np.isfinite(values))
        decimals = np.round(np.log10(self._shape_digits[scaled] / np.abs(values[scaled]))).astype(np.int64)
        # Both sides of the division are exact, so it gives the double nearest to the decimal.
        values[scaled] = np.sign(values[scaled]) * self._digits[scaled] / 10**decimals
        return values


def _texts(offsets: Integers, content: Any) -> Any:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)
