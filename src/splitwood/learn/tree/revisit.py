"""Every method by name, and the way back from a model to the estimator that made it."""

from typing import Any

import numpy as np

from splitwood.data.encoding import encode, encode_anew
from splitwood.data.source import open_source
from splitwood.data.targets import read_targets_anew
from splitwood.data.training_set import TrainingSet
from splitwood.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from splitwood.estimators.bagging import BaggingClassifier, BaggingRegressor
from splitwood.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from splitwood.estimators.c45 import C45Classifier
from splitwood.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from splitwood.estimators.chaid import CHAIDClassifier, CHAIDRegressor
from splitwood.estimators.forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from splitwood.estimators.id3 import ID3Classifier, ID3Regressor
from splitwood.estimators.lookahead import LookaheadTreeClassifier, LookaheadTreeRegressor
from splitwood.estimators.single_tree import TreeEstimator
from splitwood.estimators.stacking import StackingClassifier, StackingRegressor
from splitwood.learn.parameters import restored
from splitwood.model.fitted import Model

ESTIMATORS: dict[str, dict[str, Any]] = {
    "cart": {"classification": DecisionTreeClassifier, "regression": DecisionTreeRegressor},
    "id3": {"classification": ID3Classifier, "regression": ID3Regressor},
    "c45": {"classification": C45Classifier},
    "chaid": {"classification": CHAIDClassifier, "regression": CHAIDRegressor},
    "lookahead": {"classification": LookaheadTreeClassifier, "regression": LookaheadTreeRegressor},
    "forest": {"classification": RandomForestClassifier, "regression": RandomForestRegressor},
    "extra-trees": {"classification": ExtraTreesClassifier, "regression": ExtraTreesRegressor},
    "bagging": {"classification": BaggingClassifier, "regression": BaggingRegressor},
    "adaboost": {"classification": AdaBoostClassifier, "regression": AdaBoostRegressor},
    "boosting": {"classification": GradientBoostingClassifier, "regression": GradientBoostingRegressor},
    "stacking": {"classification": StackingClassifier, "regression": StackingRegressor},
}


def estimator_for(method: str, task: str) -> Any:
    if task not in ESTIMATORS[method]:
        able = ", ".join(name for name, tasks in ESTIMATORS.items() if task in tasks)
        raise ValueError(f"{method} can't do {task}. These methods can: {able}.")
    return ESTIMATORS[method][task]


def revisit(
    model: Model, X: Any, y: Any, sample_weight: Any, whole: bool = True, groups: Any = None
) -> tuple[TreeEstimator, TrainingSet]:
    """An unfitted twin of the model's estimator, and a table in the model's codes.

    Unless `whole`, the columns that the tree doesn't test come back as zeros, and new levels stay unknown.
    """
    if X is None or y is None:
        raise ValueError("This needs a table: pass X and y.")
    estimator = estimator_for(model.method, "classification" if model.is_classifier else "regression")()
    estimator.set_params(**restored(model.parameters))
    if model.parameters.get("criterion") == "auto":  # which another table might settle otherwise
        estimator.set_params(criterion=model.criterion)
    if signs := model.parameters.get("monotonic_cst"):  # an untested column may have lost its order
        pairs = zip(signs, model.schema.columns, strict=True)
        estimator.set_params(monotonic_cst=[sign * (column.kind != "category") for sign, column in pairs])
    estimator._check_parameters()
    source = open_source(X)
    if source.rows == 0:
        raise ValueError("The table has no rows.")
    if whole:
        schema, columns = encode_anew(model.schema, source)
    else:
        schema, unread = model.schema, np.zeros(source.rows, dtype=np.float32)
        used = dict(zip(model.used_features, encode(schema, source, model.used_features), strict=True))
        columns = [used.get(feature, unread) for feature in range(model.n_features_in_)]
    targets, encoded = read_targets_anew(model.targets, y, source.rows)
    return estimator, estimator._training_set(schema, columns, targets, encoded, sample_weight, groups)
