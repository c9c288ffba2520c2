"""Weights that are counts: a row that stands for five cases is fitted as five rows."""

from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.wording import counted

# Past either limit a row still stands for several cases, so that a census fits in memory.
_MOST_ROWS, _MOST_CELLS = 1_000_000, 50_000_000


class Cases(NamedTuple):
    """The rows that frequency weights expand to."""

    origins: Integers  # (n_new_rows,), each one's row in the original table
    counts: Floats  # (n_new_rows,), the cases that each stands for: 1, unless there are too many


def check_counts(counts: Floats, called: str) -> None:
    if fractions := int((counts != np.round(counts)).sum()):
        raise ValueError(
            f"{called} must hold whole numbers of cases, but has a fraction in {counted(fractions, 'row')}. "
            "Are they sampling weights?"
        )


def as_cases(
    counts: Floats, columns: int, called: str = "With weight_type='frequency', sample_weight"
) -> Cases:
    """Repeat each row and divide its count among the repeats, so that folds can separate its cases."""
    check_counts(counts, called)
    most = max(len(counts), min(_MOST_ROWS, _MOST_CELLS // max(columns, 1)))
    copies = np.ceil(counts / np.ceil(counts.sum() / most)).astype(np.intp)
    origins = np.repeat(np.arange(len(counts)), copies)
    places = np.arange(len(origins)) - (copies.cumsum() - copies)[origins]
    each, spare = np.divmod(counts[origins], copies[origins])
    return Cases(origins, each + (places < spare))
