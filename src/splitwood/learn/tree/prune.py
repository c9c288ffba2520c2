"""`splitwood.prune`: pruning a tree that is already fitted."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.criteria import find_criterion
from splitwood.data.folds import make_folds
from splitwood.data.schema import Schema
from splitwood.learn.constraints import (
    ALLOWED,
    PRUNING_METHODS,
    check_parameters,
    check_pruning,
    whole,
    word,
)
from splitwood.learn.growth import monotonic
from splitwood.learn.growth.grafting import with_means_of
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.pruning.bottom_up import prune_and_raise, prune_by_errors, prune_on_held_out
from splitwood.learn.pruning.cost_complexity import alpha_for_leaves, effective_alphas
from splitwood.learn.pruning.cross_validation import choose_pruning
from splitwood.learn.pruning.heavy_tails import log_transform_tails, with_larger_leaves
from splitwood.learn.tree.base import DEFAULT_CONFIDENCE
from splitwood.learn.tree.restore import rates_for, restore_learner
from splitwood.model.fitted import Model
from splitwood.model.selecting import single_tree_of
from splitwood.model.tree import Tree
from splitwood.model.unused_categories import (
    counts_for,
    without_unlisted_categories,
    without_untested_columns,
)

_OPTIONS = {
    "cost_complexity": {"ccp_alpha", "max_leaf_nodes", "cv", "groups"},
    "reduced_error": set(),
    "error_based": {"confidence", "subtree_raising"},
}


def prune(
    model: Any,
    method: str,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    ccp_alpha: float | None = None,
    max_leaf_nodes: int | None = None,
    cv: Any = None,
    groups: Any = None,
    exposure: Any = None,
    confidence: float | None = None,
    subtree_raising: bool | None = None,
) -> Any:
    """Return a pruned copy of a fitted tree.

    The original is left as it was. Nodes keep their values, unless a raised subtree takes in more rows.
    Any prediction intervals are dropped, since they were the larger tree's.
    docs/pruning.md describes the methods.

    Parameters
    ----------
    model : fitted single-tree estimator or Model
        The tree to prune.
    method : {"cost_complexity", "reduced_error", "error_based"}
        "cost_complexity" prunes at `ccp_alpha`, to `max_leaf_nodes`, or else at the alpha that
        cross-validation chooses. "reduced_error" prunes wherever a leaf does no worse on held-out rows.
        "error_based" prunes by C4.5's estimates of the errors, and needs one target with classes.
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features), default=None
        For "reduced_error", rows that the tree wasn't trained on. For cross-validation and for subtree
        raising, the training rows. Otherwise it isn't needed.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
        The target of `X`.
    sample_weight : array-like of shape (n_rows,), default=None
        The weights of the rows of `X`.
    ccp_alpha : float, default=None
        For "cost_complexity", the cost per leaf: a subtree stays only if it lowers the impurity by more than
        this for each leaf that it adds.
    max_leaf_nodes : int, default=None
        For "cost_complexity", the most leaves. The result is the largest tree of the pruning sequence that
        fits, which may have fewer.
    cv : int, splitter or iterable of (train, test) pairs, default=None
        For "cost_complexity", the folds. None is 10 shuffled folds, or 5 above 20,000 rows.
    groups : array-like of shape (n_rows,), default=None
        For "cost_complexity", a label for each row. Rows with one label stay in one fold.
    exposure : array-like of shape (n_rows,) or str, default=None
        For a tree that was fitted with one: the exposure of the rows of `X`, or the name of its column.
    confidence : float, default=None
        For "error_based", the confidence factor, above 0 and at most 0.5. A lower one prunes more. None is a
        C4.5 tree's own, and otherwise 0.25.
    subtree_raising : bool, default=None
        For "error_based", whether a node may be replaced with its largest branch. It needs a C4.5 tree and
        its training rows. None follows that tree's own setting if the rows are given.

    Returns
    -------
    estimator or Model
        The pruned copy, of the same type as `model`.

    Examples
    --------
    >>> import pandas as pd
    >>> import splitwood as sw
    >>> X = pd.read_csv("examples/penguins.csv")
    >>> y = X.pop("species")
    >>> full = sw.DecisionTreeClassifier(prune=None).fit(X, y)
    >>> sw.prune(full, "cost_complexity", max_leaf_nodes=3).get_n_leaves()
    3
    """
    arguments = locals()
    fitted = single_tree_of(model, "Pruning")
    given = {name: arguments[name] for name in set().union(*_OPTIONS.values()) if arguments[name] is not None}
    check_parameters(
        {"method": method} | given,
        ALLOWED | {"method": (word(*PRUNING_METHODS),), "max_leaf_nodes": (whole(1),)},
    )
    check_pruning(method, fitted.is_classifier, len(fitted.targets))
    if fitted.trees[0].is_decided.any():
        raise ValueError(
            "Pruning would discard the decisions that were set by hand. Collapse nodes in a TreeEditor."
        )
    if foreign := sorted(set(given) - _OPTIONS[method]):
        raise ValueError(f"{foreign[0]} doesn't apply to {method} pruning.")

    y, sample_weight = rates_for(fitted, X, y, sample_weight, exposure)
    alpha, schema = None, fitted.schema
    if method == "cost_complexity":
        alpha, measured = _choose_alpha(fitted, given, X, y, sample_weight)
        tree = fitted.tree.pruned_to((effective_alphas(measured) > alpha) & ~measured.is_leaf)
    elif method == "reduced_error":
        if X is None or y is None:
            raise ValueError("reduced_error pruning needs X and y: rows that the tree wasn't trained on.")
        _, data = restore_learner(fitted, X, y, sample_weight, whole=False)
        tree = prune_on_held_out(
            fitted.tree, data, data.rows, find_criterion(fitted.criterion).predicts_median
        )
    else:
        schema, tree = _prune_by_errors(fitted, given, X, y, sample_weight)

    # A split that becomes a leaf may be out of order with the leaves beside it.
    tree = monotonic.enforced(tree, schema, fitted.parameters.get("monotonic_cst") or ())
    # Without the training rows, any category that only the pruned splits listed may have been rare.
    maybe_rare = {
        feature: np.ones(len(column.categories), dtype=bool)
        for feature, column in enumerate(schema.columns)
        if column.kind == "category"
    }
    schema, tree = without_unlisted_categories(without_untested_columns(schema, tree, {}), tree, maybe_rare)
    counts = counts_for(schema, fitted.schema, fitted.category_rows)
    smaller = replace(
        fitted,
        sizing_curve=None,
        held_out_scores=None,
        forward_scores=None,
        intervals=(),
        structure=tree,
        schema=schema,
        category_rows=counts,
    )
    if fitted.provenance and not all(
        feature in schema.sources_of(tree.tested_features())
        and schema.columns[feature] == fitted.schema.columns[feature]
        for feature in fitted.provenance.features
    ):
        smaller = replace(smaller, provenance=None)
    if isinstance(model, Model):
        return smaller
    estimator = copy.copy(model)
    estimator.model_, estimator.ccp_alpha_ = smaller, max(alpha or 0, model.ccp_alpha_)
    return estimator


def _choose_alpha(
    model: Model, given: dict[str, Any], X: Any, y: Any, sample_weight: Any
) -> tuple[float, Tree]:
    """Return the alpha to prune at, and the model's tree with the impurities that the alpha refers to."""
    if "ccp_alpha" in given or "max_leaf_nodes" in given:
        # As when fitting, a ccp_alpha of 0 prunes nothing, not even a split that gains nothing.
        for_leaves = alpha_for_leaves(model.tree, given.get("max_leaf_nodes", math.inf))
        return max(float(given.get("ccp_alpha") or -1), for_leaves), model.tree
    if model.method == "lookahead":
        raise ValueError(
            "Give ccp_alpha or max_leaf_nodes. To size a lookahead tree by cross-validation, fit it with "
            "prune='auto'."
        )
    if X is None or y is None:
        raise ValueError(
            "cost_complexity pruning needs ccp_alpha, max_leaf_nodes, or the training rows X and y."
        )
    learner, data = restore_learner(model, X, y, sample_weight, groups=given.get("groups"))
    data = data if learner.needs_duplicates() else data.with_duplicates_found()
    params, tree = learner.tree_params(data), model.tree
    if (transformed := log_transform_tails(data, params)) is not None:
        data, params = transformed, with_larger_leaves(params, data)
        y, leaves = data.with_positive_weight(data.targets[:, 0]), find_leaves(data, tree, data.rows)
        tree = with_means_of(y, tree.in_units_of(1 / data.weight_unit), data, leaves)
    folds = make_folds(data, given.get("cv"), params.seed)
    # The copy keeps its nodes' values, so the folds' trees are scored without shrinkage too.
    return choose_pruning(data, params, folds, strengths=(0,)).alpha, tree


def _prune_by_errors(
    model: Model, given: dict[str, Any], X: Any, y: Any, sample_weight: Any
) -> tuple[Schema, Tree]:
    """Return the schema and the tree after error-based pruning.

    The schema can change, since a raised subtree may list categories that the model had dropped.
    """
    tree, options = model.tree, {"confidence": DEFAULT_CONFIDENCE, **model.parameters, **given}
    can_raise = model.method == "c45" and X is not None
    if given.get("subtree_raising") and not can_raise:
        raise ValueError("subtree_raising needs a C4.5 tree, and its training rows as X and y.")
    if not (can_raise and options["subtree_raising"]):
        return model.schema, prune_by_errors(tree, options["confidence"], model.effective_rows)
    _, data = restore_learner(model, X, y, sample_weight)
    totals = np.bincount(data.targets[:, 0].astype(np.intp), data.weights, data.classes) * data.weight_unit
    trained = tree.observed[0, 0] * tree.weighted_n_node_samples[0]
    if len(totals) != len(trained) or not np.allclose(totals, trained, rtol=1e-9, atol=0):
        raise ValueError("Raising subtrees needs the tree's own training rows and weights, and these differ.")
    return data.schema, prune_and_raise(tree, options["confidence"], data).in_units_of(data.weight_unit)
