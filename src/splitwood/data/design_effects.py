"""Design effects: how weights and groups change the effective number of rows."""

import numpy as np

from splitwood.arrays import Array, Floats, Integers


def weighting_effect(y: Array, is_classes: bool, weights: Floats) -> float:
    """Return the design effect, beyond Kish's, of weights that are correlated with the target.

    This is the first-order correction of Rao and Scott (1981). It is far below 1 when a rare class was
    sampled in full and the rest thinned.
    """
    weights = weights / weights.max()
    squares = weights**2
    if not is_classes:
        errors = (y - np.average(y, weights=weights)) ** 2
        return float(np.average(errors, weights=squares) / (np.average(errors, weights=weights) or 1)) or 1
    shares, by_squares = (np.bincount(y, one) / one.sum() for one in (weights, squares))
    shares, by_squares = shares[shares > 0], by_squares[shares > 0]
    variances = by_squares * (1 - shares) ** 2 + (1 - by_squares) * shares**2
    return float((variances / shares).sum() / max(len(shares) - 1, 1)) or 1


def clustering_effect(y: Floats, is_classes: bool, weights: Floats, groups: Integers) -> float:
    """Return the design effect of groups: 1 if their rows are independent, up to their size if identical."""
    indicators = (
        [y == label for label in np.argsort(-np.bincount(y.astype(np.intp)))[:10]] if is_classes else [y]
    )
    errors = [weights * (values - np.average(values, weights=weights)) for values in indicators]
    together = sum((np.bincount(groups, one) ** 2).sum() for one in errors)
    return max(float(together / (sum((one**2).sum() for one in errors) or 1)), 1.0)
