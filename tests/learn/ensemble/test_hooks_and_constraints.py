"""Boosting's `scoring` and callbacks, and interaction constraints."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, make_scorer, mean_absolute_error, roc_auc_score

import splitwood as sw

Classifier, Regressor = sw.GradientBoostingClassifier, sw.GradientBoostingRegressor


def table(rows=900):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 5)), columns=[*"abcde"])
    return X, X.a * X.b + X.a + X.c * (X.d > 0) * np.sign(X.e) + rng.normal(0, 0.5, rows)


def split(X, y):
    return {"X": X[:600], "y": y[:600], "X_val": X[600:], "y_val": y[600:]}


@pytest.mark.parametrize(
    "scoring", ["roc_auc", roc_auc_score, lambda y, p: ("auc", roc_auc_score(y, p), True)]
)
@pytest.mark.parametrize("effort", [0, 2])
def test_the_round_with_the_best_score_is_kept(scoring, effort):
    X, number = table()
    y, seen = np.where(number > 0, "up", "down"), []
    model = Classifier(
        scoring=scoring, effort=effort, n_estimators=12, max_leaf_nodes=4, derive_columns=False
    )
    model.fit(**split(X, y), callbacks=[seen.append])
    scores = [roc_auc_score(y[600:], shares[:, 1]) for shares in model.staged_predict_proba(X[600:])]
    np.testing.assert_allclose(model.validation_score_, scores, atol=1e-4)
    assert [state.round for state in seen] == list(range(1, 13))
    assert model.n_iter_ == np.argmax([state.score for state in seen]) + 1


def test_a_scorer_sees_the_labels_and_the_threshold():
    X, number = table()
    y = np.where(number > 1, "up", "down")
    model = Classifier(scoring=make_scorer(f1_score, pos_label="up"), positive="up", threshold=0.3, effort=0)
    model.set_params(n_estimators=20).fit(**split(X, y))
    found = f1_score(y[600:], model.predict(X[600:]), pos_label="up")
    assert model.validation_score_[-1] == pytest.approx(found, abs=0.02)


def test_a_metric_that_is_better_when_lower_is_minimised():
    X, y = table()
    model = Regressor(scoring=mean_absolute_error, effort=0, n_estimators=30).fit(**split(X, y))
    assert model.n_iter_ > 20
    assert model.validation_score_[-1] == pytest.approx(-mean_absolute_error(y[600:], model.predict(X[600:])))


def test_a_metric_of_raw_scores_says_which_way_is_better():
    def poisson(y, raw):
        return np.exp(raw) - y, np.exp(raw)

    def deviance(y, raw, weight):
        return "nll", np.average(np.exp(raw) - y * raw, weights=weight), False

    X, number = table()
    given = split(X, np.round(5 * np.exp(number / 3)))
    model = Regressor(loss=poisson, scoring=deviance, effort=0, n_estimators=30).fit(**given)
    assert model.n_iter_ > 20
    with pytest.raises(ValueError, match="must say which way is better"):
        model.set_params(scoring=lambda y, raw: deviance(y, raw, None)[1]).fit(**given)


def test_without_validation_rows_the_score_chooses_the_rounds_on_folds():
    def flatness(estimator, X, y):
        return -abs(estimator.predict(X).std() - 0.4)

    X, y = table()
    assert Regressor(scoring=flatness).fit(X, y).predict(X).std() == pytest.approx(0.4, abs=0.15)


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("auc_roc", "isn't a scorer"),
        ("roc_auc", "scoring='roc_auc' failed"),
        (lambda y, predicted: np.nan, r"scoring='lambda\(\)' gave nan"),
        (3, "a scorer's name or a function"),
    ],
)
def test_an_unusable_scoring_is_named(scoring, message):
    with pytest.raises(ValueError, match=message):
        Regressor(scoring=scoring, effort=0).fit(*table(100))


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_callback_ends_the_fit(early_stopping):
    X, y = table()
    seen, model = [], Regressor(early_stopping=early_stopping, effort=0, intervals=True)
    model.fit(X[:600], y[:600], callbacks=[lambda state: state.round == 7, seen.append])
    assert model.n_iter_ == len(seen) == 7
    expected = model.validation_loss_ if early_stopping else model.train_loss_
    np.testing.assert_allclose([state.score for state in seen], -expected)
    low, high = model.predict_interval(X[600:]).T
    assert ((low <= y[600:]) & (y[600:] <= high)).mean() == pytest.approx(0.9, abs=0.05)


def paths(model):
    """Return the sets of the table's own columns that are tested between a root and a leaf."""
    schema, found = model.model_.schema, set()
    names = [*schema.names, *(schema.names[one.sources[0]] for one in schema.derivations)]
    for tree in model.model_.trees:
        above = [frozenset()]
        for node in range(1, tree.node_count):
            above.append(above[tree.parent[node]] | {names[tree.feature[tree.parent[node]]]})
        found.update(above)
    return found


@pytest.mark.parametrize(
    "model",
    [
        Regressor(n_estimators=20, effort=0.1),
        sw.RandomForestRegressor(10),
        sw.RandomForestRegressor(5, criterion="absolute_error", max_features=None, max_depth=6),
        sw.ExtraTreesRegressor(10, max_features=1),
    ],
    ids=repr,
)
def test_a_path_keeps_to_the_columns_that_may_interact(model):
    X, y = table(400)
    found = paths(model.set_params(interaction_cst=[["a", "b"], {1, 2}]).fit(X, y))
    assert frozenset("ab") in found
    assert all(any(path <= set(group) for group in ("ab", "bc", "de")) for path in found)
    assert model.model_.parameters["interaction_cst"] == [[0, 1], [1, 2]]
    for word, most in {"pairwise": 2, "no_interactions": 1}.items():
        assert max(map(len, paths(model.set_params(interaction_cst=word).fit(X, y)))) == most


def test_the_parts_of_a_date_go_with_the_date():
    X, y = table()
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(np.arange(len(X)), "D")
    model = Regressor(interaction_cst=[["day", "a"]], effort=0).fit(X, y + 9 * (X.day.dt.day_of_week == 2))
    assert model.derived_features_
    assert all(path <= {"day", "a"} or path <= set("bcde") for path in paths(model))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([["a", "z"]], "names 'z', which isn't a column"),
        (["a", "b"], "list of groups"),
        ("none", "'pairwise'"),
    ],
)
def test_a_wrong_constraint_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        Regressor(interaction_cst=given).fit(*table(50))
