"""Slow and plain versions of the kernels, straight from the definitions."""

import itertools

import numpy as np


def loss(criterion, y, weights):
    """Return the impurity times weight, averaged over the columns of y."""
    return np.mean([_column_loss(criterion, column, weights) for column in y.T])


def _column_loss(criterion, y, weights):
    if criterion in ("gini", "entropy"):
        shares = np.array([weights[y == label].sum() for label in set(y)]) / weights.sum()
        return weights.sum() * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))
    if criterion == "absolute_error":
        return min(weights @ np.abs(y - centre) for centre in y)
    mean = np.average(y, weights=weights)
    if criterion == "poisson":
        return weights[y > 0] @ (y[y > 0] * np.log(y[y > 0] / mean)) if mean > 0 else np.inf
    return weights @ (y - mean) ** 2


def gain(criterion, y, weights, left):
    return loss(criterion, y, weights) - sum(
        loss(criterion, y[side], weights[side]) for side in (left, ~left)
    )


def partitions(values, categorical):
    """Yield every way in which one split can send rows left."""
    missing, distinct = np.isnan(values), np.unique(values[~np.isnan(values)])
    if categorical:
        subsets = (
            subset for size in range(len(distinct)) for subset in itertools.combinations(distinct, size + 1)
        )
        lefts = [np.isin(values, subset) for subset in subsets]
    else:
        lefts = [values <= value for value in distinct]
    return [left for known in lefts for left in (known, known | missing) if not left.all()]


def best_gain(criterion, values, categorical, y, weights, min_rows=1):
    allowed = [left for left in partitions(values, categorical) if min(left.sum(), (~left).sum()) >= min_rows]
    return max((gain(criterion, y, weights, left) for left in allowed), default=-np.inf)


def path(tree, row):
    nodes = [0]
    while tree.child_count[node := nodes[-1]]:
        value = row[tree.feature[node]]
        children = list(tree.children(node))
        heaviest = int(np.argmax(tree.weighted_n_node_samples[children]))
        if np.isnan(value):
            branch = tree.missing_branch[node] if tree.missing_branch[node] >= 0 else heaviest
        elif tree.key_count[node]:
            branch = dict(zip(*tree.keys_at(node), strict=True)).get(value, heaviest)
        else:
            branch = int(value > tree.threshold[node])
        nodes.append(children[branch])
    return nodes


def cheapest_subtree(tree, alpha, node=0):
    """Return the lowest impurity + alpha x leaves, and the fewest leaves that reach it."""
    as_leaf = tree.losses()[node] + alpha, 1
    if not tree.child_count[node]:
        return as_leaf
    costs, leaves = zip(*(cheapest_subtree(tree, alpha, child) for child in tree.children(node)), strict=True)
    return min(as_leaf, (sum(costs), sum(leaves)))
