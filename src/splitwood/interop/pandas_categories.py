"""Finds the columns that LightGBM's lists of pandas categories belong to.

A model lists the categories of its frame's categorical columns in order, but not which columns those were.
They are nearly always its categorical features. But an ordered one is a number to LightGBM, a constant one is
nothing, and a column of integers can be a categorical feature too.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from splitwood.data.origins import LIGHTGBM, as_named_by
from splitwood.interop.foreign import (
    ForeignTree,
    GivenCategories,
    codes_as_categories,
    given_by_position,
    refusal,
)
from splitwood.notices import Option

_MOST_PAIRS = 2_000_000  # of a list and a column that it could belong to
# How well a list suits a column. Each outweighs any sum of those below it, and the least is 1: that the
# column's highest value is the list's last code.
_IS_GIVEN, _IS_CATEGORICAL = 1 << 40, 1 << 20


class ColumnInfo(NamedTuple):
    """What LightGBM saw of a column in training. It has neither of these if it had no use for it."""

    codes: set[int] | None = None  # a categorical feature's
    span: tuple[float, float] | None = None  # a number's least and greatest value


def categories_by_column(
    names: list[str] | None,
    infos: list[ColumnInfo],
    trees: Sequence[ForeignTree],
    stored: list[list[Any]],
    given: GivenCategories,
) -> dict[int, Mapping[int, Any]]:
    """Return each code's category, by column. Those that are `given` overrule the model's."""
    found: dict[int, Mapping[int, Any]] = {}
    listed = codes_as_categories(trees)
    for feature, info in enumerate(infos):
        if info.codes is not None or feature in listed:
            found[feature] = {code: code for code in info.codes or ()} | listed.get(feature, {})
    own = given_by_position(
        with_lightgbm_names(given),
        names,
        len(infos),
        {at: max(codes, default=-1) for at, codes in found.items()},
    )
    matched = _matched(infos, stored, set(own))
    return found | {feature: dict(enumerate(labels)) for feature, labels in matched.items()} | own


def with_lightgbm_names(given: GivenCategories) -> GivenCategories:
    """Return the user's categories under the names that the model has for their columns."""
    return {as_named_by(LIGHTGBM, key) if isinstance(key, str) else key: own for key, own in given.items()}


def _suitability(info: ColumnInfo, count: int, is_given: bool) -> int | None:
    """Return how well so many categories suit a column, or None if they can't be its."""
    if is_given:
        return _IS_GIVEN
    if info.codes is not None:
        highest = max(info.codes, default=-1)
        return _IS_CATEGORICAL + (highest == count - 1) if highest < count else None
    if info.span is None:
        return 0
    low, high = info.span
    return int(high == count - 1) if 0 <= low <= high < count and low % 1 == high % 1 == 0 else None


def _matched(infos: list[ColumnInfo], stored: list[list[Any]], given: set[int]) -> dict[int, list[Any]]:
    """Return the lists by column, as they fit best in their order. Refuse if two ways fit equally."""
    known = [at for at, info in enumerate(infos) if info.codes is not None or at in given]
    if not stored or (len(given) == len(stored) and len(known) == len(given)):
        return {}
    spare = len(infos) - len(stored)
    if spare < 0 or len(stored) * (spare + 1) > _MOST_PAIRS:
        if len(known) == len(stored):
            return dict(zip(known, stored, strict=True))
        raise _unclear()
    # List i belongs to column i + shift, and the shifts never fall.
    fits = np.array(
        [
            [_suitability(infos[at], len(labels), at in given) for at in range(place, place + spare + 1)]
            for place, labels in enumerate(stored)
        ],
        dtype=float,
    )
    fits[np.isnan(fits)] = -np.inf
    before, after = np.zeros_like(fits), np.zeros_like(fits)
    for place in range(1, len(stored)):
        before[place] = np.maximum.accumulate(before[place - 1] + fits[place - 1])
        after[-place - 1] = np.maximum.accumulate((after[-place] + fits[-place])[::-1])[::-1]
    totals = before + fits + after
    if (best := totals.max()) == -np.inf:
        raise _unclear()
    is_possible, matched = totals == best, dict[int, list[Any]]()
    every_known_has_one = best >= sum(_IS_GIVEN if at in given else _IS_CATEGORICAL for at in known)
    for place, shift in np.argwhere(is_possible).tolist():
        if infos[at := place + shift] == ColumnInfo():  # the trees ignore it, but it may hold text
            matched[at] = []
            continue
        # Columns of yes and no have the same list, so it needn't matter which of those is whose.
        has_one = is_possible[place].sum() == 1 or (every_known_has_one and infos[at].codes is not None)
        if at not in given and (not has_one or matched.setdefault(at, stored[place]) != stored[place]):
            raise _unclear()
    return matched


def _unclear() -> ValueError:
    return refusal(
        "this model as it is, since it doesn't say which columns held pandas categories",
        "Give each one's categories with ",
        Option("categories"),
        ".",
    )
