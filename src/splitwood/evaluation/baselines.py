"""The baselines that `compare` holds the trees against: a constant prediction, and a linear model.

Each returns (n_test_rows, n_classes) probabilities, or (n_test_rows, n_quantiles or 1) numbers.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from splitwood.arrays import Floats
from splitwood.data.encoding import encode, learn_schema
from splitwood.data.source import open_source
from splitwood.evaluation.null_models import best_constants, constant_shares, with_offset
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.training_table import TrainingTable

# Rarer categories share one column.
_MOST_CATEGORIES = 200
GLM, LINEAR = "GLM", "linear"


def for_table(data: TrainingTable, by_deviance: bool) -> dict[str, Callable[[Sample, Sample], Floats]]:
    """Return the two baselines by name. Each takes the rows to train on and those to predict."""
    measure = data.measure
    found: dict[str, Callable[[Sample, Sample], Floats]] = {
        "offset alone" if data.offset else "always guess": partial(_constant, data)
    }
    if measure.quantiles or (by_deviance and (measure.power or not data.offset)):
        found[LINEAR if measure.quantiles else GLM] = partial(_glm, data)
    else:
        found[LINEAR if data.classes is None else "logistic"] = partial(_linear, data)
    return found


def _constant(data: TrainingTable, train: Sample, test: Sample) -> Floats:
    seen, unseen = data.truth_of(train), data.truth_of(test)
    if data.classes is None:
        return with_offset(best_constants(seen), unseen)
    if data.offset:
        return constant_shares(seen, unseen)
    totals = np.bincount(seen.values, seen.weights, len(data.classes))
    return np.tile(totals / totals.sum(), (len(test), 1))


def _glm(data: TrainingTable, train: Sample, test: Sample) -> Floats:
    values = test.predict_glm(data.fit_glm(train))
    return _constant(data, train, test) if values is None else values


def _linear(data: TrainingTable, train: Sample, test: Sample) -> Floats:
    if (train.y == train.y[0]).all():
        return _constant(data, train, test)
    schema, seen = learn_schema(open_source(train.table), data.categorical)
    unseen = encode(schema, open_source(test.table), range(len(seen)))
    is_category = np.array([column.kind == "category" for column in schema.columns])
    if train.offset is not None and test.offset is not None:  # scikit-learn's models take it only as a column
        seen, unseen, is_category = [*seen, train.offset], [*unseen, test.offset], np.r_[is_category, False]
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        MaxAbsScaler(),
        StandardScaler(),
    )
    categories = OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        max_categories=_MOST_CATEGORIES,
    )
    encoder = make_column_transformer((numbers, ~is_category), (categories, is_category))
    return _fit_and_predict(
        Ridge() if data.classes is None else LogisticRegression(max_iter=500),
        data,
        train,
        encoder.fit_transform(np.column_stack(seen).astype(float)),
        encoder.transform(np.column_stack(unseen).astype(float)),
    )


def _fit_and_predict(model: Any, data: TrainingTable, train: Sample, seen: Any, unseen: Any) -> Floats:
    truth = train.truth(data.classes)
    weights = None if truth.weights is None else truth.weights / truth.weights.mean()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # 500 steps are near enough for a baseline
        model.fit(seen, truth.values, weights)
    if data.classes is None:
        return model.predict(unseen)[:, None]
    shares = np.zeros((unseen.shape[0], len(data.classes)))
    shares[:, model.classes_] = model.predict_proba(unseen)
    return shares
