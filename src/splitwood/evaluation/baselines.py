"""The baselines that `compare` holds the trees against: a constant prediction, and a linear model.

Each returns (n_test_rows, n_classes) probabilities, or (n_test_rows, 1) numbers.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from splitwood.arrays import Floats
from splitwood.data.encoding import encode, learn_schema
from splitwood.data.source import open_source
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.training_table import TrainingTable

# Rarer categories share one column.
_MOST_CATEGORIES = 200


def constant(data: TrainingTable, train: Sample, test: Sample) -> Floats:
    model = DummyRegressor() if data.classes is None else DummyClassifier()
    return _fit_and_predict(model, data, train, np.zeros((len(train), 1)), np.zeros((len(test), 1)))


def linear(data: TrainingTable, train: Sample, test: Sample) -> Floats:
    if (train.y == train.y[0]).all():
        return constant(data, train, test)
    schema, seen = learn_schema(open_source(train.table), data.categorical)
    unseen = encode(schema, open_source(test.table), range(len(seen)))
    is_category = np.array([column.kind == "category" for column in schema.columns])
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
    weights = None if train.weights is None else train.weights / train.weights.mean()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # 500 steps are near enough for a baseline
        model.fit(seen, train.truth(data.classes).values, weights)
    if data.classes is None:
        return model.predict(unseen)[:, None]
    shares = np.zeros((unseen.shape[0], len(data.classes)))
    shares[:, model.classes_] = model.predict_proba(unseen)
    return shares
