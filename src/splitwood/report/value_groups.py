"""Divides rows by their values in one column, into groups that are large enough to show."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Mask
from splitwood.data.round_values import round_step
from splitwood.data.schema import Column
from splitwood.draw import palette
from splitwood.draw.ticks import plain
from splitwood.explain.conditions import value_text
from splitwood.report.privacy import pool

_CATEGORIES = 8
_BINS = 5
CATEGORY = palette.CLASSES[2]
MISSING = palette.INK
_NUMBER_RANGES = "under {}", "{} or more", "{} to under {}"
_DATE_RANGES = "before {}", "from {}", "{} to {}"


class Group(NamedTuple):
    name: str
    rows: Mask
    colour: str


def value_groups(cells: Array, cases: Floats, column: Column, least: float) -> list[Group]:
    """Divide the rows by their values, and leave out any group that has too few."""
    is_missing = np.isnan(cells)
    if column.has_categories:
        groups = _by_category(cells, cases, column, least)
    else:
        groups = [] if is_missing.all() else _by_range(cells, cases, column, least)
    groups.append(Group("missing", is_missing, MISSING))
    return [group for group in groups if cases[group.rows].sum() >= least]


def _by_category(cells: Array, cases: Floats, column: Column, least: float) -> list[Group]:
    is_known = (cells >= 0) & (cells != column.new_code)
    counts = np.bincount(cells[is_known].astype(np.intp), cases[is_known])
    codes = [
        code for code in np.argsort(-counts, kind="stable")[:_CATEGORIES].tolist() if counts[code] >= least
    ]
    others = Group("other categories", ~np.isin(cells, codes) & ~np.isnan(cells), CATEGORY)
    return [*(Group(value_text(code, column), cells == code, CATEGORY) for code in codes), others]


def _by_range(cells: Floats, cases: Floats, column: Column, least: float) -> list[Group]:
    is_known = ~np.isnan(cells)
    edges = _round_edges(cells[np.isfinite(cells)].astype(float), column)
    bins = edges.searchsorted(cells[is_known], side="right")
    edges = edges[np.flatnonzero(np.diff(pool(np.bincount(bins, cases[is_known]), least)))]
    bins = edges.searchsorted(cells, side="right")
    groups = []
    below, above, between = _DATE_RANGES if column.kind == "date" else _NUMBER_RANGES
    for place, (low, high) in enumerate(pairwise([None, *(_text(edge, column) for edge in edges), None])):
        own = cells[members := is_known & (bins == place)]
        if len(own) and own.min() == own.max():  # then they all share it, so it is no one row's
            name = _text(float(str(own[0])), column)  # a float32 has its own shortest spelling
        elif low is None:
            name = "any value" if high is None else below.format(high)
        else:
            name = above.format(low) if high is None else between.format(low, high)
        groups.append(Group(name, members, palette.ramp(place / len(edges) if len(edges) else 0.5)))
    return groups


def _text(value: float, column: Column) -> str:
    if column.kind != "date":
        return plain([value])[0]
    return re.sub(r"(?<=:\d\d):00\b", "", value_text(float(value), column))


def _round_edges(values: Floats, column: Column) -> Floats:
    """Return where each bin but the first starts: just past the quintiles, at round numbers."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.empty(0)
    quantiles = np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower")
    # If most rows share the highest value, it needs a bin of its own.
    quantiles = quantiles.clip(max=distinct[-2])
    spread = np.ptp(quantiles) / 4 or distinct[distinct.searchsorted(quantiles[0]) + 1] - quantiles[0]
    if column.kind == "date":
        step = float(next((unit for unit in (86_400, 3600, 60) if unit <= spread), 1))
    else:
        step = round_step(spread)
        step = max(step, 1) if (distinct == distinct.round()).all() else step
    return np.unique([float(f"{(math.floor(one / step + 1e-9) + 1) * step:.15g}") for one in quantiles])
