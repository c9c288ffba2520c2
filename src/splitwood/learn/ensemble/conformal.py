"""The quantile of some errors that covers a new one as often as it says (Vovk and others, 2005)."""

import numpy as np

from splitwood.arrays import Floats


def covering_quantiles(errors: Floats, weights: Floats | None, quantiles: Floats) -> Floats:
    """One for each level, from levels x rows.

    A new error is as likely to fall in any of the gaps between n others, or beyond either end.
    """
    weights = np.ones(errors.shape[1]) if weights is None else weights
    order = np.argsort(errors, kind="stable")
    ordered, one = weights[order], weights.mean()
    covered = (ordered.cumsum(axis=1) + (one - ordered) / 2) / (weights.sum() + one)
    return np.array([*map(np.interp, quantiles, covered, np.take_along_axis(errors, order, axis=1))])
