"""CHAID's significance tests.

A table has a row for each group. For classes it holds their weights, and for numbers the group's weight, sum
and sum of squares.
"""

import math
from functools import lru_cache
from typing import Protocol

import numpy as np
from scipy import special

from splitwood.arrays import Floats

# Below this a p-value is about to underflow, and its logarithm comes from a continued fraction instead.
_TINY_P = 1e-250
_TERMS = 200


class SignificanceTest(Protocol):
    """A test of whether groups differ in their target."""

    def pairs(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """Return the statistic and the p-value for each pair of groups, broadcast together."""

    def whole(self, table: Floats) -> tuple[float, float]:
        """Return the statistic of the whole table, and the logarithm of its p-value."""

    def sort_key(self, table: Floats) -> Floats:
        """Return a number for each group, which is close for similar groups."""


class ChiSquare:
    """Pearson's chi-square test of independence, or the likelihood-ratio test."""

    def __init__(self, likelihood_ratio: bool = False) -> None:
        self._likelihood_ratio = likelihood_ratio

    def pairs(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        if first.shape[-1] == 2 and not self._likelihood_ratio:
            return _two_by_two(first.T, second.T)
        both = first + second
        sizes = first.sum(axis=-1, keepdims=True), second.sum(axis=-1, keepdims=True)
        if self._likelihood_ratio:
            shares = both / (sizes[0] + sizes[1])
            terms = 2 * (
                special.rel_entr(first, sizes[0] * shares) + special.rel_entr(second, sizes[1] * shares)
            )
        else:
            terms = (first * sizes[1] - second * sizes[0]) ** 2 / np.maximum(
                both * (sizes[0] * sizes[1]), 1e-300
            )
        statistic = np.maximum(terms.sum(axis=-1), 0)
        return statistic, special.chdtrc(np.maximum(np.count_nonzero(both, axis=-1) - 1, 1), statistic)

    def whole(self, table: Floats) -> tuple[float, float]:
        table = table[:, table.any(axis=0)]
        expected = np.maximum(np.outer(table.sum(axis=1), table.sum(axis=0) / table.sum()), 1e-300)
        terms = (
            2 * special.rel_entr(table, expected)
            if self._likelihood_ratio
            else (table - expected) ** 2 / expected
        )
        statistic = max(float(terms.sum()), 0.0)
        return statistic, log_chi_square_p(statistic, (table.shape[0] - 1) * (table.shape[1] - 1))

    def sort_key(self, table: Floats) -> Floats:
        sizes = table.sum(axis=1, keepdims=True)
        deviations = table / sizes - table.sum(axis=0) / sizes.sum()
        axis = np.linalg.eigh(deviations.T @ (sizes * deviations))[1][:, -1]
        return np.round(deviations @ (axis * np.sign(axis[np.abs(axis).round(9).argmax()])), 12)


def _two_by_two(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Return Pearson's test for two classes in closed form, since merging runs it thousands of times."""
    (a, b), (c, d) = first, second
    n, m, cross = a + b, c + d, a * d - b * c
    half = cross * cross * (n + m) / ((a + c) * (b + d) * n * (2 * m) + 1e-300)
    return 2 * half, special.erfc(np.sqrt(half))


class FTest:
    """The F test of the groups' means, as in one-way analysis of variance."""

    def pairs(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        (n, total, squares), (m, other_total, other_squares) = first.T, second.T
        between = (total / n - other_total / m) ** 2 * (n * m / (n + m))
        within = squares - total * (total / n) + other_squares - other_total * (other_total / m)
        statistic = _variance_ratio(between, within, squares + other_squares, 1, n + m - 2)
        return statistic, special.fdtrc(1, np.maximum(n + m - 2, 1e-9), statistic)

    def whole(self, table: Floats) -> tuple[float, float]:
        sizes, totals, squares = table.T
        between = sizes @ (totals / sizes - totals.sum() / sizes.sum()) ** 2
        within = (squares - totals * (totals / sizes)).sum()
        freedom = len(table) - 1, sizes.sum() - len(table)
        statistic = float(_variance_ratio(between, within, squares.sum(), *freedom))
        return statistic, log_f_p(statistic, *freedom)

    def sort_key(self, table: Floats) -> Floats:
        return table[:, 1] / table[:, 0]


def _variance_ratio(
    between: Floats, within: Floats, scale: Floats, above: float, below: Floats | float
) -> Floats:
    """Return the F statistic, with `above` and `below` degrees of freedom.

    `within` is floored at its rounding error, which keeps a perfect split's statistic finite.
    """
    floor = 1e-15 * scale + 1e-300
    return np.where(between > floor, between / above * np.maximum(below, 0) / np.maximum(within, floor), 0)


def log_chi_square_p(statistic: float, freedom: float) -> float:
    if freedom <= 0:
        return 0.0
    if (p := special.chdtrc(freedom, statistic)) > _TINY_P:
        return math.log(p)
    a, x = freedom / 2, statistic / 2
    tail = 0.0
    for term in range(_TERMS, 0, -1):  # Legendre's fraction for the incomplete gamma function
        tail = term * (term - a) / (x + 2 * term + 1 - a - tail)
    return a * math.log(x) - x - math.lgamma(a) - math.log(x + 1 - a - tail)


def log_f_p(statistic: float, above: float, below: float) -> float:
    if above <= 0 or below <= 0:
        return 0.0
    if (p := special.fdtrc(above, below, statistic)) > _TINY_P:
        return math.log(p)
    a, b, x = below / 2, above / 2, below / (below + above * statistic)
    tail = 0.0
    for m in range(_TERMS, -1, -1):  # the fraction for the incomplete beta function, two terms at a time
        tail = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / (1 + tail)
        if m > 0:
            tail = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / (1 + tail)
    return a * math.log(x) + b * math.log1p(-x) - math.log(a) - special.betaln(a, b) - math.log1p(tail)


@lru_cache(maxsize=4096)
def log_bonferroni(categories: int, groups: int, ordered: bool, floating: bool, exhaustive: bool) -> float:
    """Return the log of the number of ways to merge the categories (Kass, 1980; Biggs and others, 1991)."""
    if exhaustive:
        return math.log(categories * (categories - 1 if ordered else categories**2 - 1) / 2)
    if floating:
        return math.log(
            math.comb(categories - 2, groups - 2) + groups * math.comb(categories - 2, groups - 1)
        )
    if ordered:
        return math.log(math.comb(categories - 1, groups - 1))
    if categories > groups * (40 + math.log(groups)):
        # With so many categories, almost no assignment leaves a group empty.
        return categories * math.log(groups) - math.lgamma(groups + 1)
    # Stirling's number of the second kind, by its recurrence.
    log_ways, log_counts = np.r_[0, np.full(groups, -np.inf)], np.log(np.arange(1, groups + 1))
    for _ in range(categories):
        log_ways[1:], log_ways[0] = np.logaddexp(log_ways[:-1], log_counts + log_ways[1:]), -np.inf
    return float(log_ways[-1])
