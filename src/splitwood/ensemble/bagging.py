"""Trees grown side by side, each on its own sample: bagging (Breiman, 1996) and the forests."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.growth.training import TrainingSet
from splitwood.model.quantiles import share_for
from splitwood.model.tree import Tree
from splitwood.threads import map_in_threads

# Grows one tree on a sample, from a seed.
TreeMaker = Callable[[TrainingSet, int], Tree]


@dataclass(frozen=True)
class Bag:
    """One tree's sample. It is drawn again when needed, which costs less than keeping it."""

    seed: int
    number: int  # the tree's
    rows: int
    with_replacement: bool
    columns: int

    def generator(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.number, purpose])

    def draw(self, count: int, given: Floats | None) -> tuple[Integers, Floats | None]:
        """Places among so many rows with these weights, and by place what one draw weighs."""
        generator = self.generator(0)
        if not self.with_replacement:
            return generator.choice(count, min(self.rows, count), replace=False, shuffle=False), given
        if given is None or given.min() == given.max():
            return generator.integers(count, size=self.rows), given
        # A fully grown tree all but ignores weights, so light rows are drawn less often instead. Heavy
        # ones aren't drawn more often, or they would never be out of bag; they weigh more when drawn.
        usual = _usual_weight(given)
        reach = np.cumsum(np.minimum(given, usual))
        size = max(1, round(self.rows * reach[-1] / (usual * count)))
        return draw_by_weight(reach, size, generator), np.maximum(given, usual)

    def weights(self, data: TrainingSet) -> Floats | None:
        """By row: 0 out of the bag, and else how often it was drawn, times its weight."""
        if data.groups is not None:
            return self._weights_by_group(data, data.groups)
        rows, count = data.rows, len(data.rows)
        if not self.with_replacement and self.rows >= count:
            return data.weights
        drawn, factors = self.draw(count, None if data.weights is None else data.weights[rows])
        times = np.bincount(drawn, minlength=count).astype(float)
        if factors is not None:
            times *= factors
        if count == len(data.targets):
            return times
        weights = np.zeros(len(data.targets))
        weights[rows] = times
        return weights

    def left_out(self, data: TrainingSet) -> Mask:
        if data.groups is not None:
            return self._group_draws(data, data.groups) == 0
        weights = self.weights(data)
        return np.zeros(len(data.targets), dtype=bool) if weights is None else weights == 0

    def _group_draws(self, data: TrainingSet, groups: Integers) -> Integers:
        """By row, how often its group was drawn."""
        sizes = np.bincount(groups[data.rows], minlength=groups.max() + 1)
        (present,) = sizes.nonzero()
        count = max(1, round(len(present) * self.rows / len(data.rows)))
        drawn = self.generator(0).choice(present, count, self.with_replacement, shuffle=False)
        return np.bincount(drawn, minlength=len(sizes))[groups]

    def _weights_by_group(self, data: TrainingSet, groups: Integers) -> Floats:
        times = self._group_draws(data, groups).astype(float)
        if data.weights is None:
            return times
        usual = _usual_weight(data.weights[data.rows])
        is_kept = self.generator(4).random(len(times)) * usual < data.weights
        thinned = times * is_kept * np.maximum(data.weights, usual)
        return thinned if self.with_replacement and thinned.any() else times * data.weights

    def grow(self, sample: TrainingSet, make_tree: TreeMaker) -> Tree:
        """Its tree, given its rows and their weights."""
        if self.columns < (width := len(sample.columns)):
            sample = replace(
                sample, features=np.sort(self.generator(1).choice(width, self.columns, replace=False))
            )
        tree = make_tree(sample, int(self.generator(2).integers(2**31)))
        return tree if sample.classes else _with_leaf_targets(tree, sample, share_for(self.number))


def _usual_weight(weights: Floats) -> float:
    """The mean, unless a few huge weights have raised it."""
    return float(min(weights.mean(), 2 * np.median(weights)))


def draw_by_weight(cumulative_weights: Floats, size: int, generator: np.random.Generator) -> np.ndarray:
    """Places, with replacement. Sorting the draws first makes the search a single pass."""
    return cumulative_weights[:-1].searchsorted(
        np.sort(generator.random(size)) * cumulative_weights[-1], side="right"
    )


def grow_bagged(data: TrainingSet, bags: list[Bag], make_tree: TreeMaker) -> list[Tree]:
    """Each thread takes whole trees."""
    spare_threads = max(1, data.threads // max(len(bags), 1))

    def grow_one(bag: Bag) -> Tree:
        return bag.grow(replace(data.reweighted(bag.weights(data)), threads=spare_threads), make_tree)

    return map_in_threads(grow_one, bags, data.threads)


def _with_leaf_targets(tree: Tree, data: TrainingSet, share: float) -> Tree:
    """Keep each leaf's own quantile at `share`, as splitwood.model.quantiles describes."""
    if tree.value is tree.observed and not tree.impurity[tree.is_leaf].any():
        return tree
    leaves = data.find_leaves(tree, data.rows)
    weights = np.ones(len(leaves)) if data.weights is None else data.weights[data.rows]
    mixed = np.flatnonzero((tree.impurity[leaves] > 0) | (tree.value is not tree.observed))
    leaves, targets = leaves[mixed], data.targets[data.rows[mixed]]
    weights = weights[mixed] / np.bincount(leaves, weights[mixed])[leaves]
    kept = np.full(tree.value.shape[:2], np.nan)
    sizes = np.bincount(leaves)
    (used,) = sizes.nonzero()
    last = np.cumsum(sizes[used]) - 1
    for output, values in enumerate(targets.T):
        order = np.argsort(values)
        order = order[np.argsort(leaves[order].astype(np.min_scalar_type(tree.node_count)), kind="stable")]
        places = np.cumsum(weights[order]).searchsorted(np.arange(len(used)) + share)
        kept[used, output] = values[order[np.clip(places, last + 1 - sizes[used], last)]]
    return replace(tree, leaf_target=kept)
