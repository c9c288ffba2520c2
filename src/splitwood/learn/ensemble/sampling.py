"""What a bagged tree's rows are drawn from.

A fully grown tree all but ignores weights, since its leaves are pure. So light rows, and the rows of light
classes, are drawn less often instead. Heavy rows aren't drawn more often, or they would never be out of bag.
A row that is drawn weighs its own weight over its chance, which keeps the sample's totals unbiased.
"""

from dataclasses import dataclass

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.caching import cached_property
from splitwood.data.training_set import TrainingSet

# However light a class is, a sample keeps this many of its rows, and this share of the second largest class.
_FEWEST_ROWS_KEPT, _LEAST_SHARE_KEPT = 50, 0.25
# Leaves of this many rows hold a mix of classes, so the weights take effect without thinning.
_MIXED_LEAF_ROWS = 20


@dataclass(frozen=True, eq=False)
class Population:
    """The rows of positive weight, on all workers, from which the samples are drawn."""

    rows: int
    weights: Floats | None = None  # (n_rows,), the weight of one draw of each row
    chances: Floats | None = None  # (n_rows,), the chance of being kept; None if all are 1
    cv_groups: Integers | None = None  # (n_rows,), numbered from 0; the rows of one are drawn together

    @cached_property
    def cv_group_count(self) -> int:
        assert self.cv_groups is not None
        return int(self.cv_groups.max()) + 1

    @cached_property
    def cumulative_chances(self) -> Floats:
        assert self.chances is not None
        return np.cumsum(self.chances)


def population_of(data: TrainingSet, with_replacement: bool, leaf_rows: float) -> Population:
    """Return the population to draw from, for trees whose leaves hold about `leaf_rows` rows."""

    def of_all_workers(by_row: Array) -> Array:
        return data.comm.concatenate(data.with_positive_weight(by_row))

    cv_groups = (
        None if data.cv_groups is None else np.unique(of_all_workers(data.cv_groups), return_inverse=True)[1]
    )
    weights = None if data.weights is None else of_all_workers(data.weights)
    if weights is None or weights.min() == weights.max():
        return Population(data.row_count, weights, None, cv_groups)
    labels = np.zeros(len(weights), dtype=np.intp)
    if data.classes and data.targets.shape[1] == 1:
        labels = np.unique(of_all_workers(data.targets[:, 0]), return_inverse=True)[1]
    sizes = np.bincount(labels)
    by_class = np.split(weights[np.argsort(labels, kind="stable")], sizes.cumsum()[:-1])
    # A class's usual weight is its mean, unless a few huge weights have raised that.
    usual = np.array([min(own.mean(), 2 * np.median(own)) for own in by_class])
    fewest = max(_FEWEST_ROWS_KEPT, _LEAST_SHARE_KEPT * np.sort(sizes)[-2:][0])
    # The larger the leaves, the fewer rows need be dropped.
    wanted = usual / usual.max()
    wanted = np.clip(wanted * leaf_rows**2, wanted, np.maximum(wanted, 0.5))
    wanted = wanted if leaf_rows < _MIXED_LEAF_ROWS else np.ones(len(usual))
    chances = np.clip(fewest / sizes, wanted, 1)[labels]
    if with_replacement:
        chances = chances * np.clip(weights / usual[labels], 1e-100, 1)
    return Population(len(weights), weights / chances, chances if chances.min() < 1 else None, cv_groups)


def draw_by_weight(cumulative_weights: Floats, size: int, generator: np.random.Generator) -> Integers:
    """Draw positions by weight, with replacement. Sorting the draws makes the search a single pass."""
    return cumulative_weights[:-1].searchsorted(
        np.sort(generator.random(size)) * cumulative_weights[-1], side="right"
    )
