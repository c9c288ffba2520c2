"""Reads the thresholds that a user gives for a number, a date or an ordered column, and spells them again."""

from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.cells import read_numbers
from splitwood.data.round_values import roundest_between, survives_float32
from splitwood.data.schema import Column, TextFormat
from splitwood.data.source import cells_of
from splitwood.editing.groups import codes_of, is_list, listed_values
from splitwood.explain.conditions import threshold_text
from splitwood.wording import quoted


def read_thresholds(at: Any, column: Column, values: Array) -> Floats:
    """Return the thresholds in ascending order, for a node whose rows have these values."""
    if not (given := listed_values(at)):
        return np.empty(0)
    if column.kind == "ordered":
        return np.unique(_ordered_ends(given, column) + 0.5)
    name = quoted(column.name)
    if any(map(is_list, given)):
        raise ValueError(
            f"{name} holds {column.kind}s, so it takes thresholds. For groups, declare it categorical."
        )
    thresholds = [_number(one, column) for one in given]
    for one, threshold in zip(given, thresholds, strict=True):
        if not np.isfinite(threshold):
            example = "dates such as '2024-01-31'" if column.kind == "date" else "finite numbers"
            raise ValueError(f"The thresholds of {name} must be {example}, not {quoted(one)}.")
    return np.unique([_for_precision(threshold, values) for threshold in thresholds])


def spelled_threshold(threshold: float, column: Column) -> Any:
    """Return the value that `read_thresholds` reads as this threshold."""
    if column.kind == "number":
        return int(threshold) if threshold.is_integer() and abs(threshold) < 1e15 else threshold
    return (
        column.categories[int(threshold)] if column.kind == "ordered" else threshold_text(threshold, column)
    )


def _number(given: Any, column: Column) -> float:
    """Read one threshold, or return NaN. It is written plainly, however the table's file wrote the column."""
    plain = replace(column, text_format=TextFormat(unit=column.text_format.unit * (column.kind == "date")))
    try:
        return float(read_numbers(cells_of(np.array([given], object)), plain)[0])
    except (ValueError, TypeError):
        return np.nan


def _for_precision(threshold: float, values: Array) -> float:
    """A float32's 0.1 is a little above 0.1, so raise the threshold until "up to 0.1" includes it."""
    if values.dtype != np.float32 or survives_float32(threshold, values):
        return threshold
    ends = np.array([single := np.float32(threshold), np.nextafter(single, np.float32(np.inf))])
    return roundest_between(float(ends[0]), float(ends[1]), float(single), ends[:0], is_date=False)


def _ordered_ends(given: list[Any], column: Column) -> Integers:
    """Return the last category of each branch but the highest, given those or the branches' own groups."""
    if not any(map(is_list, given)):
        return codes_of(column, given)
    groups = sorted(sorted({*codes_of(column, listed_values(group)).tolist()}) for group in given)
    listed = [code for group in groups for code in group]
    if not all(groups) or listed != [*range(len(listed))]:
        raise ValueError(
            f"{quoted(column.name)} is ordered, so its groups must run through its categories from the first."
        )
    ends = np.array([group[-1] for group in groups])
    return ends[ends < len(column.categories) - 1]
