"""The working behind a split: every column's best try at a node, and its score."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr

from splitwood.arrays import Array, Floats, Integers, is_whole
from splitwood.data.training_set import TrainingSet
from splitwood.explain.conditions import branch_conditions
from splitwood.learn.growth.grower import moved_to_edges
from splitwood.learn.growth.predictions import as_rows
from splitwood.learn.growth.recipe import Candidate, Depth, Recipe
from splitwood.learn.tree.revisit import revisit
from splitwood.learn.tree.significance import ChiSquare
from splitwood.model.fitted import Model, grown_alone
from splitwood.model.splits import NOT_SEEN, Splits
from splitwood.model.tree_predictor import TreePredictor

_FOR_CLASSES = ("gini", "entropy", "gain_ratio", "chi_square")
_FOR_NUMBERS = ("variance", "std")
# The impurity that finds a column's best split under each criterion.
_SEARCHED_BY = {"gain_ratio": "entropy", "variance": "squared_error", "chi_square": "squared_error"}


@dataclass(frozen=True)
class Branch:
    condition: str
    weight: float
    counts: dict[Any, float] | None  # each class's weight
    mean: float | None


@dataclass(frozen=True)
class ColumnSplit:
    feature: str
    split: str | None  # the branches' conditions; None if the column offers no split
    score: float
    p_value: float | None = None  # CHAID's, adjusted
    log_p_value: float | None = None  # which still tells them apart where p underflows
    branches: tuple[Branch, ...] = ()
    purity: float | None = None  # under Gini: the branches' mean sum of squared shares
    gain: float | None = None  # under the gain ratio: its numerator
    note: str = ""


def split_table(
    model: Any, X: Any, y: Any, node: int = 0, criterion: str | None = None, sample_weight: Any = None
) -> list[ColumnSplit]:
    """Every column's best split of the rows of X that reach a node, in the shape that the method makes.

    Under the model's own criterion they come in the order in which it would choose them, and otherwise by
    score. A split that was made for a rare class or a heavy tail may rank lower.
    `score` is the drop in impurity (entropy in bits), the gain ratio, or the test's statistic.
    """
    fitted = grown_alone(model, "The working behind a split")
    _check(fitted, node, own_criterion(fitted) if criterion is None else criterion)
    return next(split_tables(fitted, X, y, sample_weight, [node], criterion))


def split_tables(
    model: Model, X: Any, y: Any, sample_weight: Any, nodes: list[int], criterion: str | None = None
) -> Iterator[list[ColumnSplit]]:
    """For several nodes, reading and sorting the table once."""
    learner, data = revisit(model, X, y, sample_weight)
    recipe = learner.recipe(data).for_tree(len(data.rows), data.weight_of(data.rows))
    data = data.for_many_trees() if len(nodes) > 1 else data
    for node in nodes:
        yield _rank(model, _at_node(model, data, node), recipe, criterion or own_criterion(model))


def _rank(fitted: Model, data: TrainingSet, recipe: Recipe, criterion: str) -> list[ColumnSplit]:
    own = own_criterion(fitted)
    searched, recipe = _for_search(data, recipe, fitted.method, criterion, own)
    frontier = searched.frontier(
        data.rows, recipe.criterion, recipe.search_rules(data), True, recipe.edges_only
    )
    candidates = recipe.rank_columns(frontier, data, Depth(0, *frontier.summarise()))
    if recipe.edges_only:
        on_edges = partial(moved_to_edges, data.binned(recipe.edges_only))
        candidates = [one._replace(split=one.split and on_edges(one.split)) for one in candidates]
    labels = fitted.classes_.tolist() if fitted.is_classifier else None
    records = [_record(candidate, data, labels, criterion, own) for candidate in candidates]
    return (
        records
        if criterion == own
        else sorted(records, key=lambda record: (record.split is None, -record.score))
    )


def own_criterion(model: Model) -> str:
    return "variance" if model.criterion == "squared_error" else model.criterion


def _check(model: Model, node: Any, criterion: str) -> str:
    if len(model.targets) > 1:
        raise ValueError("split_table shows one target, and this model has several.")
    if not is_whole(node) or not 0 <= node < model.tree_.node_count:
        raise ValueError(
            f"There is no node {node!r}. The tree's nodes are 0 to {model.tree_.node_count - 1}."
        )
    choices = dict.fromkeys([*(_FOR_CLASSES if model.is_classifier else _FOR_NUMBERS), own_criterion(model)])
    if criterion not in choices:
        raise ValueError(f"For this model the criterion is one of {', '.join(choices)}, not {criterion!r}.")
    return criterion


def _at_node(model: Model, data: TrainingSet, node: int) -> TrainingSet:
    """The table with each row weighted by how much of it reaches the node."""
    if node == 0:
        return data
    tree, predictor = model.tree_, TreePredictor(model.tree_, model.schema)
    is_below = np.arange(tree.node_count) == node
    for nodes in tree.depths[1:]:
        is_below[nodes] |= is_below[tree.parent[nodes]]
    weights = np.zeros(len(data.targets))
    for rows, ends, fractions in predictor.find_shares(as_rows(data, predictor.features)):
        np.add.at(weights, rows, fractions * is_below[ends])
    weights *= 1 if data.weights is None else data.weights
    if not weights.any():
        raise ValueError(f"None of the table's rows reaches node {node}.")
    return data.reweighted(weights)


def _for_search(
    data: TrainingSet, recipe: Recipe, method: str, criterion: str, own: str
) -> tuple[TrainingSet, Recipe]:
    recipe = replace(recipe, random_cuts=False)
    if criterion == own or method == "chaid":
        return data, recipe
    # The rules that rank columns belong to the model's own criterion.
    recipe = replace(
        recipe, criterion=_SEARCHED_BY.get(criterion, criterion), category_penalty=0, monotonic_cst=()
    )
    if criterion != "chi_square":
        return data, recipe
    # Pearson's statistic is the drop in squared error of class indicators, each over the root of its share.
    labels = data.targets[:, 0].astype(np.intp)
    totals = np.bincount(
        labels[data.rows], None if data.weights is None else data.weights[data.rows], data.classes
    )
    indicators = np.diag(1 / np.sqrt(np.where(totals > 0, totals, 1)))[labels]
    return replace(data, targets=indicators, classes=0), recipe


def _record(
    candidate: Candidate, data: TrainingSet, labels: list[Any] | None, criterion: str, own: str
) -> ColumnSplit:
    column, split = data.schema.columns[candidate.feature], candidate.split
    if split is None:
        return ColumnSplit(column.name, None, 0.0)
    rows, count = data.rows, int(split.child_count[0])
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    branches = _branches(
        split, data.columns[candidate.feature][rows], ignores_missing=candidate.ignores_missing
    )
    known, total = branches >= 0, weights.sum()
    branches, y, weights = branches[known], data.targets[rows, 0][known], weights[known]
    sizes = np.bincount(branches, weights, count)

    if labels is None:
        table = np.bincount(branches, weights * (y - y[0]), count) / sizes + y[0]
        spreads = np.bincount(branches, weights * (y - table[branches]) ** 2, count) / sizes
        before = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        before, after = (np.sqrt(before), np.sqrt(spreads)) if criterion == "std" else (before, spreads)
    else:
        table = np.bincount(
            branches * data.classes + y.astype(np.intp), weights, count * data.classes
        ).reshape(count, -1)
        before, after = (_impurity(counts, criterion) for counts in (table.sum(axis=0), table))
    drop = max(float(before * sizes.sum() - after @ sizes) / total, 0.0)

    extras: dict[str, Any] = {"note": candidate.note if criterion == own else ""}
    if criterion == own and candidate.statistic is not None:
        drop = candidate.statistic
    elif criterion == "chi_square":
        drop = ChiSquare().whole(table)[0] * data.weight_unit
    elif criterion == "gain_ratio":
        extras["gain"] = float(candidate.gain / total) if own == "gain_ratio" else drop
        drop = extras["gain"] / float(_impurity(np.append(sizes, max(total - sizes.sum(), 0)), "entropy"))
    elif criterion == "gini":
        extras["purity"] = float(1 - after @ sizes / sizes.sum())
    elif criterion in ("absolute_error", "poisson"):
        drop = float(candidate.gain / total)
    if candidate.log_p is not None:
        extras |= {"p_value": math.exp(min(candidate.log_p, 0)), "log_p_value": min(candidate.log_p, 0)}

    conditions = branch_conditions(
        split, 0, column, max_levels=6, names_missing=not candidate.ignores_missing
    )
    described = tuple(
        Branch(condition, float(size * data.weight_unit), *_summary(row, labels, data.weight_unit))
        for condition, size, row in zip(conditions, sizes, table, strict=True)
    )
    return ColumnSplit(column.name, " | ".join(conditions), drop, branches=described, **extras)


def _summary(
    row: Array, labels: list[Any] | None, unit: float
) -> tuple[dict[Any, float] | None, float | None]:
    return (
        (None, float(row))
        if labels is None
        else (dict(zip(labels, (row * unit).tolist(), strict=False)), None)
    )


def _impurity(counts: Array, criterion: str) -> Floats:
    shares = counts / counts.sum(axis=-1, keepdims=True)
    return 1 - (shares**2).sum(axis=-1) if criterion == "gini" else entr(shares).sum(axis=-1) / math.log(2)


def _branches(split: Splits, values: Array, ignores_missing: bool) -> Integers:
    """Each of the rows that the split was made on: its branch, or a negative number for a gap left out."""
    values, missing_branch = values.astype(float), split.missing_branch[0]
    if split.key_count[0]:
        branches = split.key_branches.take(split.keys.searchsorted(values), mode="clip")
    else:
        branches = (values > split.threshold[0]).astype(np.int32)
    return np.where(np.isnan(values), NOT_SEEN if ignores_missing else missing_branch, branches)
