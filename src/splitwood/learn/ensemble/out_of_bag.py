"""What the rows that a tree never saw say about the ensemble, and about each column (Breiman, 2001)."""

from collections.abc import Sequence

import numpy as np

from splitwood.arrays import Floats, Integers, Mask
from splitwood.data.training_set import TrainingSet
from splitwood.learn.ensemble.bagging import Bag
from splitwood.learn.ensemble.sampling import Population
from splitwood.model.ensemble_predictor import EnsemblePredictor
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import TreePredictor
from splitwood.threads import map_in_threads

# More rows for one tree would add time, and next to no precision over all the trees.
_MOST_ROWS_PERMUTED = 10_000


def predict_out_of_bag(
    predictor: EnsemblePredictor, bags: Sequence[Bag], data: TrainingSet, population: Population
) -> Floats:
    """Rows x outputs x classes, from the trees that didn't see each row; NaN if all did."""
    packed = np.stack([np.packbits(bag.left_out(data, population)) for bag in bags])

    def judges(rows: slice) -> Mask:
        bits = np.unpackbits(packed[:, rows.start // 8 : rows.stop // 8 + 1], axis=1)
        return bits[:, rows.start % 8 :][:, : rows.stop - rows.start].view(bool)

    return predictor.find_values_by(data.encoded(predictor.features), judges)


def permutation_importances(
    trees: Sequence[Tree], bags: Sequence[Bag], data: TrainingSet, population: Population
) -> Floats:
    """How much a tree's squared error on its out-of-bag rows rises when one column is shuffled among them.

    It is averaged over the trees, and given as a share of the error of always guessing the mean. For
    classes the error is Brier's score.
    """
    weights = np.ones(len(data.targets)) if data.weights is None else data.weights

    def rises(place: int) -> Floats | None:
        tree, bag = trees[place], bags[place]
        rows = data.rows[bag.left_out(data, population)[data.rows]]
        if not len(rows):
            return None
        generator = bag.generator(3)
        if len(rows) > _MOST_ROWS_PERMUTED:
            rows = np.sort(generator.choice(rows, _MOST_ROWS_PERMUTED, replace=False))
        predictor = TreePredictor(tree, data.schema)
        table = data.encoded(predictor.features)._replace(threads=1)
        before = _errors(tree.value, predictor.find_leaves(table, rows), data, rows)
        places, features, leaves = predictor.find_detours(table, rows, generator.permutation(rows))
        changes = (_errors(tree.value, leaves, data, rows[places]) - before[places]) * weights[rows[places]]
        return np.bincount(features, changes, len(data.columns)) / weights[rows].sum()

    found = [rise for rise in map_in_threads(rises, range(len(trees)), data.threads) if rise is not None]
    guessing = data.root_impurity("gini" if data.classes else "squared_error") * data.targets.shape[1]
    return np.mean(found, axis=0) / guessing if found and guessing else np.zeros(len(data.columns))


def _errors(values: Floats, nodes: Integers, data: TrainingSet, rows: Integers) -> Floats:
    truth = data.targets[rows]
    if not data.classes:
        return ((values[nodes, :, 0] - truth) ** 2).sum(axis=1)
    right = values[nodes[:, None], np.arange(truth.shape[1]), truth.astype(np.intp)]
    return np.einsum("noc,noc->n", values, values)[nodes] + (1 - 2 * right).sum(axis=1)
