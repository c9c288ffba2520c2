"""The registry of methods. The library, the command and the model file all look methods up here."""

import pkgutil
from dataclasses import dataclass
from typing import Any, Literal

from splitwood.caching import cached_property
from splitwood.wording import quoted, suggestion

Task = Literal["classification", "regression"]
# A single tree; trees grown side by side on samples; trees grown one after another; or a blend of models.
Family = Literal["tree", "bagged", "boosted", "stacked"]


@dataclass(frozen=True)
class Method:
    """A method's names, its classes, and what it can do."""

    name: str  # as in `fit(model=...)`, `--model` and the model file
    title: str
    family: Family
    learner: type | str  # a Learner, or "module:class" so that it is imported on first use
    estimator: str | None = None  # the name of its estimators, less "Classifier" or "Regressor"
    tasks: tuple[Task, ...] = ("classification", "regression")

    @cached_property
    def learner_class(self) -> Any:
        return pkgutil.resolve_name(self.learner) if isinstance(self.learner, str) else self.learner

    def make_learner(self, task: Task, **settings: Any) -> Any:
        """Return this method's learner for the task."""
        return self.learner_class(task=task, **settings)

    def estimator_class(self, task: Task) -> Any:
        """Return the scikit-learn estimator that wraps this method's learner."""
        suffix = "Classifier" if task == "classification" else "Regressor"
        return pkgutil.resolve_name(f"splitwood:{self.estimator}{suffix}")


_TREE, _ENSEMBLE = "splitwood.learn.tree", "splitwood.learn.ensemble"
METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Method("cart", "CART", "tree", f"{_TREE}.cart:Cart", "DecisionTree"),
        Method("id3", "ID3", "tree", f"{_TREE}.id3:ID3", "ID3"),
        Method("c45", "C4.5", "tree", f"{_TREE}.c45:C45", "C45", ("classification",)),
        Method("chaid", "CHAID", "tree", f"{_TREE}.chaid:Chaid", "CHAID"),
        Method("lookahead", "Lookahead tree", "tree", f"{_TREE}.lookahead:LookaheadTree", "LookaheadTree"),
        Method("forest", "Random forest", "bagged", f"{_ENSEMBLE}.forest:RandomForest", "RandomForest"),
        Method("extra-trees", "Extra trees", "bagged", f"{_ENSEMBLE}.forest:ExtraTrees", "ExtraTrees"),
        Method("bagging", "Bagging", "bagged", f"{_ENSEMBLE}.bagging:Bagging", "Bagging"),
        Method("adaboost", "AdaBoost", "boosted", f"{_ENSEMBLE}.adaboost:AdaBoost", "AdaBoost"),
        Method(
            "boosting", "Gradient boosting", "boosted", f"{_ENSEMBLE}.boosting:Boosting", "GradientBoosting"
        ),
        Method("additive", "Additive model", "boosted", f"{_ENSEMBLE}.additive:Additive", "Additive"),
        Method("stacking", "Stacking", "stacked", f"{_ENSEMBLE}.stacking:Stacking", "Stacking"),
    )
}


def find_method(name: str) -> Method:
    """Return the method of this name, or raise a ValueError that suggests one."""
    if name not in METHODS:
        raise ValueError(f"There is no method {quoted(name)}. {suggestion(name, list(METHODS))}")
    return METHODS[name]


def method_of(learner: type) -> Method:
    """Return the method whose learner is this very class."""
    for method in METHODS.values():
        if method.learner in (learner, f"{learner.__module__}:{learner.__name__}"):
            return method
    raise TypeError(f"{learner.__name__} needs an entry in splitwood.methods.METHODS.")


def method_names(family: Family) -> list[str]:
    """Return the names of one family's methods."""
    return [method.name for method in METHODS.values() if method.family == family]
