"""How much less, or more, some rows say about the target than as many independent ones of equal weight."""

import numpy as np

from splitwood.arrays import Array, Floats, Integers


def weighting_effect(y: Array, is_classes: bool, weights: Floats) -> float:
    """Beyond Kish's: the first-order correction of Rao and Scott (1981) for weights that go with the target.

    It is far below 1 when a rare class was sampled in full and the rest thinned.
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
    """From 1 where a group's rows are no more alike than any, to its size where they are all the same."""
    parts = [y == label for label in np.argsort(-np.bincount(y.astype(np.intp)))[:10]] if is_classes else [y]
    errors = [weights * (part - np.average(part, weights=weights)) for part in parts]
    together = sum((np.bincount(groups, one) ** 2).sum() for one in errors)
    return max(float(together / (sum((one**2).sum() for one in errors) or 1)), 1.0)
