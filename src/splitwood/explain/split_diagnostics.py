"""Split diagnostics: every column's best split at a node, and its score."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from splitwood import progress
from splitwood.arrays import Array, Floats, Integers, is_whole, rows_of
from splitwood.data.training_set import TrainingSet
from splitwood.explain.conditions import branch_conditions
from splitwood.explain.naming import with_names
from splitwood.learn.growth.grower import moved_to_edges
from splitwood.learn.growth.params import Candidate, Depth, TreeParams
from splitwood.learn.growth.predictions import as_rows
from splitwood.learn.tree.base import TreeLearner
from splitwood.learn.tree.chaid_splits import ChaidParams
from splitwood.learn.tree.restore import rates_for, restore_learner
from splitwood.learn.tree.significance import ChiSquare
from splitwood.methods import METHODS
from splitwood.model.fitted import Model
from splitwood.model.selecting import single_tree_of
from splitwood.model.tree_predictor import TreePredictor
from splitwood.records import Records
from splitwood.threads import map_in_threads

_FEWEST_ROWS_FOR_THREADS = 20_000
_FOR_CLASSES = ("gini", "entropy", "gain_ratio", "chi_square")
_FOR_NUMBERS = ("variance", "std")
# The impurity that finds a column's best split under each criterion.
_SEARCHED_BY = {"gain_ratio": "entropy", "variance": "squared_error", "chi_square": "squared_error"}


@dataclass(frozen=True)
class Branch:
    """One branch of a candidate split.

    Attributes
    ----------
    condition : str
        What its rows meet.
    weight : float
        The total weight of its rows, or their exposure.
    counts : dict or None
        For classes, the weight of each.
    mean : float or None
        For a number, its weighted mean, or its rate for a unit of exposure.
    """

    condition: str
    weight: float
    counts: dict[Any, float] | None
    mean: float | None


@dataclass(frozen=True)
class ColumnSplit:
    """One column's best split at a node.

    Attributes
    ----------
    feature : str
        The column's name.
    split : str or None
        The branches' conditions, or None if the column has no split.
    score : float
        The drop in impurity (entropy in bits), the gain ratio, or the test's statistic.
    p_value : float or None
        CHAID's adjusted p-value.
    log_p_value : float or None
        Its logarithm, which still ranks the columns where `p_value` underflows.
    branches : tuple of Branch
        The rows of each branch.
    purity : float or None
        Under Gini, the branches' mean sum of squared class shares.
    gain : float or None
        Under the gain ratio, its numerator.
    note : str
        Why the method would pass over this split, if it would.
    """

    feature: str
    split: str | None
    score: float
    p_value: float | None = None
    log_p_value: float | None = None
    branches: tuple[Branch, ...] = ()
    purity: float | None = None
    gain: float | None = None
    note: str = ""

    def as_row(self) -> dict[str, Any]:
        """Return the fields that apply as a row of a table, with just the weights of the branches."""
        row = {"feature": self.feature, "split": self.split, "score": self.score}
        weights = tuple(branch.weight for branch in self.branches)
        extras = {name: getattr(self, name) for name in ("p_value", "log_p_value", "purity", "gain")}
        extras |= {"weights": weights, "note": self.note or None}
        return row | {name: value for name, value in extras.items() if value is not None}


def split_table(
    model: Any,
    X: Any,
    y: Any,
    node: int = 0,
    criterion: str | None = None,
    sample_weight: Any = None,
    *,
    exposure: Any = None,
) -> Records[ColumnSplit]:
    """Return every column's best split of the rows that reach a node, in the shape that the method makes.

    Under the model's own criterion they come in the order in which it would choose them, and otherwise by
    score. A split that was made for a rare class or a heavy tail may rank lower.

    Parameters
    ----------
    model : fitted estimator or Model
        A single tree with one target.
    X : table of shape (n_rows, n_features)
        The rows to split, usually those of training.
    y : array-like of shape (n_rows,)
        Their targets.
    node : int, default=0
        The node's number, as `export_text(node_numbers=True)` shows it.
    criterion : str, default=None
        "gini", "entropy", "gain_ratio" or "chi_square" for classes, and "variance" or "std" for numbers.
        None is the model's own.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights.
    exposure : array-like, float or str, default=None
        For a tree that was fitted with one: each row's exposure, or the name of its column in `X`. None takes
        the column that the model names. `y` holds the totals.

    Returns
    -------
    Records of ColumnSplit
        A list, which also has `to_pandas()` and shows as a table in a notebook.

    Examples
    --------
    >>> import splitwood as sw
    >>> X, y = {"age": [20, 30, 50, 60], "plan": ["a", "b", "a", "a"]}, ["no", "no", "yes", "yes"]
    >>> tree = sw.DecisionTreeClassifier(criterion="gini", prune=None).fit(X, y)
    >>> [(one.feature, round(one.score, 3)) for one in sw.split_table(tree, X, y)]
    [('age', 0.5), ('plan', 0.167)]
    """
    fitted = single_tree_of(model, "A table of candidate splits")
    if not has_split_tables(fitted):
        raise ValueError(
            f"The method {fitted.method} doesn't rank the columns' splits, so it has no such table."
        )
    _check(fitted, node, own_criterion(fitted) if criterion is None else criterion)
    y, sample_weight = rates_for(fitted, X, y, sample_weight, exposure)
    return Records(next(split_tables(fitted, X, y, sample_weight, [node], criterion=criterion)))


def has_split_tables(model: Model) -> bool:
    """Return whether the model's method grows one tree from TreeParams, which can rank the columns."""
    return model.family == "tree" and issubclass(METHODS[model.method].learner_class, TreeLearner)


def split_tables(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any,
    nodes: list[int],
    names: Sequence[str] = (),
    most: int | None = None,
    criterion: str | None = None,
) -> Iterator[list[ColumnSplit]]:
    """Yield the `split_table` of each of several nodes, reading and sorting the table once.

    The columns take the `names`, if there are any. Only the `most` that the model ranks first are listed.
    """
    learner, data = restore_learner(model, X, y, sample_weight)
    params = learner.tree_params(data).for_tree(len(data.rows), data.weight_of(data.rows))
    data = data.for_many_trees() if len(nodes) > 1 else data
    schema = with_names(model, names).schema if names else data.schema
    names, criterion = [column.name for column in schema.columns], criterion or own_criterion(model)
    for node in nodes:
        reached = _at_node(model, data, node)
        candidates = rank_splits(*_for_search(reached, params, criterion, own_criterion(model)), most)
        yield describe_splits(model, reached, candidates, criterion, names)


def rank_splits(data: TrainingSet, params: TreeParams, most: int | None = None) -> list[Candidate]:
    """Return each column's best split of the rows that have weight, or the `most` that rank first."""
    params = replace(params, random_cuts=False)
    frontier = data.frontier(data.rows, params.criterion, params.search_params(data), True, params.edges_only)
    candidates = params.rank_columns(frontier, data, Depth(0, *frontier.summarise()))[:most]
    if not params.edges_only:
        return candidates
    on_edges = partial(moved_to_edges, data.binned(params.edges_only))
    return [one._replace(split=one.split and on_edges(one.split)) for one in candidates]


def describe_splits(
    fitted: Model,
    data: TrainingSet,
    candidates: Sequence[Candidate],
    criterion: str,
    names: Sequence[str],
) -> list[ColumnSplit]:
    """Return the records of a `split_table`, for candidates that `rank_splits` found in these rows."""
    own, rows = own_criterion(fitted), data.rows
    labels = fitted.classes_.tolist() if fitted.is_classifier else None
    y = rows_of(data.targets[:, 0], rows)
    weights = np.ones(len(rows)) if data.weights is None else rows_of(data.weights, rows)
    centre = y[0] if labels is None else 0
    y = y - centre if labels is None else y.astype(np.intp)
    node = _Node(data, labels, y, weights, weights * y, centre, weights.sum())
    threads = data.threads if len(rows) >= _FEWEST_ROWS_FOR_THREADS else 1
    with progress.unreported():
        records = map_in_threads(
            lambda one: _record(one, names[one.feature], node, criterion, own), candidates, threads
        )
    return (
        records
        if criterion == own
        else sorted(records, key=lambda record: (record.split is None, -record.score))
    )


def own_criterion(model: Model) -> str:
    """Return the model's criterion, under the name that `split_table` has for it."""
    return "variance" if model.criterion == "squared_error" else model.criterion


def _check(model: Model, node: Any, criterion: str) -> str:
    if len(model.targets) > 1:
        raise ValueError("split_table shows one target, and this model has several.")
    if not is_whole(node) or not 0 <= node < model.tree.node_count:
        raise ValueError(f"There is no node {node!r}. The tree's nodes are 0 to {model.tree.node_count - 1}.")
    choices = dict.fromkeys([*(_FOR_CLASSES if model.is_classifier else _FOR_NUMBERS), own_criterion(model)])
    if criterion not in choices:
        raise ValueError(f"For this model the criterion is one of {', '.join(choices)}, not {criterion!r}.")
    return criterion


def _at_node(model: Model, data: TrainingSet, node: int) -> TrainingSet:
    """Return the table with each row weighted by the fraction of it that reaches the node."""
    if node == 0:
        return data
    predictor, is_below = TreePredictor(model.tree, model.schema), model.tree.beneath(node)
    weights = np.zeros(len(data.targets))
    for rows, ends, fractions in predictor.find_shares(as_rows(data, predictor.features)):
        np.add.at(weights, rows, fractions * is_below[ends])
    weights *= 1 if data.weights is None else data.weights
    if not weights.any():
        raise ValueError(f"None of the table's rows reaches node {node}.")
    return data.reweighted(weights)


def _for_search(
    data: TrainingSet, params: TreeParams, criterion: str, own: str
) -> tuple[TrainingSet, TreeParams]:
    if criterion == own or isinstance(params, ChaidParams):  # CHAID always merges by its own test
        return data, params
    # The rules that rank columns belong to the model's own criterion.
    params = replace(
        params, criterion=_SEARCHED_BY.get(criterion, criterion), category_penalty=0, monotonic_cst=()
    )
    if criterion != "chi_square":
        return data, params
    # Pearson's statistic is the drop in squared error of class indicators, each over the root of its share.
    labels = data.targets[:, 0].astype(np.intp)
    totals = np.bincount(
        labels[data.rows], None if data.weights is None else data.weights[data.rows], data.classes
    )
    indicators = np.diag(1 / np.sqrt(np.where(totals > 0, totals, 1)))[labels]
    return replace(data, targets=indicators, classes=0), params


class _Node(NamedTuple):
    """A node's rows of positive weight, gathered once for all the columns."""

    data: TrainingSet
    labels: list[Any] | None
    y: Array  # classes' codes, or numbers less the `centre`
    weights: Floats
    weighted_y: Floats
    centre: float
    total_weight: float


def _record(candidate: Candidate, name: str, node: _Node, criterion: str, own: str) -> ColumnSplit:
    data, labels, y, weights, weighted_y, centre, total = node
    column = replace(data.schema.columns[candidate.feature], name=name)
    split = candidate.split
    if split is None:
        return ColumnSplit(column.name, None, 0.0)
    count = int(split.child_count[0])
    branches = split.branches_of(
        rows_of(data.columns[candidate.feature], data.rows), candidate.ignores_missing
    )
    if branches.min() < 0:
        known = branches >= 0
        branches, y, weights, weighted_y = branches[known], y[known], weights[known], weighted_y[known]

    table: Any
    if labels is None:
        sizes = np.bincount(branches, weights, count)
        table = np.bincount(branches, weighted_y, count) / sizes
        fall = _fall_in_spread(branches, y, weights, sizes, table, criterion == "std")
        table += centre
    else:
        table = np.bincount(branches * data.classes + y, weights, count * data.classes).reshape(count, -1)
        sizes, after = table.sum(axis=1), _impurity(table, criterion)
        fall = _impurity(table.sum(axis=0), criterion) * sizes.sum() - after @ sizes
    drop = max(float(fall) / total, 0.0)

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
    elif criterion not in ("entropy", *_FOR_NUMBERS):  # only the search knows its formula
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
    return ColumnSplit(column.name, " | ".join(conditions), float(drop), branches=described, **extras)


def _fall_in_spread(
    branches: Integers, y: Floats, weights: Floats, sizes: Array, means: Floats, is_std: bool
) -> float:
    """Return how much a split lowers the variance, or the standard deviation, times the weight."""
    between = float(sizes @ (means - np.average(means, weights=sizes)) ** 2)
    if not is_std:
        return between
    within = np.bincount(branches, weights * (y - means.take(branches)) ** 2, len(sizes))
    return np.sqrt((between + within.sum()) * sizes.sum()) - np.sqrt(within * sizes).sum()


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
