"""Finds how a column writes its dates, and turns Arrow's dates and times into seconds."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats
from splitwood.data.notation import Parsed, best_readings, distinct_cells, spells_missing
from splitwood.data.schema import TextFormat
from splitwood.data.spelled import Unreadable, is_missing_text
from splitwood.data.spelled_dates import (
    CENTURY_DOUBT,
    ORDERS,
    USUAL_FIRST_YEAR,
    spelled_date,
    start_of_future,
)

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FEWEST_DAYS = 24
ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?( ?(Z|UTC|[-+]\d\d(:?\d\d)?))?)?)?")
# Arrow applies this to a whole column quickly, which spares ordinary text the slower `spelled_date`.
_MIGHT_BE_DATE = (
    r"(?i)\d[-/.] ?\d+[-/.] ?\d|^\d{4}-\d\d$|^\d\d[-/]\d{4}$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d"
)


def seconds(cells: Any) -> Floats:
    """Return Arrow dates, timestamps, times of day or durations as seconds."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    elif pa.types.is_time(cells.type):
        cells = cells.cast(pa.time64("ns"))
    per_second = _TICKS_PER_SECOND[cells.type.unit]
    # Whole seconds are split from the rest, so that one moment gives one number in any unit.
    whole, rest = np.divmod(cells.cast(pa.int64()).fill_null(0).to_numpy(), per_second)
    return np.where(cells.is_null().to_numpy(zero_copy_only=False), np.nan, whole + rest / per_second)


def looks_like_iso_date(value: Any) -> bool:
    return isinstance(value, str) and ISO_DATE.fullmatch(value.strip()) is not None


def all_look_like_iso_dates(text: Any, text_format: TextFormat) -> bool:
    """Return whether every cell of Arrow text that isn't missing looks like an ISO date."""
    cells = pc.utf8_trim_whitespace(text)
    fits = pc.or_(
        pc.match_substring_regex(cells, f"^{ISO_DATE.pattern}$"), spells_missing(cells, text_format.missing)
    )
    return bool(pc.all(fits).as_py())


def is_missing_date(value: Any, text_format: TextFormat) -> bool:
    return is_missing_text(value, text_format.missing) if isinstance(value, str) else value is None


def parse_dates(text: Any, text_format: TextFormat = TextFormat()) -> Parsed:
    distinct, places = distinct_cells(text)
    missing_cells = spells_missing(distinct, text_format.missing)
    is_missing = missing_cells.to_numpy(zero_copy_only=False)
    if (moments := parse_iso(pc.if_else(missing_cells, None, distinct))) is not None:
        unparsed = np.zeros(len(places), dtype=bool)
        return Parsed("date", text, {None: seconds(moments)[places]}, unparsed, unit=moments.type.tz or "")

    may_parse = (
        pc.match_substring_regex(distinct, _MIGHT_BE_DATE).to_numpy(zero_copy_only=False) & ~is_missing
    )
    table = np.full((len(distinct), len(ORDERS)), np.nan)
    is_zoned, is_short = np.zeros((2, len(distinct)), dtype=bool)
    for place, cell in zip(np.flatnonzero(may_parse), distinct.filter(may_parse).to_pylist(), strict=True):
        if date := spelled_date(cell, text_format.first_year):
            table[place], is_zoned[place], is_short[place] = date
    by_order = dict(zip(ORDERS, table.T, strict=True))
    if text_format.notation != "ymd" and _starts_with_days(table[is_short]):
        del by_order["ymd"]
    first_year = text_format.first_year or USUAL_FIRST_YEAR
    notes = [f"two-digit years are taken as {first_year} or later"] * bool(is_short.any())
    parsed = best_readings("date", text, places, is_missing, by_order, notes, "UTC" * bool(is_zoned.any()))

    is_read = ~np.isnan(parsed.any_reading)
    if parsed.unit and (lacks_zone := ~is_zoned[places] & is_read).any():
        fault = Unreadable("has no time zone, though others have", "Give all of them one.")
        return replace(parsed, faults=dict.fromkeys(parsed.readings, (int(lacks_zone.argmax()), fault)))
    if text_format.first_year or not is_short.any():
        return parsed
    late = {
        order: is_short[places] & (values >= start_of_future()) for order, values in parsed.readings.items()
    }
    doubt = Unreadable(*CENTURY_DOUBT)
    return replace(
        parsed, faults={order: (int(rows.argmax()), doubt) for order, rows in late.items() if rows.any()}
    )


def _starts_with_days(moments: Floats) -> bool:
    """Return whether the first parts of dates like 31/01/24 can only be days.

    That is so if, as years, they would take two dozen values and run into the future, and the last parts
    wouldn't. `moments` is (n_dates, len(ORDERS)).
    """
    day_first, _, year_first = moments[~np.isnan(moments[:, [0, 2]]).any(axis=1)].T
    years = np.unique(year_first.astype("M8[s]").astype("M8[Y]"))
    return len(years) >= _FEWEST_DAYS and bool(day_first.max() < start_of_future() <= year_first.max())


def parse_iso(cells: Any) -> Any:
    """Parse timestamps with Arrow. Return None unless all are ISO, and all or none have a zone."""
    for moment in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        try:
            cells.drop_null().slice(0, 1).cast(moment)  # a failing cast is slow, so fail on one cell
            return cells.cast(moment)
        except pa.ArrowInvalid:
            continue
    return None
