"""`to_sklearn`: a model as scikit-learn's own tree or forest, for the tools that take only those."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.tree import _tree

from splitwood.arrays import Floats, Integers
from splitwood.data.schema import Column
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.public_tree import PublicTree
from splitwood.model.selecting import model_of
from splitwood.model.tree import Tree, tested_by
from splitwood.wording import quoted

_OUR_TOOLS = (
    "Splitwood's own plot_tree, export_text, export_dot and shap_values take it as it is, and "
    "shap_values(...).to_shap() goes into shap's plots."
)
# Of a tree's thresholds on a column, once they are rounded to float32. In a huge tree a few meet by chance.
_LEAST_SHARE_DISTINCT = 0.98


def to_sklearn(model: Any) -> Any:
    """Convert a model to scikit-learn's own tree or forest.

    That is what `sklearn.tree.plot_tree`, `export_graphviz`, dtreeviz and `shap.TreeExplainer` take. Its
    nodes have the same numbers. scikit-learn rounds each value to float32, so one that differs from a
    threshold only in its eighth digit may go the other way.

    Parameters
    ----------
    model : fitted estimator or Model
        A tree, a forest or bagging that takes the mean, or one of an ensemble's `estimators_`. Its splits
        must have two branches, on numbers or booleans.

    Returns
    -------
    estimator
        A fitted decision tree, random forest or extra trees of scikit-learn's.

    Raises
    ------
    ValueError
        If scikit-learn's classes can't hold the model, as with categories or boosting.

    Examples
    --------
    >>> import splitwood as sw
    >>> from sklearn.tree import export_text
    >>> ours = sw.DecisionTreeClassifier(prune=None).fit([[20], [60]], ["no", "yes"])
    >>> print(export_text(sw.to_sklearn(ours), feature_names=["age"]).rstrip())
    |--- age <= 40.00
    |   |--- class: no
    |--- age >  40.00
    |   |--- class: yes
    """
    fitted = model_of(model)
    if obstacle := _obstacle(fitted):
        raise ValueError(f"to_sklearn can't convert {obstacle}. {_OUR_TOOLS}")
    suffix = "Classifier" if fitted.is_classifier else "Regressor"
    single, criterion = getattr(tree, f"DecisionTree{suffix}"), _criterion(fitted)
    trees = [_described(single(criterion=criterion), fitted) for _ in fitted.trees]
    for theirs, ours in zip(trees, fitted.trees, strict=True):
        nodes = _nodes(PublicTree.of(ours.in_full(), fitted), fitted)
        theirs.tree_, theirs.max_features_ = nodes, fitted.n_features_in_
    if not fitted.is_ensemble:
        return trees[0]
    for member in trees:  # a forest gives its trees arrays
        vars(member).pop("feature_names_in_", None)
    kind = getattr(ensemble, ("ExtraTrees" if fitted.method == "extra-trees" else "RandomForest") + suffix)
    forest = _described(kind(len(trees), criterion=criterion), fitted)
    forest.estimators_, forest.estimator_ = trees, single(criterion=criterion)
    return forest


def _obstacle(model: Model) -> str | None:
    """Return what scikit-learn's classes have no room for, if there is anything."""
    structure, trees = model.structure, model.trees
    if model.is_ensemble and model.family != "bagged":
        return f"{model.title[0].lower()}{model.title[1:]}, only one of its estimators_ at a time"
    if isinstance(structure, Ensemble) and structure.combine != "mean":
        return f"the {structure.combine} of trees"
    if model.decision.threshold is not None or model.decision.costs is not None:
        return "a threshold or costs"
    if model.decided_classes is not None:
        return "a class that was set by hand"
    for feature in sorted(tested_by(trees)):
        if what := _column_obstacle(model.schema.columns[feature], feature, trees):
            return what
    if any(one.child_count.max() > 2 for one in trees):
        return "a split with more than two branches"
    if any(one.surrogates or one.shares_missing or one.stops for one in trees):
        return "this tree's way with missing values"
    return None


def _column_obstacle(column: Column, feature: int, trees: tuple[Tree, ...]) -> str | None:
    name = quoted(column.name)
    if column.derivation:
        return f"the derived column {name}, which derive_columns=False would leave out"
    if column.kind != "number" and not _is_boolean(column):
        return f"a split on the {'dates' if column.kind == 'date' else 'categories'} of {name}"
    if column.missing_numbers:
        return f"the codes that mean missing in {name}"
    if column.kind == "number" and any(one.is_key_of(feature).any() for one in trees):
        return f"a split on intervals of {name}"
    cuts = [np.unique(one.threshold[(one.feature == feature) & np.isfinite(one.threshold)]) for one in trees]
    with np.errstate(over="ignore"):
        rounded = np.concatenate([np.unique(own.astype(np.float32)) for own in cuts])
    if np.isinf(rounded).any() or len(rounded) < _LEAST_SHARE_DISTINCT * sum(map(len, cuts)):
        return f"the thresholds of {name}, which float32 can't tell apart"
    return None


def _is_boolean(column: Column) -> bool:
    return column.kind == "category" and column.category_type == "boolean"


def _criterion(model: Model) -> str:
    """Return the name under which scikit-learn's pictures show the impurity."""
    return (
        model.node_criterion.name
        if model.node_criterion and model.node_criterion.in_cart
        else ("gini" if model.is_classifier else "squared_error")
    )


def _described(estimator: Any, model: Model) -> Any:
    """Give the estimator the attributes that say what it was fitted on."""
    estimator.n_features_in_, estimator.n_outputs_ = model.n_features_in_, len(model.targets)
    if hasattr(estimator, "categorical_features"):  # from scikit-learn 1.10
        estimator.is_categorical_ = None
    if model.schema.named:
        estimator.feature_names_in_ = model.feature_names_in_
    if model.is_classifier:
        counts = [target.width for target in model.targets]
        estimator.classes_, estimator.n_classes_ = (
            model.classes_,
            np.array(counts) if counts[1:] else counts[0],
        )
    return estimator


def _nodes(ours: PublicTree, model: Model) -> Any:
    left, right = ours.children_left.copy(), ours.children_right.copy()
    missing_goes_left = ours.missing_go_to_left.copy()
    # A value at the threshold must still go left once it is rounded up.
    threshold = np.maximum(ours.threshold, ours.threshold.astype(np.float32))
    for node in np.flatnonzero(ours.key_count).tolist():
        if_false, if_true = _boolean_branches(ours, node, model.schema.columns[ours.feature[node]])
        threshold[node] = 0.5 if if_false != if_true else np.inf
        if if_false == 1:
            left[node], right[node], missing_goes_left[node] = (
                right[node],
                left[node],
                not missing_goes_left[node],
            )
    nodes = np.zeros(ours.node_count, _tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"], nodes["feature"] = left, right, ours.feature
    nodes["threshold"], nodes["missing_go_to_left"] = threshold, missing_goes_left
    for name in "impurity", "n_node_samples", "weighted_n_node_samples":
        nodes[name] = getattr(ours, name)
    # From scikit-learn 1.10 a tree also takes each column's number of categories, which is -1 for numbers.
    has_kinds = "split_kind" in _tree.NODE_DTYPE.names
    if has_kinds:
        nodes["split_kind"] = np.where(ours.is_leaf, -1, 0)
    categories = [np.full(model.n_features_in_, -1, np.intp)] * has_kinds
    theirs = _tree.Tree(model.n_features_in_, ours.n_classes, ours.n_outputs, *categories)
    values: Floats = np.ascontiguousarray(ours.value)
    theirs.__setstate__(
        {"max_depth": ours.max_depth, "node_count": ours.node_count, "nodes": nodes, "values": values}
    )
    return theirs


def _boolean_branches(ours: Tree, node: int, column: Column) -> Integers:
    """Return the branches of False and of True."""
    branches = dict(zip(*ours.keys_at(node), strict=True))
    codes = (column.codes.get(text, column.new_code) for text in ("False", "True"))
    return np.array([branches.get(code, ours.heaviest_branch[node]) for code in codes])
