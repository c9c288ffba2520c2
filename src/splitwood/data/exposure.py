"""Checks each row's exposure and offset, and turns totals over an exposure into rates."""

from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.schema import Column
from splitwood.data.targets import LARGEST_TARGET, Target, as_numbers
from splitwood.wording import counted


def read_exposure(exposure: Any, rows: int, called: str = "exposure") -> Floats | None:
    """Check the exposure, and return it as (n_rows,)."""
    if exposure is None:
        return None
    values = _finite(exposure, rows, called)
    if values.shape[1] > 1:
        raise ValueError(f"{called} must have one number for each row, not {values.shape[1]}.")
    if negative := int((values < 0).sum()):
        raise ValueError(f"{called} is negative in {counted(negative, 'row')}. It must be 0 or more.")
    return values[:, 0]


def read_offset(offset: Any, rows: int, called: str = "offset") -> Floats | None:
    """Check the offset, and return it as (n_rows, 1) or (n_rows, n_scores)."""
    return None if offset is None else _finite(offset, rows, called)


def check_offset_width(offset: Floats, scores: int, is_softmax: bool) -> None:
    """Refuse an offset that has neither one column for all of a booster's scores, nor one for each."""
    if offset.shape[1] != scores and (is_softmax or offset.shape[1] > 1):
        wanted = f"a column for each of the {scores} classes" if is_softmax else "one number for each row"
        wanted += f", or {scores}" * (scores > 1 and not is_softmax)
        raise ValueError(f"offset must have {wanted}, but has {counted(offset.shape[1], 'column')}.")


def _finite(given: Any, rows: int, called: str) -> Floats:
    if isinstance(given, str):
        raise ValueError(
            f"In a fit, {called} takes numbers, not a name. Take the column out of X: X.pop({given!r})."
        )
    values = as_numbers(given, called)
    if values.ndim > 2 or (values.ndim and len(values) != rows) or 0 in values.shape[1:]:
        raise ValueError(f"{called} must have a number for each of {rows:,} rows, not shape {values.shape}.")
    values = values if values.ndim == 2 else np.broadcast_to(values, rows)[:, None]
    if unusable := int((~(np.abs(values) <= LARGEST_TARGET)).any(axis=1).sum()):
        raise ValueError(f"{called} is missing or infinite in {counted(unusable, 'row')}.")
    return values


def as_rates(
    y: Floats, weights: Floats | None, exposure: Floats | None, called: str = "exposure"
) -> tuple[Floats, Floats | None]:
    """Return the totals `y` for one unit of exposure, and the weights times the exposure.

    The weighted mean of those rates is the sum of the totals over the sum of the exposure. `y` is (n_rows,)
    or (n_rows, n_targets).
    """
    if exposure is None:
        return y, weights
    by_row = exposure.reshape(-1, *[1] * (y.ndim - 1))
    counts = np.ones(len(y), dtype=bool) if weights is None else weights > 0
    with np.errstate(over="ignore", divide="ignore"):
        rates = np.divide(y, by_row, out=np.zeros(y.shape), where=(y != 0) & counts.reshape(by_row.shape))
    if unusable := int((np.abs(rates) > LARGEST_TARGET).any(axis=tuple(range(1, y.ndim))).sum()):
        raise ValueError(
            f"{called} is 0 in {counted(unusable, 'row')} whose target isn't, which gives no rate. "
            "Correct or drop those rows."
        )
    return rates, exposure if weights is None else weights * exposure


def marked(targets: tuple[Target, ...], exposure: Any, offset: Any) -> tuple[Target, ...]:
    """Return the targets with a note of whichever of these arguments of `fit` were given.

    A series' own name isn't taken: `np.log(table["years"])` is still named "years".
    """
    if exposure is not None and targets[0].classes is not None:
        raise ValueError("exposure is for a count or an amount. Use a regressor.")
    return tuple(
        replace(
            target,
            exposure=None if exposure is None else Column("exposure"),
            offset=None if offset is None else Column("offset"),
        )
        for target in targets
    )
