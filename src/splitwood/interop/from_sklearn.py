"""Reads scikit-learn's fitted trees, forests and boosters."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import dummy, ensemble, tree
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from splitwood.arrays import Array, Floats, Integers
from splitwood.criteria import find_criterion
from splitwood.data.origins import SKLEARN
from splitwood.interop.foreign import (
    NO_CHILD,
    ForeignModel,
    ForeignTree,
    GivenCategories,
    given_by_position,
    last_double_within,
    refusal,
    set_bits,
)
from splitwood.model.ensemble import Link

_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = {
    "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    "extra-trees": (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    "bagging": (ensemble.BaggingClassifier, ensemble.BaggingRegressor),
    "adaboost": (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor),
}
_BOOSTERS = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAM_BOOSTERS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_BY_BITSET, _BY_HASH = 1, 2  # the kinds of split on categories
# By the name of scikit-learn's class: the link, and what the scores are multiplied by before it.
_LINKS: dict[str, tuple[Link, int]] = {
    "IdentityLink": ("identity", 1),
    "LogLink": ("exp", 1),
    "LogitLink": ("logistic", 1),
    "HalfLogitLink": ("logistic", 2),
    "MultinomialLogit": ("softmax", 1),
}


def read_object(model: Any, categories: GivenCategories) -> ForeignModel:
    """Read a fitted estimator."""
    method = next((name for name, kinds in _FORESTS.items() if isinstance(model, kinds)), None)
    if not method and not isinstance(model, _TREES + _BOOSTERS + _HISTOGRAM_BOOSTERS):
        advice = "It takes scikit-learn's trees, forests, bagging, AdaBoost and gradient boosting."
        if hasattr(model, "best_estimator_"):
            advice = "Pass its best_estimator_."
        elif hasattr(model, "steps"):
            advice = "Pass its last step, which then takes what the earlier steps give."
        raise refusal(f"a {type(model).__name__}", advice)
    check_is_fitted(model)
    if isinstance(model, _TREES):
        found = _outline(model, "cart", _criterion(model), [_tree(model.tree_)])
    elif isinstance(model, _BOOSTERS):
        found = _booster(model)
    else:
        found = _forest(model, method) if method else _histogram_booster(model)
    highest = {feature: max(own, default=0) for feature, own in found.categories.items()}
    given = given_by_position(categories, found.names, found.n_features, highest)
    return replace(found, categories={**found.categories, **given})


def _outline(model: Any, method: str, criterion: str, trees: list[ForeignTree]) -> ForeignModel:
    classes = model.classes_ if is_classifier(model) else None
    return ForeignModel(
        library=SKLEARN,
        method=method,
        criterion=criterion,
        trees=trees,
        n_features=model.n_features_in_,
        names=model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None,
        precision="single",
        n_targets=trees[0].values.shape[1],
        classes=classes if classes is None or isinstance(classes, list) else [classes],
        categories=(categories := _categories(model)),
        arrays_hold_codes=not categories,
    )


def _categories(model: Any) -> dict[int, Mapping[int, Any]]:
    """Return each code's category, by column. Trees and forests have them from scikit-learn 1.10."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    if model._preprocessor is None:
        raise refusal("one tree of a forest with categories", "Import the forest.")
    encoder = model._preprocessor.transformers_[0][1]
    return {
        # A missing value is listed last, but is encoded as NaN.
        feature: {code: label for code, label in enumerate(own.tolist()) if label == label}
        for feature, own in zip(
            np.flatnonzero(model.is_categorical_).tolist(), encoder.categories_, strict=True
        )
    }


def _criterion(model: Any) -> str:
    if not isinstance(model.criterion, str):
        raise refusal("a tree with a criterion of your own")
    return find_criterion(model.criterion.replace("friedman_mse", "squared_error")).name


def _tree(nodes: Any) -> ForeignTree:
    return ForeignTree(
        nodes.children_left,
        nodes.children_right,
        nodes.feature,
        last_double_within(nodes.threshold, inclusive=True),
        nodes.missing_go_to_left.astype(bool),
        nodes.n_node_samples,
        nodes.weighted_n_node_samples,
        nodes.value,
        nodes.impurity,
        _category_sets(nodes),
    )


def _category_sets(nodes: Any) -> dict[int, Integers]:
    """Return the codes that go left at each split on categories."""
    sets = {}
    for node in np.flatnonzero(getattr(nodes, "split_kind", 0) > 0).tolist():
        kind, words = nodes.split_kind[node], nodes._left_cat_bitset[node]
        if kind not in (_BY_BITSET, _BY_HASH):
            raise refusal("a tree with this kind of split", "This version of Splitwood doesn't know it.")
        codes = np.arange(nodes._n_categories[nodes.feature[node]], dtype=np.uint32)
        sets[node] = (
            set_bits(words) if kind == _BY_BITSET else np.flatnonzero(_lowbias32(codes ^ words[0]) & 1)
        )
    return sets


def _lowbias32(numbers: Array) -> Array:
    """Wellons's hash, by which an extra tree sends categories left at random."""
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B):
        numbers = (numbers ^ numbers >> shift) * np.uint32(factor)
    return numbers ^ numbers >> 16


def _forest(model: Any, method: str) -> ForeignModel:
    members = model.estimators_
    if not isinstance(members[0], _TREES):
        raise refusal(f"a {type(model).__name__} of {type(members[0]).__name__}", "It takes one of trees.")
    trees = [_tree(member.tree_) for member in members]
    if not _categories(model) and any(own.category_sets for own in trees):
        raise refusal(f"a {type(model).__name__} of trees that each encode the categories in their own way")
    if method == "bagging":  # each tree numbers only its own columns
        pairs = zip(trees, model.estimators_features_, strict=True)
        trees = [own._replace(feature=features[np.maximum(own.feature, 0)]) for own, features in pairs]
    found = _outline(model, method, _criterion(members[0]), trees)
    if method != "adaboost":
        return replace(found, combine="mean")
    weights = model.estimator_weights_[: len(trees)]
    if not is_classifier(model):
        return replace(found, combine="median", tree_weights=weights)
    # SAMME's probabilities are the softmax of these votes.
    count = len(model.classes_)
    weights = weights / weights.sum() * count / max(count - 1, 1) ** 2
    return replace(found, combine="vote", link="softmax", tree_weights=weights)


def _as_booster(model: Any, trees: list[ForeignTree], start: Floats, quantile: float | None) -> ForeignModel:
    """Return the model of trees that are in the order of rounds, and within a round of classes."""
    if (name := type(model._loss.link).__name__) not in _LINKS or not isinstance(model.loss, str):
        raise refusal("a model with a custom loss or link", f"This one has {type(model._loss).__name__}.")
    if is_classifier(model) and len(model.classes_) == 1:
        raise refusal("a booster that saw only one class")
    (link, scale), scores = _LINKS[name], start.size
    trees = [own._replace(values=own.values * scale) for own in trees]
    return replace(
        _outline(model, "boosting", model.loss, trees),
        parameters={"quantile": quantile} if model.loss == "quantile" else {},
        combine="sum",
        link=link,
        start=start.ravel() * scale,
        tree_scores=np.arange(len(trees)) % scores if scores > 1 else None,
        round_ends=np.arange(scores, len(trees) + 1, scores),
    )


def _booster(model: Any) -> ForeignModel:
    first = model.init_
    is_dummy = isinstance(first, dummy.DummyClassifier | dummy.DummyRegressor)
    if not isinstance(first, str) and not (is_dummy and first.strategy != "stratified"):
        raise refusal(
            f"a booster whose init is a {type(first).__name__}", "Its boosters start from a constant."
        )
    with warnings.catch_warnings(action="ignore"):  # that the row has no column names
        start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    trees = []
    for member in model.estimators_.flat:
        own = _tree(member.tree_)
        totals = own.impurity_or_gain * own.weights
        gains = totals - totals[own.left] - totals[own.right]
        trees.append(own._replace(values=own.values * model.learning_rate, impurity_or_gain=gains))
    return _as_booster(model, trees, start, getattr(model, "alpha", None))


def _histogram_booster(model: Any) -> ForeignModel:
    is_category = (
        np.zeros(model.n_features_in_, bool) if model.is_categorical_ is None else model.is_categorical_
    )
    # Its trees see the categorical columns first.
    columns = np.argsort(~is_category, kind="stable")
    trees = []
    for predictor in (predictor for round_ in model._predictors for predictor in round_):
        nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
        is_split = nodes["is_leaf"] == 0
        listing = np.flatnonzero(is_split & (nodes["is_categorical"] == 1)).tolist()
        trees.append(
            ForeignTree(
                np.where(is_split, nodes["left"].astype(np.int64), NO_CHILD),
                nodes["right"].astype(np.int64),
                columns[np.where(is_split, nodes["feature_idx"], 0)],
                nodes["num_threshold"],
                nodes["missing_go_to_left"].astype(bool),
                nodes["count"],
                nodes["count"].astype(float),
                nodes["value"].reshape(-1, 1, 1),
                nodes["gain"],
                {node: set_bits(bitsets[nodes["bitset_idx"][node]]) for node in listing},
            )
        )
    found = _as_booster(model, trees, model._baseline_prediction, getattr(model, "quantile", None))
    return replace(found, precision="double")
