"""Checks that a model from outside makes sense, before the core or anything else relies on it."""

import math
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, get_args

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.derivation import LABELS, SOURCE_KINDS, Derivation
from splitwood.data.origins import LIGHTGBM, SKLEARN, XGBOOST
from splitwood.data.schema import CategoryType, Column, Doubt, Kind, Precision, Schema, TextFormat
from splitwood.data.spelled_dates import ORDERS
from splitwood.data.spelled_numbers import CLOCKS, DECIMAL_MARKS, TIME_OF_DAY
from splitwood.data.targets import Target
from splitwood.methods import METHODS
from splitwood.model.decision import LARGEST_COST
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.intervals import LEVELS, Intervals
from splitwood.model.quantiles import QUANTILE_GRID
from splitwood.model.splits import NO_FEATURE, SHARED, Splits
from splitwood.model.stack import Stack
from splitwood.model.tree import Tree
from splitwood.model.tree_batches import TreeBatch
from splitwood.wording import quoted

# The links that may follow each way of combining trees.
_FOR_NUMBERS = {"mean": ("identity",), "median": ("identity",), "sum": ("identity", "exp", "sort")}
_FOR_CLASSES = _FOR_NUMBERS | {"vote": ("identity", "softmax"), "sum": ("logistic", "softmax")}
_NOTATIONS = (None, *DECIMAL_MARKS, *ORDERS)


def require(condition: Any, fault: str) -> None:
    if condition is not True and not np.all(condition):
        raise ValueError(fault)


def check_model(model: Model) -> None:
    """Raise a ValueError that names the first fault. Call it after `check_table` and `check_trees`."""
    require(model.method in METHODS, f"its method is unknown: {quoted(model.method)}")
    require(isinstance(model.criterion, str), "its criterion isn't text")
    require(isinstance(model.parameters, dict), "its settings are unknown")
    require(
        0 < model.effective_rows < np.inf and 1 <= model.rows_per_copy < np.inf, "it was trained on no rows"
    )
    sizes = {feature: (len(column.categories),) for feature, column in enumerate(model.schema.columns)}
    require(
        all(np.shape(rows) == sizes.get(feature) for feature, rows in model.category_rows.items()),
        "its categories' counts are wrong",
    )
    if (importances := model.permutation_importances) is not None:
        require(
            importances.shape == (model.n_features_in_,) and np.isfinite(importances),
            "its importances are wrong",
        )
    require(isinstance(model.weight_name, str | None), "its weight's name isn't text")
    require(isinstance(model.encoding, str | None), "its encoding isn't text")
    if model.provenance is not None:
        features = model.provenance.features
        require(
            all(type(one) is int and 0 <= one < model.n_features_in_ for one in features),
            "a column doesn't exist",
        )
    if (curve := model.sizing_curve) is not None:
        require(
            curve.shape[1:] == (2,) and np.isfinite(curve).all() and curve[:, 0] >= 1, "its curve is wrong"
        )
    _check_decision(model)
    _check_edits(model)
    _check_roles(model)
    _check_terms(model)
    require(
        not model.intervals or (len(model.intervals) == len(model.targets) and not model.is_classifier),
        "its intervals don't suit its targets",
    )
    for intervals in model.intervals:
        _check_intervals(intervals, model)
    if isinstance(model.structure, Ensemble):
        _check_ensemble(model.structure, model)
    if isinstance(model.structure, Stack):
        _check_stack(model.structure, model)


def _check_roles(model: Model) -> None:
    structure, first = model.structure, model.targets[0]
    is_sum = isinstance(structure, Ensemble) and structure.combine == "sum"
    is_sorted = isinstance(structure, Ensemble) and structure.link == "sort"
    require(is_sorted == bool(first.quantiles), "its link doesn't suit its targets")
    for target in model.targets:
        require(target.offset is None or is_sum, "it has an offset, but no raw score")
        require(target.exposure is None or target.classes is None, "its classes have an exposure")


def _check_terms(model: Model) -> None:
    if (details := model.term_details) is None:
        require(model.method != "additive" or not model.is_ensemble, "it lacks its terms")
        return
    structure = model.structure
    require(
        isinstance(structure, Ensemble)
        and structure.combine == "sum"
        and structure.tree_scores is None
        and (structure.weights == 1).all()
        and len(model.targets) == 1
        and details.is_sound(model.trees, model.schema)
        and (details.points is None or structure.link == "logistic"),
        "its terms are wrong",
    )


def _check_intervals(intervals: Intervals, model: Model) -> None:
    knots, scales, ratios, spread = intervals.knots, intervals.scales, intervals.ratios, intervals.spread
    require(
        type(intervals.output) is type(intervals.rows) is int
        and 0 <= intervals.output < len(model.number_suffixes)
        and intervals.rows > 0
        and isinstance(intervals.is_never_negative, bool)
        and 0 <= intervals.lower_share <= 1
        and knots.shape == scales.shape == (knots.size or 1,)
        and ratios.shape == LEVELS.shape
        and np.isfinite(np.r_[knots, scales, ratios]).all()
        and np.r_[np.diff(knots), scales, np.diff(ratios)] >= 0,
        "its intervals are wrong",
    )
    if (line := intervals.by_exposure) is not None:
        require(
            line.ndim == 2
            and len(line) == 2
            and line.size
            and np.isfinite(line).all()
            and np.r_[np.diff(line[0]), line[1]] >= 0,
            "its intervals are wrong",
        )
    require(
        spread is None
        or (
            isinstance(spread.structure, Ensemble)
            and (spread.structure.link, spread.structure.shape) == ("exp", (1, 1))
            and spread.targets[0].offset is None
            and spread.schema.names == model.schema.names
        ),
        "its intervals' spread is wrong",
    )


def _check_decision(model: Model) -> None:
    count = len(model.classes_) if model.is_classifier and len(model.targets) == 1 else 0
    positive = model.decision.positive
    threshold = model.decision.threshold
    costs = model.decision.costs
    require(
        positive is None or (type(positive) is int and 0 <= positive < count),
        "its positive class doesn't exist",
    )
    require(
        threshold is None or (count == 2 and positive is not None and 0 <= threshold <= 1),
        "its threshold is wrong",
    )
    require(
        costs is None or (costs.shape == (count, count) and abs(costs) <= LARGEST_COST), "a cost is wrong"
    )
    factors = model.class_factors
    require(
        factors is None or (factors.shape == (count,) and np.isfinite(factors) & (factors >= 0)),
        "a class's weight is wrong",
    )


def _check_edits(model: Model) -> None:
    tree = model.structure
    require(
        model.is_edited is False or (model.is_edited is True and isinstance(tree, Tree)),
        "only a single tree can be edited",
    )
    if not isinstance(tree, Tree) or tree.decisions is None:
        return
    leaves, fault = tree.is_decided, "a leaf's decision is wrong"
    require(model.is_edited and len(model.targets) == 1 and not tree.shares_missing, fault)
    decisions = tree.decisions[leaves]
    if model.is_classifier:
        require(np.isin(decisions, range(len(model.classes_))) & tree.is_leaf[leaves], fault)
    else:
        require((decisions == tree.value[leaves, 0, 0]) & tree.is_leaf[leaves], fault)


def _check_weights(weights: Any, count: int) -> None:
    require(np.shape(weights) == (count,) and (weights > 0) & (weights < 1e100), "a weight is wrong")


def _check_ensemble(ensemble: Ensemble, model: Model) -> None:
    require(model.family != "tree", "its method has one tree")
    ways = _FOR_CLASSES if model.is_classifier else _FOR_NUMBERS
    require(ensemble.link in ways.get(ensemble.combine, ()), "it combines its trees in an unknown way")
    _check_weights(ensemble.weights, len(ensemble.trees))
    if ensemble.combine == "sum":
        require(
            (len(model.targets) == 1 or not model.is_classifier)
            and (ensemble.link != "logistic" or len(model.classes_) == 2),
            "its link doesn't suit its targets",
        )
        require(
            ensemble.start is not None
            and ensemble.start.shape == (math.prod(ensemble.shape),)
            and np.isfinite(ensemble.start),
            "its start is wrong",
        )
    else:
        require(ensemble.start is None, "its start is wrong")
    require(
        ensemble.stages[-1] == len(ensemble.trees) and np.diff(ensemble.stages, prepend=0) > 0,
        "its rounds are wrong",
    )
    if (scores := ensemble.tree_scores) is not None:
        count = sum(target.width for target in model.targets)
        require(
            ensemble.combine == "sum"
            and ensemble.link != "logistic"
            and math.prod(ensemble.shape) == count
            and scores.shape == ensemble.weights.shape
            and (scores >= 0) & (scores < count),
            "a tree adds to a score that doesn't exist",
        )
    shifts = ensemble.quantile_shifts
    require(
        shifts is None or (shifts.shape == (len(model.targets), len(QUANTILE_GRID)) and np.isfinite(shifts)),
        "its quantiles' shifts are wrong",
    )


def _check_stack(stack: Stack, model: Model) -> None:
    require(model.family == "stacked", "its method has no members")
    require(not any(member.is_edited for member in stack.members), "only a single tree can be edited")
    _check_weights(stack.weights, len(stack.members))
    require(abs(stack.weights.sum() - 1) < 1e-9, "its weights don't add up to 1")

    def outline(one: Model) -> list[Any]:
        return [
            [column.has_categories or column.kind for column in one.schema.given],
            [None if target.classes is None else target.classes.tolist() for target in one.targets],
            [(target.quantiles, target.offset) for target in one.targets],
        ]

    require(not model.schema.derivations, "a stack has derived columns of its own")
    require(
        all(outline(member) == outline(model) for member in stack.members),
        "its members differ in their columns or targets",
    )


def check_table(schema: Schema, targets: Sequence[Target]) -> None:
    """Check the columns and the targets."""
    _check_schema(schema)
    require(len({target.classes is None for target in targets}) == 1, "its targets mix classes and numbers")
    for target in targets:
        require(target.name is None or isinstance(target.name, str), "a target's name isn't text")
        _check_text_format(target.text_format)
        for column in filter(None, (target.exposure, target.offset)):
            require(isinstance(column.name, str), "a column's name isn't text")
            _check_text_format(column.text_format)
        require(
            not target.quantiles
            or (
                len(targets) == 1
                and all(type(one) is float for one in target.quantiles)
                and np.diff([0, *target.quantiles, 1]) > 0
            ),
            "its quantiles are wrong",
        )
        if (classes := target.classes) is not None:
            require(classes.ndim == 1 and np.all(classes[:-1] < classes[1:]), "its classes aren't in order")


def check_trees(tree: Tree, node_counts: Integers, schema: Schema, targets: Sequence[Target]) -> None:
    """Check all the trees, which `tree` holds end to end. `targets` is empty if they hold raw scores."""
    require(isinstance(tree.stops, bool), "its settings are unknown")
    by_node = tree.n_node_samples, tree.weighted_n_node_samples, tree.impurity
    require(all(len(array) == tree.node_count for array in by_node), "its arrays differ in length")
    _check_shape(tree.child_count, node_counts)
    _check_splits(tree, schema)
    _check_sharing(tree, targets)
    if surrogates := tree.surrogates:
        require(len(surrogates.count) == tree.node_count, "its arrays differ in length")
        require(
            (surrogates.count == 0) | ((surrogates.count > 0) & (tree.child_count == 2)),
            "a surrogate has no split",
        )
        total = surrogates.count.sum(dtype=np.int64)
        require(
            total == len(surrogates.agreement) == len(surrogates.splits.child_count),
            "its surrogates don't add up",
        )
        require(surrogates.splits.child_count == 2, "a surrogate doesn't have two branches")
        _check_splits(surrogates.splits, schema)
    _check_values(tree, targets)


def check_batch(batch: TreeBatch, schema: Schema, targets: Sequence[Target]) -> None:
    """Check the parts of some trees that predicting relies on. `targets` is as for `check_trees`."""
    splits, weights = batch.splits, batch.node_weights
    leaves = np.count_nonzero(splits.child_count == 0)
    require(
        len(weights) == len(splits.child_count) and len(batch.leaf_values) == leaves,
        "its arrays differ in length",
    )
    _check_shape(splits.child_count, batch.node_counts)
    _check_splits(splits, schema)
    _check_sharing(splits, targets)
    require((weights > 0) & (weights < np.inf), "a node has no rows")
    _check_node_values(batch.leaf_values, targets)


def _check_sharing(splits: Splits, targets: Sequence[Target]) -> None:
    require(
        any(target.classes is not None for target in targets) or splits.missing_branch != SHARED,
        "a regression tree shares rows",
    )


def _are_distinct_texts(items: Any) -> bool:
    return all(isinstance(item, str) for item in items) and len(set(items)) == len(items)


def _check_schema(schema: Schema) -> None:
    require(isinstance(schema.named, bool) and len(schema.given) > 0, "it has no columns")
    require(schema.origin in (None, LIGHTGBM, XGBOOST, SKLEARN), "its origin is unknown")
    require(
        _are_distinct_texts([one.name for one in schema.columns]), "its columns' names aren't distinct texts"
    )
    require(schema.columns[: len(schema.given)] == schema.given, "its derived columns aren't the last")
    for _, (column, *_) in groupby(schema.columns, attrgetter("traits")):
        require(column.kind in get_args(Kind), "a column's kind is unknown")
        require(column.category_type in get_args(CategoryType), "a column's category type is unknown")
        require(column.precision in (None, *get_args(Precision)), "a column's precision is unknown")
        require(column.doubt in (None, *get_args(Doubt)), "a column's doubt is unknown")
        require(_are_distinct_texts(column.categories), "a column's categories aren't distinct texts")
        require(
            column.unseen_category is None or column.unseen_category in column.categories,
            "a category doesn't exist",
        )
        _check_text_format(column.text_format)
        if column.derivation:
            _check_derivation(column.derivation, column, schema.given)


def _check_derivation(derivation: Derivation, column: Column, given: Sequence[Column]) -> None:
    sources, keys = derivation.sources, derivation.keys
    require(all(type(one) is int and 0 <= one < len(given) for one in sources), "a column doesn't exist")
    kinds = tuple("category" if given[one].has_categories else given[one].kind for one in sources)
    require(SOURCE_KINDS.get(derivation.operation) == kinds, "a derived column doesn't suit its sources")
    require(
        (column.kind, column.category_type, column.text_format)
        == ("category" if derivation.operation in LABELS else "number", "text", TextFormat()),
        "a derived column's kind is wrong",
    )
    numbers = (*derivation.values, derivation.default)
    require(
        len(keys) == len(derivation.values)
        and all(
            len(key) == len(sources) and all(isinstance(part, str | None) for part in key) for key in keys
        )
        and all(type(number) is float and abs(number) < np.inf for number in numbers),
        "a derived column's table is wrong",
    )


def _check_text_format(text_format: TextFormat) -> None:
    texts = [
        text_format.unit,
        *text_format.missing,
        *text_format.unquoted_missing,
        *(text for pair in text_format.aliases for text in pair),
    ]
    require(all(isinstance(text, str) for text in texts), "a column's spellings aren't texts")
    require(
        text_format.notation in _NOTATIONS and isinstance(text_format.keep_case, bool),
        "a notation is unknown",
    )
    require(text_format.clock in (None, *CLOCKS, TIME_OF_DAY), "a notation is unknown")
    require(isinstance(text_format.separator, str | None), "a separator isn't text")
    year = text_format.first_year
    require(year is None or (type(year) is int and 0 < year < 10_000), "a column's first year is wrong")


def _check_shape(children: Integers, node_counts: Integers) -> None:
    require((children == 0) | (children >= 2), "a split has fewer than two branches")
    require(
        0 < node_counts.sum(dtype=np.int64) == len(children) and node_counts > 0,
        "its nodes don't form a tree",
    )
    # Within each tree, the nodes that have been named as children and are still to come.
    ends, changes = np.cumsum(node_counts, dtype=np.int64), children - np.int64(1)
    changes[ends - node_counts] += 1
    awaited = np.cumsum(changes, out=changes)
    require(awaited[ends - 1] == 0, "its nodes don't form a tree")
    require(np.count_nonzero(awaited <= 0) == len(ends), "its nodes aren't in level order")


def _check_splits(splits: Splits, schema: Schema) -> None:
    children = splits.child_count
    feature = splits.feature
    threshold = splits.threshold
    by_node = feature, threshold, splits.missing_branch, splits.key_count
    require(all(len(array) == len(children) for array in by_node), "its arrays differ in length")
    require(splits.key_count >= 0, "a split has a negative number of keys")
    require(
        len(splits.keys) == len(splits.key_branches) == splits.key_count.sum(dtype=np.int64),
        "its keys don't add up",
    )
    is_split = children > 0
    has_keys = splits.key_count > 0
    exists = (feature >= 0) & (feature < len(schema.columns))
    require((is_split & exists) | (~is_split & (feature == NO_FEATURE)), "a split's column doesn't exist")
    require(
        (splits.missing_branch >= SHARED) & (splits.missing_branch < children),
        "a missing value's branch doesn't exist",
    )

    require(
        ((threshold > -np.inf) == (is_split & ~has_keys)) & (is_split | ~has_keys),
        "a split has no test, or two",
    )
    is_finite = np.isfinite(threshold)
    require(has_keys | (children <= 2) | ((children == 3) & is_finite), "a threshold has too many branches")

    # By column. Only one with categories limits its codes.
    is_category = np.array([column.kind == "category" for column in schema.columns])
    has_categories = np.array([column.has_categories for column in schema.columns])
    sizes = np.array([len(column.categories) for column in schema.columns], float)
    lows, highs = np.where(has_categories, 0, -np.inf), np.where(has_categories, sizes, np.inf)
    if has_categories.any():
        cuts = np.flatnonzero(is_finite & has_categories.take(feature, mode="clip"))
        require(~is_category[feature[cuts]], "a split doesn't suit its column")
        require((threshold[cuts] >= 0) & (threshold[cuts] < sizes[feature[cuts]]), "a category doesn't exist")

    # A split's keys ascend, so its first and last vouch for the rest.
    nodes, keys = np.flatnonzero(has_keys), splits.keys
    columns, counts = feature[nodes], splits.key_count[nodes]
    lasts = np.cumsum(counts, dtype=np.int64) - 1
    ascends = keys[1:] > keys[:-1]
    ascends[lasts[:-1]] = True
    require(ascends, "a split's keys aren't in order")
    first, last = keys[lasts - counts + 1], keys[lasts]
    require((first > -np.inf) & ((last == np.inf) != is_category[columns]), "a key is wrong")
    branches = splits.key_branches
    require((branches >= 0) & (branches < children[nodes].repeat(counts)), "a key's branch doesn't exist")
    highest = np.where(last < np.inf, last, np.where(counts > 1, keys[lasts - 1], -np.inf))
    require((first >= lows[columns]) & (highest < highs[columns]), "a category doesn't exist")


def _check_values(tree: Tree, targets: Sequence[Target]) -> None:
    require(tree.leaf_target is None or ~np.isinf(tree.leaf_target), "a node's statistic isn't a number")
    if tree.significance is not None:
        tests = tree.significance[~tree.is_leaf]
        require(np.isfinite(tests).all() and tests[:, 1] <= 0, "a split's test isn't a number")
    for array in tree.weighted_n_node_samples, tree.impurity:
        require(np.isfinite(array), "a node's statistic isn't a number")
    require((tree.n_node_samples > 0) & (tree.weighted_n_node_samples > 0), "a node has no rows")
    _check_node_values(tree.observed, targets)
    if tree.value is not tree.observed:
        _check_node_values(tree.value, targets)


def _check_node_values(values: Floats, targets: Sequence[Target]) -> None:
    least, most = values.min(), values.max()
    require(-np.inf < least and most < np.inf, "a node's statistic isn't a number")
    for output, target in enumerate(targets):
        if target.classes is None:
            continue
        shares = values[:, output]
        require(least >= 0 and most <= 1, "a class's share isn't between 0 and 1")
        require(not shares[:, len(target.classes) :].any(), "a share belongs to no class")
        require(np.abs(np.einsum("ij->i", shares) - 1) < 1e-6, "a node's shares don't add up to 1")
