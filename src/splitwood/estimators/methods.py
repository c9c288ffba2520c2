"""Every method by name, and the way back from a model to the estimator that made it."""

from typing import Any

import numpy as np

from splitwood.estimators.base import TreeEstimator
from splitwood.estimators.c45 import C45Classifier
from splitwood.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from splitwood.estimators.chaid import CHAIDClassifier, CHAIDRegressor
from splitwood.estimators.id3 import ID3Classifier, ID3Regressor
from splitwood.estimators.parameters import ALLOWED, check_parameters, restored
from splitwood.estimators.targets import read_targets
from splitwood.growth.training import TrainingSet
from splitwood.model.fitted import Model, Target
from splitwood.table.encoding import encode, encode_anew
from splitwood.table.source import open_source
from splitwood.wording import quoted

ESTIMATORS: dict[str, dict[str, Any]] = {
    "cart": {"classification": DecisionTreeClassifier, "regression": DecisionTreeRegressor},
    "id3": {"classification": ID3Classifier, "regression": ID3Regressor},
    "c45": {"classification": C45Classifier},
    "chaid": {"classification": CHAIDClassifier, "regression": CHAIDRegressor},
}


def estimator_for(method: str, task: str) -> Any:
    if task not in ESTIMATORS[method]:
        able = ", ".join(name for name, tasks in ESTIMATORS.items() if task in tasks)
        raise ValueError(f"{method} can't do {task}. These methods can: {able}.")
    return ESTIMATORS[method][task]


def revisit(
    model: Model, X: Any, y: Any, sample_weight: Any, whole: bool = True
) -> tuple[TreeEstimator, TrainingSet]:
    """An unfitted twin of the model's estimator, and a table in the model's codes.

    Unless `whole`, the columns that the tree doesn't test come back as zeros, and new levels stay unknown.
    A class that is new to the model gets a code after its own.
    """
    if X is None or y is None:
        raise ValueError("This needs a table: pass X and y.")
    estimator = estimator_for(model.method, "classification" if model.is_classifier else "regression")()
    estimator.set_params(**restored(model.parameters))
    check_parameters(estimator.get_params(), ALLOWED | estimator._allowed)
    source = open_source(X)
    if source.rows == 0:
        raise ValueError("The table has no rows.")
    if whole:
        schema, columns = encode_anew(model.schema, source)
    else:
        schema, unread = model.schema, np.zeros(source.rows, dtype=np.float32)
        used = dict(zip(model.used_features, encode(schema, source, model.used_features), strict=True))
        columns = [used.get(feature, unread) for feature in range(model.n_features_in_)]
    given, encoded = read_targets(y, source.rows, model.is_classifier)
    if len(given) != len(model.targets):
        raise ValueError(f"y has {len(given)} columns, but the model has {len(model.targets)} targets.")
    targets = list(model.targets)
    for output, (target, found) in enumerate(zip(model.targets, given, strict=True)):
        if target.classes is None or found.classes is None:
            continue
        codes = {label: code for code, label in enumerate(target.classes.tolist())}
        if not codes.keys() & set(found.classes.tolist()):
            raise ValueError(f"y holds none of the model's classes, such as {quoted(target.classes[0])}.")
        moved = np.array([codes.setdefault(label, len(codes)) for label in found.classes.tolist()])
        encoded[:, output] = moved[encoded[:, output].astype(np.intp)]
        targets[output] = Target(target.name, np.array(list(codes), dtype=object))
    return estimator, estimator._training_set(schema, columns, tuple(targets), encoded, sample_weight)
