"""What `compare` holds the trees against: a constant guess, and a linear model.

Each gives test rows x classes, or x 1 for a number.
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
from splitwood.cli.dataset import Dataset
from splitwood.cli.sample import Sample
from splitwood.data.encoding import encode, learn_schema
from splitwood.data.source import open_source

# Rarer levels share one column.
_MOST_LEVELS = 200


def guess(data: Dataset, train: Sample, test: Sample) -> Floats:
    model = DummyRegressor() if data.classes is None else DummyClassifier()
    return _fit_and_predict(model, data, train, np.zeros((len(train), 1)), np.zeros((len(test), 1)))


def linear(data: Dataset, train: Sample, test: Sample) -> Floats:
    if (train.y == train.y[0]).all():
        return guess(data, train, test)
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
        max_categories=_MOST_LEVELS,
    )
    encoder = make_column_transformer((numbers, ~is_category), (categories, is_category))
    return _fit_and_predict(
        Ridge() if data.classes is None else LogisticRegression(max_iter=500),
        data,
        train,
        encoder.fit_transform(np.column_stack(seen).astype(float)),
        encoder.transform(np.column_stack(unseen).astype(float)),
    )


def _fit_and_predict(model: Any, data: Dataset, train: Sample, seen: Any, unseen: Any) -> Floats:
    weights = None if train.weights is None else train.weights / train.weights.mean()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # 500 steps are near enough for a baseline
        model.fit(seen, train.truth(data.classes).values, weights)
    if data.classes is None:
        return model.predict(unseen)[:, None]
    shares = np.zeros((unseen.shape[0], len(data.classes)))
    shares[:, model.classes_] = model.predict_proba(unseen)
    return shares
