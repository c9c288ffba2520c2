"""Prediction intervals: a prediction, plus its usual error times a conformal quantile of such ratios.

This is locally weighted conformal prediction (Lei and others, 2018). splitwood.learn.intervals fits it.
"""

import math
import numbers
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from splitwood.arrays import Floats
from splitwood.wording import counted

# A Model, whose own module imports this one.
SpreadModel: TypeAlias = Any

USUAL_COVERAGE, MOST_COVERAGE = 0.9, 0.999
_LOWER_LEVELS = np.r_[0, 0.0005, 0.001, 0.0025, np.arange(1, 20) / 200, np.arange(4, 20) / 40]
LEVELS = np.r_[_LOWER_LEVELS, 0.5, 1 - _LOWER_LEVELS[::-1]]


@dataclass(frozen=True, eq=False)
class Intervals:
    """What it takes to put an interval around one of a model's predictions.

    A row's usual error is `np.interp(prediction, knots, scales)`, times what `spread` predicts for it. With
    an exposure, the prediction is the total, and `by_exposure` may multiply the usual error too.
    """

    output: int  # the position of that prediction among a row's
    knots: Floats  # ascending
    scales: Floats  # by knot
    spread: SpreadModel | None  # a small booster on the same columns, if they say more about the error
    ratios: Floats  # at each of LEVELS, that quantile of the held-out errors over the usual ones
    lower_share: float  # the share of the uncovered rows that fall below the interval
    is_never_negative: bool
    rows: int  # how many held-out rows it rests on
    # (2, n_knots): exposures, and a factor for each. A signed total can be near 0 however long its exposure.
    by_exposure: Floats | None = None

    def multipliers(self, coverage: Any) -> tuple[float, float]:
        """Return how many usual errors the interval's two ends lie above the prediction."""
        if not isinstance(coverage, numbers.Real) or not 0 < float(coverage) <= MOST_COVERAGE:
            raise ValueError(
                f"An interval's coverage must be above 0 and at most {MOST_COVERAGE}, such as 0.9, "
                f"not {coverage!r}."
            )
        if float(coverage) > (most := (self.rows - 1) / (self.rows + 1)):
            raise ValueError(
                f"The intervals rest on {counted(self.rows, 'held-out row')}, which is enough for a coverage "
                f"of {math.floor(1000 * most) / 1000:g} at most."
            )
        missed = 1 - float(coverage)
        levels = [missed * self.lower_share, 1 - missed * (1 - self.lower_share)]
        low, high = np.interp(levels, LEVELS, self.ratios).tolist()
        return low, high

    def exposure_factors(self, exposure: Floats | None) -> Floats | float:
        """Return what these exposures multiply the usual error by. None is one unit."""
        if self.by_exposure is None:
            return 1.0
        knots, factors = self.by_exposure
        return np.interp(1.0 if exposure is None else exposure, knots, factors)

    def bounds(self, predicted: Floats, spreads: Floats | float, coverage: Any) -> Floats:
        """Return the intervals as (n_rows, 2). `spreads` are those of `spread`, times `exposure_factors`."""
        usual = np.interp(predicted, self.knots, self.scales) * spreads
        bounds = predicted[:, None] + usual[:, None] * self.multipliers(coverage)
        return np.maximum(bounds, 0) if self.is_never_negative else bounds
