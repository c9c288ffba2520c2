"""Stacking's weights (Wolpert, 1992; Breiman, 1996)."""

import numpy as np

from splitwood.arrays import Floats

# A member with less weight than this isn't worth its size.
_LEAST_WEIGHT = 0.005


def error_products(errors: Floats, weights: Floats) -> Floats:
    """Return the (n_members, n_members) weighted inner products of the members' errors.

    `errors` is (n_members, n_rows, n_classes). The products add up over folds, and are all that `blend`
    needs.
    """
    return np.einsum("arc,brc->ab", errors * weights[:, None], errors)


def blend(products: Floats) -> Floats:
    """Return the non-negative weights, adding up to 1, that have the least squared error.

    Those limits keep probabilities valid, and stop similar members from cancelling each other's noise.
    """
    count, least = len(products), products.diagonal().min()
    if least == 0:
        is_perfect = products.diagonal() == 0
        return is_perfect / is_perfect.sum()
    sizes, axes = np.linalg.eigh(products / least)
    root = np.sqrt(np.maximum(sizes, 0))[:, None] * axes.T
    # Least squares toward zero error and a sum of 1 gives a multiple of the constrained solution.
    from scipy.optimize import nnls  # slow to import

    weights = nnls(np.vstack([root, np.ones(count)]), np.append(np.zeros(count), 1))[0]
    weights[weights < _LEAST_WEIGHT * weights.max()] = 0
    return weights / weights.sum()
