"""Fits the baseline that an actuary would: a main-effects GLM, or for quantiles a linear regression."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.encoding import learn_schema
from splitwood.data.source import Source, open_source
from splitwood.evaluation.glm_design import FEWEST_ROWS, Design
from splitwood.evaluation.glm_solvers import solve_quantile, solve_tweedie
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.linear import LinearModel

# These bound the time, to a second or two.
MOST_ROWS = 100_000
MOST_CELLS = 5_000_000
_FEWEST_SAMPLED = 1000
_MOST_COEFFICIENTS = 200
_QUANTILE_COST = 3  # how many times as long as a GLM one quantile takes


def fit_glm(
    table: Any, truth: TrueLabels, categorical: Any = None, fewest_rows: int = FEWEST_ROWS
) -> LinearModel | None:
    """Fit the linear baseline that suits `truth.measure`.

    For a deviance it is a GLM of the same family with a log link, and for quantiles a linear quantile
    regression. It has a light ridge penalty. A long table is sampled, and of a wide one only the most telling
    columns are used. With the same number of BLAS threads, the same rows always give the same model.

    Parameters
    ----------
    table : frame or array-like of shape (n_rows, n_features)
        The model's own columns, in its order, as a learner would be given them.
    truth : TrueLabels
        The rows' true values, weights, exposure, offset and measure. With an exposure, the values are rates
        and the weights include it.
    categorical : list of str or int, default=None
        Columns of numbers to take as categories.
    fewest_rows : int, default=10
        A category with fewer rows, or fewer than 10, is pooled with the unseen ones, and its name isn't kept.

    Returns
    -------
    LinearModel or None
        Its `predict_values(table, offset)` gives `TrueLabels.glm_values`. None if the rows are scored by
        neither a deviance nor the pinball loss, or if no GLM fits them, as when every value is 0.
    """
    power, quantiles = truth.deviance_power, truth.measure.quantiles
    # An offset in the target's own units has no place under a log link.
    if not quantiles and (power is None or (truth.offset is not None and not truth.has_log_link)):
        return None
    source, cost = open_source(table), _QUANTILE_COST * len(quantiles) or 1
    rows, weights = _sample(truth, max(min(MOST_ROWS // cost, MOST_CELLS // source.width), _FEWEST_SAMPLED))
    y = truth.values[rows].astype(float)
    offset = np.zeros((len(y), 1)) if truth.offset is None else truth.offset[rows]
    if not len(y) or not (quantiles or y.any()):
        return None
    schema, columns = learn_schema(_taken(source, rows), categorical)
    # Extreme targets or offsets may overflow, and then there is no baseline.
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        unexplained = y - offset[:, 0] if quantiles else y / np.exp(offset[:, 0] - offset.mean())
        design = Design.of(schema, columns, y, weights, fewest_rows)
        design = design.narrowed(unexplained, weights, _MOST_COEFFICIENTS)
        matrix = design.matrix()
        if power is None:
            remainders = np.broadcast_to(y[:, None] - offset, (len(y), len(quantiles))).T
            found = [
                solve_quantile(matrix, one, weights, at)
                for one, at in zip(remainders, quantiles, strict=True)
            ]
        else:
            found = [solve_tweedie(matrix, y, weights, offset[:, 0], power)]
        coefficients = np.column_stack(found)
        if np.isfinite(scores := matrix @ coefficients).all():
            limits = np.array([scores.min(axis=0), scores.max(axis=0)])
            terms = design.terms(coefficients[1:])
            return LinearModel(design.schema, terms, power is not None, coefficients[0], limits)
    return None


def _sample(truth: TrueLabels, most: int) -> tuple[Integers, Floats]:
    """Return at most `most` rows that have weight, and weights with which they stand for all the rows.

    Claims are rare and tell the most, so zeros are sampled apart from the other values.
    """
    weights = np.ones(len(truth.values)) if truth.weights is None else truth.weights / truth.weights.max()
    is_zero, random = truth.values == 0, np.random.default_rng(0)
    strata = sorted((np.flatnonzero((weights > 0) & own) for own in (is_zero, ~is_zero)), key=len)
    for place, own in enumerate(strata):
        if len(own) > (size := most - len(strata[0]) if place else max(most // 2, most - len(strata[1]))):
            strata[place] = random.choice(own, size, replace=False)
            weights[strata[place]] *= len(own) / size
    rows = np.sort(np.concatenate(strata))
    return rows, weights[rows]


def _taken(source: Source, rows: Integers) -> Source:
    return replace(
        source, rows=len(rows), column=lambda at: source.column(at).take(rows), stored=None, numbers=None
    )
