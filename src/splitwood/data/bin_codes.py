"""A column of which only the bins' numbers are kept."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Array
from splitwood.caching import cached_property
from splitwood.data.bins import Bins


@dataclass(frozen=True, eq=False)
class BinCodes:
    """A column stored as bin numbers, without its original values."""

    codes: Array  # as in core/data/binned_table.hpp
    bins: Bins | None  # None for a column of categories
    categories: int
    single_precision: bool  # whether the original values were float32

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def _value_by_code(self) -> Array:
        return np.r_[np.r_[: self.categories, -1] if self.bins is None else self.bins.highest, np.nan]

    def __getitem__(self, rows: Any) -> Array:
        """Return a value for each row that every split on these bins routes as it would the original."""
        return self._value_by_code[self.codes[rows]]

    def recoded(self, new_codes: Array, categories: int) -> "BinCodes":
        """Return a column of categories in new codes, given the result of `Column.recoding`."""
        by_code = np.r_[new_codes[: self.categories], categories, categories + 1].astype(
            np.min_scalar_type(categories + 1)
        )
        return replace(self, codes=by_code[self.codes], categories=categories)

    def merged(self, step: int) -> "BinCodes":
        """Return a column of numbers with each `step` neighbouring bins made one."""
        assert self.bins is not None
        bins = self.bins.merged(step)
        by_code = np.r_[np.arange(len(self.bins.highest)) // step, len(bins.highest)]
        return replace(self, codes=by_code.astype(np.min_scalar_type(by_code[-1]))[self.codes], bins=bins)

    def take(self, rows: Any) -> "BinCodes":
        return replace(self, codes=self.codes[rows])
