"""What it would cost to send a node's rows the other way.

With the subtrees held as they are, each row has a loss by either branch. So the cost of another threshold, or
of moving a category, is a sum over the rows that change branch.
"""

from dataclasses import dataclass

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers, Mask
from splitwood.criteria import find_criterion
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.grafting import subtree_at
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.growth.predictions import find_leaves
from splitwood.model.tree import Tree

# On a large table any cost is significant. This share of a subtree's gain, or of its loss, doesn't matter.
_NEGLIGIBLE = 0.002


@dataclass(frozen=True)
class BranchCosts:
    """The rows of one two-way split whose value is known, and the limits on moving them."""

    values: Floats  # (n_known,), in the split's column
    is_second: Mask  # (n_known,), whether the row takes the second branch now
    extra_losses: Floats  # (n_known,), its weighted loss by the first branch, less that by the second
    noise: float  # the loss of an average independent row
    negligible: float
    leaves: Integers  # (2, n_known), the leaf that it would reach by each branch
    weights: Floats  # (n_known,)
    # Both are (n_nodes,): how much of the known rows each leaf must keep.
    fewest_rows: Floats
    least_weights: Floats

    def keeps_leaves(self, is_second: Mask) -> bool:
        """Return whether every leaf would still be large enough if the rows went this way."""
        leaves, nodes = np.where(is_second, self.leaves[1], self.leaves[0]), len(self.fewest_rows)
        return bool(
            (np.bincount(leaves, minlength=nodes) >= self.fewest_rows).all()
            and (np.bincount(leaves, self.weights, nodes) >= self.least_weights).all()
        )


def measure_branches(
    tree: Tree, node: int, data: TrainingSet, rows: Integers, params: TreeParams
) -> tuple[BranchCosts, Mask, Mask]:
    """Return the costs at a node, which of its rows have a known value, and which take the second branch.

    `params` has its limits set by `for_tree`.
    """

    def leaves_from(start: int) -> Integers:
        subtree, numbers = subtree_at(tree, start)
        return numbers[find_leaves(data, subtree, rows)]

    reached, leaves = leaves_from(node), np.array([*map(leaves_from, tree.children(node))])
    values = data.columns[tree.feature[node]][rows].astype(float)
    is_known, is_second = ~np.isnan(values), reached == leaves[1]
    has_missing = not is_known.all()
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    targets = data.targets[rows]
    first, second, unsplit = (
        weights * _losses(tree.observed, nodes, targets, data.classes > 0, params.criterion)
        for nodes in (*leaves, np.full(len(rows), node))
    )
    loss = np.where(is_second, second, first).sum()

    def needed(amounts: Floats | None, least: float) -> Floats:
        """Return what each leaf needs beyond its rows with missing values, which never move."""
        now = of_known = np.bincount(reached, amounts, tree.node_count).astype(float)
        if has_missing:
            of_known = np.bincount(reached, is_known * (1 if amounts is None else amounts), tree.node_count)
        return np.minimum(of_known, least - (now - of_known))

    known = is_known if has_missing else slice(None)  # which copies nothing
    costs = BranchCosts(
        values[known],
        is_second[known].copy(),
        (first - second)[known],
        loss / len(rows) * data.row_count / data.independent_rows,
        max(_NEGLIGIBLE * min(loss, unsplit.sum() - loss), _core.TIE_TOLERANCE * unsplit.sum()),
        leaves[:, known],
        weights[known],
        needed(None, params.min_leaf_rows),
        needed(weights, params.min_leaf_weight_share * params.tree_weight),
    )
    return costs, is_known, is_second


def _losses(values: Floats, nodes: Integers, targets: Floats, are_classes: bool, criterion: str) -> Floats:
    """Return each row's Brier score, or its squared or absolute error, if its node's value predicted it."""
    if are_classes:
        _, outputs, classes = values.shape
        places = (nodes[:, None] * outputs + np.arange(outputs)) * classes + targets.astype(np.intp)
        return (values**2).sum(axis=(1, 2))[nodes] + (1 - 2 * values).take(places).sum(axis=1)
    power = 1 if find_criterion(criterion).predicts_median else 2
    return (np.abs(values[nodes, :, 0] - targets) ** power).sum(axis=1)
