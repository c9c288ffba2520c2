import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import splitwood as sw
from samples import ESTIMATORS, numbers


def expected_failures(estimator):
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    if isinstance(
        estimator, sw.C45Classifier | sw.CHAIDClassifier | sw.CHAIDRegressor | sw.AdaBoostClassifier
    ):
        return dict.fromkeys(names, "weights are rescaled to a number of rows")
    if estimator._method in ("boosting", "stacking"):
        return dict.fromkeys(names, "rows are assigned to folds")
    resamples = getattr(estimator, "bootstrap", isinstance(estimator, sw.AdaBoostRegressor))
    return dict.fromkeys(names, "rows are resampled") if resamples else {}


def small(kind):
    return kind(
        **{
            name: value
            for name, value in (("n_estimators", 8), ("effort", 0.01))
            if name in kind().get_params()
        }
    )


@parametrize_with_checks(
    [
        *(small(kind) for tasks in ESTIMATORS.values() for kind in tasks.values()),
        sw.DecisionTreeClassifier(prune=None),
        sw.DecisionTreeClassifier(prune=None, max_bins=255),
        sw.DecisionTreeRegressor(prune=None, missing="surrogate"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_on_a_raw_table(penguins):
    search = GridSearchCV(
        make_pipeline(sw.DecisionTreeClassifier()), {"decisiontreeclassifier__max_depth": [1, 3]}
    )
    assert search.fit(*penguins).best_params_ == {"decisiontreeclassifier__max_depth": 3}


def test_select_from_model(penguins):
    selector = SelectFromModel(sw.DecisionTreeClassifier(), threshold=0.2).fit(*penguins)
    assert selector.get_feature_names_out().tolist() == ["bill_length_mm", "flipper_length_mm"]


def test_copies_of_a_used_model(penguins):
    X, y = penguins
    model = sw.DecisionTreeClassifier().fit(X, y)
    expected = model.predict_proba(X)
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        np.testing.assert_array_equal(twin.predict_proba(X), expected)


def test_refitting_on_an_array_forgets_the_names(penguins):
    model = sw.DecisionTreeClassifier().fit(*penguins)
    assert model.feature_names_in_[0] == "island"
    assert not hasattr(model.fit([[1], [2]], [0, 1]), "feature_names_in_")


def test_several_targets_keep_their_own_classes_and_types():
    X = numbers()[0]
    Y = pd.DataFrame({"size": np.digitize(X[:, 0], [-1, 1]), "sign": np.where(X[:, 1] > 0, "up", "down")})
    model = sw.DecisionTreeClassifier(prune=None, class_weight=[{0: 2}, {"up": 3}]).fit(X, Y)
    assert model.predict(X).tolist() == Y.to_numpy().tolist()
    assert [shares.shape[1] for shares in model.predict_proba(X)] == model.n_classes_.tolist() == [3, 2]


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize("labels", [["b", "a", "NA"], [True, False, True], [7, -1, 2**60]], ids=str)
def test_labels_come_back_as_given(labels, wrap):
    X = [[0], [1], [2]]
    predicted = sw.DecisionTreeClassifier(prune=None).fit(X, wrap(labels)).predict(X).tolist()
    assert [(label, type(label)) for label in predicted] == [(label, type(label)) for label in labels]
