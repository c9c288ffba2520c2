"""Gives a caller the model that it needs from a `model` argument, or says why that one won't do."""

from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.methods import method_names
from splitwood.model.decision import make_decision
from splitwood.model.fitted import Model
from splitwood.model.header import decision_to_header
from splitwood.notices import InputError, Option
from splitwood.wording import counted


def model_of(model: Any) -> Model:
    """Return the Model, given either it or a fitted estimator."""
    if isinstance(model, Model):
        return model
    if attribute := getattr(type(model), "_model_attribute", None):
        raise TypeError(f"Expected a model, not a {type(model).__name__}. Pass its .{attribute}.")
    if not hasattr(type(model), "_fitted_model"):
        raise TypeError(f"Expected a Splitwood estimator or a loaded model, not {type(model).__name__}.")
    return model._fitted_model()


def with_decision(model: Any, *, positive: Any = None, threshold: Any = None, costs: Any = None) -> Model:
    """Return a copy of a classifier that decides by another threshold or other costs.

    Its probabilities are the same.

    Parameters
    ----------
    model : fitted estimator or Model
        A classifier with one target.
    positive : class label, default=None
        The positive class. Given alone, it changes what scores and reasons refer to, and no prediction.
    threshold : float, default=None
        For two classes, the least probability at which the positive class is predicted.
    costs : dict, DataFrame or array-like of shape (n_classes, n_classes), default=None
        The cost of each mistake, with the actual classes as rows or keys. The class with the least
        expected cost is predicted. It can't be given with `threshold`.

    Returns
    -------
    Model
        The copy.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit([[0]] * 4, ["no", "no", "no", "yes"])
    >>> tree.predict([[0]]).tolist()
    ['no']
    >>> sw.with_decision(tree, threshold=0.2).predict([[0]]).tolist()
    ['yes']
    """
    fitted = model_of(model)
    if not fitted.is_classifier or len(fitted.targets) > 1:
        raise ValueError("A positive class, a threshold and costs are for one target that has classes.")
    old = fitted.decision
    new = make_decision(fitted.classes_, old.positive, positive, threshold, costs)
    if threshold is None and costs is None:
        if old.threshold is not None and new.positive != old.positive:
            raise ValueError(
                "The model's threshold is for the other class. Give a threshold for this one too."
            )
        new = replace(old, positive=new.positive)
    # The held-out scores count the decisions that it made then.
    if decision_to_header(new) == decision_to_header(old):
        return fitted
    return replace(fitted, decision=new, held_out_scores=None, forward_scores=None)


def tree_of(model: Any, number: int | None, how_to_choose: str = "tree=0") -> Model:
    """Return a single tree's model, or the numbered tree of an ensemble."""
    fitted = model_of(model)
    count = len(fitted.trees)
    if number is None and fitted.is_ensemble:
        raise ValueError(f"The model has {counted(count, 'tree')}. Say which, such as {how_to_choose}.")
    if number is not None and (not isinstance(number, int | np.integer) or not 0 <= number < count):
        raise ValueError(f"There is no tree {number!r}. The model's trees are 0 to {count - 1}.")
    return fitted if number is None else fitted.estimators_[number]


def single_tree_of(model: Any, purpose: str) -> Model:
    """Return the model of a single-tree method, or raise a ValueError that names the `purpose`."""
    fitted = model_of(model)
    if fitted.family != "tree":
        raise ValueError(
            f"{purpose} is for a single tree ({', '.join(method_names('tree'))}), not for {fitted.method}."
        )
    return fitted


def additive_model_of(model: Any) -> Model:
    """Return the model, or raise a ValueError if it has no terms."""
    if (fitted := model_of(model)).term_details is None:
        raise InputError(
            "not_additive",
            f"Only an additive model has terms, and this is {fitted.method}. Fit one with ",
            Option("model", "additive"),
            ".",
        )
    return fitted


def check_coverage(model: Model, coverage: Any) -> None:
    """Refuse a coverage that the model has no intervals for."""
    model.require_intervals()
    for intervals in model.intervals:
        intervals.multipliers(coverage)


def require_leaves(model: Model) -> None:
    """Refuse an ensemble, whose leaves don't divide the rows into segments."""
    if model.is_ensemble:
        raise ValueError(
            f"Segments are the leaves of a single tree, and this model has {len(model.trees):,} trees. "
            "Fit a cart or chaid model for them."
        )
