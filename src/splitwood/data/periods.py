"""Turns periods into dates and intervals into durations, which Arrow's kernels can work on."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.arrays import Integers, Mask

PERIOD = "pandas.period"
_DAY = 86_400 * 10**6  # in microseconds


def period_starts(ordinals: Any, described: bytes) -> Any:
    """Return the start of each pandas period, from its ordinal and the JSON that gives its frequency."""
    try:
        import pandas as pd
    except ModuleNotFoundError:
        raise ModuleNotFoundError("A column of periods needs pandas: pip install pandas.") from None
    numbers = ordinals.fill_null(np.iinfo(np.int64).min).to_numpy()  # which pandas takes for missing
    periods = pd.arrays.PeriodArray(numbers, dtype=pd.PeriodDtype(json.loads(described)["freq"]))
    return pa.array(periods.to_timestamp().to_numpy(), from_pandas=True)


def interval_durations(months: Integers, days: Integers, microseconds: Integers, is_missing: Mask) -> Any:
    """Return intervals as durations. As in databases, a year has 365.25 days and a month 30."""
    years = np.trunc(months / 12).astype(np.int64)
    ticks = years * (_DAY * 1461 // 4) + (30 * (months - 12 * years) + days) * _DAY + microseconds
    return pa.array(ticks, pa.duration("us"), mask=is_missing)


def arrow_interval_durations(cells: Any) -> Any:
    fields = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
    parts = np.frombuffer(cells.buffers()[1] or b"", fields, len(cells), cells.offset * fields.itemsize)
    months, days = parts["months"].astype(np.int64), parts["days"].astype(np.int64)
    is_missing = cells.is_null().to_numpy(zero_copy_only=False)
    return interval_durations(months, days, parts["nanoseconds"] // 1000, is_missing)
