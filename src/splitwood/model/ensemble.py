"""Several trees, and how their predictions are combined."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.model.decision import first_best
from splitwood.model.tree import Tree
from splitwood.model.tree_arrays import end_to_end, gather, separate
from splitwood.model.tree_batches import LazyTrees

Combine = Literal["mean", "median", "vote", "sum"]
# "sort" puts the scores of several quantiles in order, so that they never cross.
Link = Literal["identity", "softmax", "logistic", "exp", "sort"]

# Cumulative weights this close to a quantile's share count as equal to it.
ROUNDING = 1e-12
LARGEST_EXPONENT = 700.0


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The trees' values are combined into scores, and the link turns those into what the model predicts."""

    trees: Sequence[Tree]
    combine: Combine
    weights: Floats  # (n_trees,)
    # Without a link, a mean or vote is divided by the total weight.
    link: Link = "identity"
    start: Floats | None = None  # a sum's scores before any tree
    round_ends: Integers | None = None  # how many trees there are after each round, if not one more each time
    quantile_shifts: Floats | None = (
        None  # (n_outputs, len(QUANTILE_GRID)), as splitwood.model.quantiles describes
    )
    # (n_trees,): the one score that each tree adds to, in an imported booster that has a tree for each class
    # or target. Its trees then hold one value a node.
    tree_scores: Integers | None = None
    # Computes the shifts on demand. Few users ask for quantiles, so a fit defers that work.
    find_shifts: Callable[[], Floats | None] | None = None

    def calibrated(self) -> "Ensemble":
        """Return the ensemble with `quantile_shifts`, and without the rows that `find_shifts` holds."""
        if self.find_shifts is None:
            return self
        return replace(self, quantile_shifts=self.find_shifts(), find_shifts=None)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the trees as a few long arrays, since joblib may keep a file open for each."""
        trees = gather(self.trees), self.tree_shape, self.trees[0].stops
        return self.calibrated().__dict__ | {"trees": trees}

    def __setstate__(self, state: dict[str, Any]) -> None:
        arrays, shape, stops = state["trees"]
        self.__dict__.update(state, trees=separate(end_to_end(arrays, shape, stops), arrays["node_count"]))

    @property
    def stages(self) -> Integers:
        """The number of trees after each round."""
        return np.arange(1, len(self.trees) + 1) if self.round_ends is None else self.round_ends

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's scores: (n_outputs, n_classes)."""
        if self.tree_scores is None or self.start is None:
            return self.tree_shape
        return (1, len(self.start)) if self.link in ("softmax", "sort") else (len(self.start), 1)

    @property
    def tree_shape(self) -> tuple[int, ...]:
        """The shape of one node's values."""
        return self.trees.shape if isinstance(self.trees, LazyTrees) else self.trees[0].value.shape[1:]

    def addends(self, values: Floats, place: int) -> Floats:
        """Return what one tree adds to the scores for each of its `values`. Medians don't use this."""
        if self.tree_scores is None:
            return self.weighted(values, place)
        added = np.zeros((len(values), *self.shape))
        added.reshape(len(values), -1)[:, self.tree_scores[place]] = self.weighted(values, place).ravel()
        return added

    def weighted(self, values: Floats, place: int) -> Floats:
        """Return one tree's values, or its votes, times its weight."""
        if self.combine == "vote":
            values = (first_best(values)[..., None] == np.arange(values.shape[-1])).astype(float)
        return values if self.weights[place] == 1 else values * self.weights[place]

    def predictions(self, sums: Floats, weight: Floats | float) -> Floats:
        """Apply the link to sums of addends, given the total weight of their trees."""
        return (
            sums / weight
            if self.link == "identity" and self.combine != "sum"
            else apply_link(self.link, sums)
        )

    def median(self, values: Floats, weights: Floats) -> Floats:
        """Return the weighted median over trees.

        `values` is (n_trees, n_rows, n_outputs, n_classes), and `weights` is (n_trees, n_rows) or (n_trees,
        1).
        """
        medians = next(weighted_quantiles(values, weights[:, :, None, None], [0.5]))
        return medians if self.shape[1] == 1 else _as_shares(medians, values, weights)

    def importances(self, columns: int) -> Floats:
        """Return each column's share of a sum's total gain, or else the mean of the trees' shares."""
        totals = np.zeros(columns)
        for tree, weight in zip(self.trees, self.weights, strict=True):
            gain = tree.impurity[0] * tree.weighted_n_node_samples[0] if self.combine == "sum" else 1
            totals += weight * gain * tree.importances(columns)
        return totals / (totals.sum() or 1)


def apply_link(link: Link, scores: Floats) -> Floats:
    """Turn raw scores of shape (n_rows, n_outputs, n_scores) into predicted numbers or probabilities."""
    if link == "identity":
        return scores
    if link == "sort":
        return np.sort(scores)
    if link == "exp":
        return np.exp(np.minimum(scores, LARGEST_EXPONENT))
    return _core.logistic(scores) if link == "logistic" else _core.softmax(scores)


def _as_shares(medians: Floats, values: Floats, weights: Floats) -> Floats:
    """Scale the classes' medians to add up to 1. Where all are 0, use the means instead."""
    means = (values * weights[:, :, None, None]).sum(axis=0)
    shares = np.where(medians.any(axis=-1, keepdims=True), medians, means)
    return shares / shares.sum(axis=-1, keepdims=True)


def weighted_quantiles(values: Floats, weights: Floats, shares: list[float]) -> Iterator[Floats]:
    """Yield each quantile along the first axis, halfway between two values if it falls between them."""
    values = np.ascontiguousarray(np.moveaxis(values, 0, -1))
    weights = np.moveaxis(weights, 0, -1)
    if weights.min() == weights.max():
        ascending, reached = np.sort(values), np.cumsum(weights, axis=-1)
    else:
        order = np.argsort(values)
        ascending, reached = (
            np.take_along_axis(values, order, -1),
            np.take_along_axis(weights, order, -1).cumsum(axis=-1),
        )
    total = reached[..., -1:]
    for share in shares:
        low = ((reached < total * (share - ROUNDING)) | (reached == 0)).sum(axis=-1, keepdims=True)
        high = ((reached <= total * (share + ROUNDING)) & (reached < total)).sum(axis=-1, keepdims=True)
        first, second = (
            np.take_along_axis(ascending, np.minimum(place, values.shape[-1] - 1), -1)[..., 0]
            for place in (low, high)
        )
        yield first / 2 + second / 2
