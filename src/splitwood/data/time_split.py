"""Folds that train on the past and test on what came next."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from splitwood.arrays import Array, Integers, is_whole
from splitwood.data.cells import read_categories, read_iso_dates, read_numbers, typed_column
from splitwood.data.groups import group_codes
from splitwood.data.source import as_array, cells_of
from splitwood.wording import counted


class TimeSplit:
    """A cross-validation splitter whose folds train on the past and test on what came next.

    It is scikit-learn's `TimeSeriesSplit` for rows in any order, of which many may share a time. Rows of one
    time are never separated. Pass it as `cv` to an estimator, or to scikit-learn's own functions.

    Parameters
    ----------
    times : array-like of shape (n_rows,)
        A date, ISO date text, number or ordered category for each row. None may be missing.
    n_splits : int, default=5
        The most folds. The times are cut into `n_splits + 1` periods of about equal size, and each fold tests
        on one period after training on all earlier ones. Few distinct times give fewer folds.

    Attributes
    ----------
    times : ndarray of shape (n_rows,)
        The times, as numbers.
    n_splits : int
        The most folds.

    Examples
    --------
    >>> import splitwood as sw
    >>> cv = sw.TimeSplit(["2024-03-01", "2024-01-01", "2024-02-01", "2024-01-01"], n_splits=2)
    >>> [(train.tolist(), test.tolist()) for train, test in cv.split()]
    [([1, 3], [2]), ([1, 2, 3], [0])]
    """

    def __init__(self, times: Any, n_splits: int = 5) -> None:
        if not is_whole(n_splits) or n_splits < 1:
            raise ValueError(f"n_splits must be a whole number from 1, not {n_splits!r}.")
        self.times = _read_times(times)
        if missing := int(np.isnan(self.times).sum()):
            raise ValueError(f"The time is missing in {counted(missing, 'row')}. Drop those rows first.")
        self.n_splits = n_splits

    def __repr__(self) -> str:
        return f"TimeSplit({counted(len(self.times), 'time')}, n_splits={self.n_splits})"

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), default=None
            The table, which is only checked to have a row for each time.
        y : array-like, default=None
            Ignored. It is there for scikit-learn's interface.
        groups : array-like of shape (n_rows,), default=None
            A label for each row. A fold doesn't train on the groups that it tests.

        Returns
        -------
        int
            The number of folds that `split` yields, which is at most `n_splits`.

        Examples
        --------
        >>> import splitwood as sw
        >>> sw.TimeSplit([2021, 2022, 2023]).get_n_splits()
        2
        """
        return sum(1 for _ in self.split(X, y, groups))

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Integers, Integers]]:
        """Yield each fold's training and test rows, from the earliest fold.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), default=None
            The table, which is only checked to have a row for each time.
        y : array-like, default=None
            Ignored. It is there for scikit-learn's interface.
        groups : array-like of shape (n_rows,), default=None
            A label for each row. A fold doesn't train on the groups that it tests.

        Yields
        ------
        train, test : ndarray of int
            The rows' positions.

        Examples
        --------
        >>> import splitwood as sw
        >>> train, test = next(sw.TimeSplit([2023, 2021, 2022]).split())
        >>> train.tolist(), test.tolist()
        ([1], [2])
        """
        rows = len(self.times)
        self.check(rows if X is None else X.shape[0] if hasattr(X, "shape") else len(X))
        return self.within(np.arange(rows), None if groups is None else group_codes(groups, rows))

    def check(self, rows: int) -> None:
        """Raise a ValueError unless there is a time for each of this many rows."""
        if rows != len(self.times):
            raise ValueError(
                f"The TimeSplit has {counted(len(self.times), 'time')}, but X has {rows:,} rows. "
                f"Inside a search or cross-validation, sort the rows and use TimeSeriesSplit."
            )

    def within(self, rows: Integers, groups: Integers | None) -> Iterator[tuple[Integers, Integers]]:
        """Yield the folds of just these rows, as positions among them. `groups` has an entry for each."""
        periods = _periods(self.times[rows], self.n_splits + 1)
        count = int(periods.max(initial=0))
        assignment = (
            None if groups is None else np.random.default_rng(0).permutation(groups.max() + 1) % max(count, 3)
        )
        for fold in range(count):
            train, test = periods <= fold, periods == fold + 1
            if groups is not None and assignment is not None:
                is_old = np.bincount(groups[train], minlength=len(assignment)) > 0
                test &= (~is_old | (assignment == fold))[groups]
                train &= (np.bincount(groups[test], minlength=len(assignment)) == 0)[groups]
            if train.any() and test.any():
                yield np.flatnonzero(train), np.flatnonzero(test)


def is_time_series_split(cv: Any) -> bool:
    """Return whether `cv` is scikit-learn's TimeSeriesSplit, without importing that."""
    return any(kind.__name__ == "TimeSeriesSplit" for kind in type(cv).__mro__)


def _read_times(times: Any) -> Array:
    if not hasattr(times, "iloc") and not hasattr(times, "type"):
        times = as_array(times)
    if getattr(times, "ndim", 1) == 1:
        column = typed_column(cells := cells_of(times), "times")
        if column.kind == "ordered":
            return cells.indices.to_numpy(zero_copy_only=False)
        if column.kind != "category":
            return read_numbers(cells, column)
        if dates := read_iso_dates(column, *read_categories(cells)):
            return dates[1]
    raise ValueError(
        "times must hold a date or a number for each row. Parse text as dates, unless it is ISO."
    )


def _periods(times: Any, most: int) -> Integers:
    """Return each row's period, among at most `most` periods of about equal size."""
    distinct, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(distinct) <= most:
        return places
    middles = (counts.cumsum() - counts / 2) / len(times)
    return np.unique((middles * most).astype(np.intp), return_inverse=True)[1][places]
