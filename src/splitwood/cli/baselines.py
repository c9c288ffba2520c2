"""What `compare` holds the trees against: a constant guess, and a linear model."""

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

from splitwood.arrays import Floats, Integers
from splitwood.cli.dataset import Dataset
from splitwood.table.encoding import learn_schema
from splitwood.table.source import open_source

# Rarer levels share one column, so that the linear model can't memorise them.
_FEWEST_ROWS_PER_LEVEL, _MOST_LEVELS = 10, 200


class Baselines:
    """Each method gives test rows x classes, or x 1 for a number."""

    def __init__(self, data: Dataset) -> None:
        schema, columns = learn_schema(open_source(data.table), data.categorical)
        self._table, self._is_category = (
            np.column_stack(columns),
            np.array([column.kind == "category" for column in schema.columns]),
        )
        self._y, self._classes = data.y, 0
        if data.task == "classification":
            labels, self._y = np.unique(data.y, return_inverse=True)
            self._classes = len(labels)
        self._weights = np.ones(len(data.y)) if data.weights is None else data.weights

    def guess(self, train: Integers, test: Integers) -> Floats:
        model = DummyClassifier() if self._classes else DummyRegressor()
        return self._fit_and_predict(model, train, self._table[train, :1], self._table[test, :1])

    def linear(self, train: Integers, test: Integers) -> Floats:
        if len(np.unique(self._y[train])) == 1:
            return self.guess(train, test)
        numbers = make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
            MaxAbsScaler(),
            StandardScaler(),
        )
        levels = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            min_frequency=_FEWEST_ROWS_PER_LEVEL,
            max_categories=_MOST_LEVELS,
        )
        encoder = make_column_transformer((numbers, ~self._is_category), (levels, self._is_category))
        model = LogisticRegression(max_iter=500) if self._classes else Ridge()
        return self._fit_and_predict(
            model,
            train,
            encoder.fit_transform(self._table[train].astype(float)),
            encoder.transform(self._table[test].astype(float)),
        )

    def _fit_and_predict(self, model: Any, train: Integers, seen: Any, unseen: Any) -> Floats:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # 500 steps are near enough for a baseline
            model.fit(seen, self._y[train], self._weights[train] / self._weights[train].mean())
        if not self._classes:
            return model.predict(unseen)[:, None]
        shares = np.zeros((unseen.shape[0], self._classes))
        shares[:, model.classes_] = model.predict_proba(unseen)
        return shares
