"""Conformal quantiles, which cover a new error with the stated probability (Vovk and others, 2005)."""

import numpy as np

from splitwood.arrays import Floats


def conformal_quantiles(
    errors: Floats, weights: Floats | None, quantiles: Floats, clustering: float = 1
) -> Floats:
    """Return a conformal quantile for each of `quantiles`, given errors of shape (n_quantiles, n_rows).

    A new error is equally likely to fall in any interval between n others, or beyond either end. If the rows
    come in groups, it takes `clustering` of them to count as one.
    """
    weights = np.ones(errors.shape[1]) if weights is None else weights
    order = np.argsort(errors, kind="stable")
    ordered, one = weights[order], clustering * weights.mean()
    covered = (ordered.cumsum(axis=1) + (one - ordered) / 2) / (weights.sum() + one)
    return np.array([*map(np.interp, quantiles, covered, np.take_along_axis(errors, order, axis=1))])
