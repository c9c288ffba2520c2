"""Draws each tree's sample, and grows the trees in parallel, for bagging and the forests."""

from dataclasses import dataclass, replace

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.training_set import TrainingSet
from splitwood.learn.ensemble.sampling import Population, draw_by_weight
from splitwood.learn.growth.binned import grow_together
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.tree.base import TreeMaker
from splitwood.model.quantiles import share_for
from splitwood.model.tree import Tree
from splitwood.threads import map_in_threads

_ROWS_PER_BATCH, _BATCHES_PER_THREAD = 20_000, 6


@dataclass(frozen=True)
class Bag:
    """One tree's sample. It is drawn again when needed, which costs less than keeping it."""

    seed: int
    number: int  # the tree's index in the ensemble
    rows: int
    with_replacement: bool
    columns: int
    columns_with_replacement: bool = False

    def generator(self, purpose: int) -> np.random.Generator:
        """Return the random stream for one purpose, which is independent of the others."""
        return np.random.Generator(self._bits(purpose))

    def _bits(self, purpose: int) -> np.random.PCG64:
        return np.random.PCG64(np.array([self.seed, self.number, purpose], np.uint32))

    @property
    def tree_seed(self) -> int:
        """The seed of the tree's own draws, in 31 bits."""
        return (self._bits(2).random_raw() & 0xFFFFFFFF) >> 1

    def draw(self, population: Population) -> Integers:
        """Return the sample as positions among the population's rows. A row drawn twice appears twice."""
        generator, count, chances = self.generator(0), population.rows, population.chances
        if population.cv_groups is not None:
            places = np.repeat(np.arange(count), self._cv_group_draws(population)[population.cv_groups])
        elif not self.with_replacement:
            places = generator.choice(count, min(self.rows, count), replace=False, shuffle=False)
        elif chances is None:
            return generator.integers(count, size=self.rows)
        else:
            reach = population.cumulative_chances
            return draw_by_weight(reach, max(1, round(self.rows * reach[-1] / count)), generator)
        if chances is None:
            return places
        kept = places[self.generator(4).random(count)[places] < chances[places]]
        return kept if len(kept) else places

    def _cv_group_draws(self, population: Population) -> Integers:
        """Return how often each group, or set of duplicate rows, is drawn."""
        count = population.cv_group_count
        size = max(1, round(count * self.rows / population.rows))
        generator = self.generator(0)
        if self.with_replacement:
            return np.bincount(generator.integers(count, size=size), minlength=count)
        drawn = generator.choice(count, size, replace=False, shuffle=False)
        return np.bincount(drawn, minlength=count)

    def weights(self, data: TrainingSet, population: Population) -> Floats | None:
        """Return each row's weight in the sample: how often it was drawn, times the weight of one draw."""
        if not self.with_replacement and self.rows >= population.rows and population.chances is None:
            return data.weights
        if population.cv_groups is not None and population.chances is None:
            times = self._cv_group_draws(population).astype(float).take(population.cv_groups)
        else:
            times = np.bincount(self.draw(population), minlength=population.rows).astype(float)
        if population.weights is not None:
            times *= population.weights
        if population.rows == len(data.targets):
            return times
        weights = np.zeros(len(data.targets))
        weights[data.rows] = times
        return weights

    def misses(self, population: Population) -> Mask:
        """Return for each row of the population whether the tree sees neither it nor any of its group."""
        if population.cv_groups is not None:
            return self._cv_group_draws(population)[population.cv_groups] == 0
        return np.bincount(self.draw(population), minlength=population.rows) == 0

    def left_out(self, data: TrainingSet, population: Population) -> Mask:
        """Return for each row of the table, including those of zero weight, whether it is out of bag."""
        is_out = np.ones(len(data.targets), dtype=bool)
        is_out[data.rows] = self.misses(population)
        if data.groups is not None:  # a row of zero weight isn't out of bag if the tree saw its group
            is_out = (np.bincount(data.groups, ~is_out) == 0)[data.groups]
        return is_out

    def features(self, width: int) -> Integers:
        """Return the columns that the tree may test, in order. One that was drawn twice appears twice."""
        return np.sort(self.generator(1).choice(width, self.columns, replace=self.columns_with_replacement))

    def grow(self, sample: TrainingSet, make_tree: TreeMaker) -> Tree:
        """Grow this bag's tree, given its rows and their weights."""
        if self.columns < (width := len(sample.columns)) or self.columns_with_replacement:
            sample = replace(sample, features=np.unique(self.features(width)))
        tree = make_tree(sample, self.tree_seed)
        return tree if sample.classes else _with_leaf_targets(tree, sample, share_for(self.number))


def grow_bagged(
    data: TrainingSet, population: Population, bags: list[Bag], make_tree: TreeMaker
) -> list[Tree]:
    """Grow a tree for each bag. Each thread takes whole trees."""
    spare_threads = max(1, data.threads // max(len(bags), 1))

    def grow_one(bag: Bag) -> Tree:
        return bag.grow(
            replace(data.reweighted(bag.weights(data, population)), threads=spare_threads), make_tree
        )

    return map_in_threads(grow_one, bags, data.threads)


def grow_in_batches(
    data: TrainingSet, population: Population, bags: list[Bag], params: TreeParams
) -> list[Tree]:
    """Do as `grow_bagged` does, for unpruned histogram trees on all the columns, a few at a time."""
    size = max(
        1, min(_ROWS_PER_BATCH // len(data.targets), len(bags) // (_BATCHES_PER_THREAD * data.threads))
    )
    shared = replace(data, threads=max(1, data.threads // max(len(bags), 1)))

    def grow_batch(batch: list[Bag]) -> list[Tree]:
        samples = [bag.weights(data, population) for bag in batch]
        trees = grow_together(shared, params, samples, [bag.tree_seed for bag in batch])
        if not data.classes:
            trees = [
                _with_leaf_targets(tree, shared.reweighted(weights), share_for(bag.number))
                for tree, weights, bag in zip(trees, samples, batch, strict=True)
            ]
        return [tree.in_units_of(data.weight_unit) for tree in trees]

    batches = [bags[first : first + size] for first in range(0, len(bags), size)]
    return [tree for trees in map_in_threads(grow_batch, batches, data.threads) for tree in trees]


def _with_leaf_targets(tree: Tree, data: TrainingSet, share: float) -> Tree:
    """Keep each leaf's own quantile at `share`, as splitwood.model.quantiles describes."""
    if tree.value is tree.observed and not tree.impurity[tree.is_leaf].any():
        return tree
    leaves = find_leaves(data, tree, data.rows)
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
