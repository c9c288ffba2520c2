"""Every export against the library, on random tables and models and on the hard cases."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier

import splitwood as sw
from samples import AWKWARD, numbers
from splitwood.model.stack import Stack
from targets import RUNNERS, check

pytestmark = pytest.mark.parametrize("target", RUNNERS)

FEW = {"n_estimators": 4}
MODELS = [
    sw.DecisionTreeClassifier(prune=None),
    sw.DecisionTreeClassifier(),
    sw.DecisionTreeRegressor(max_depth=4, missing="surrogate"),
    sw.ID3Classifier(),
    sw.ID3Regressor(max_depth=3),
    sw.C45Classifier(prune=None),
    sw.CHAIDClassifier(alpha_split=0.9, alpha_merge=0.5),
    sw.LookaheadTreeClassifier(prune=None, effort=0.01),
    sw.RandomForestClassifier(**FEW),
    sw.RandomForestClassifier(combine="median", max_depth=4, **FEW),
    sw.ExtraTreesClassifier(combine="vote", **FEW),
    sw.BaggingClassifier(sw.C45Classifier(), **FEW),
    sw.AdaBoostClassifier(sw.C45Classifier(max_depth=2), **FEW),
    sw.AdaBoostClassifier(**FEW),
    sw.AdaBoostRegressor(**FEW),
    sw.GradientBoostingClassifier(n_estimators=2),
    sw.GradientBoostingRegressor(n_estimators=2, loss="poisson"),
    sw.StackingClassifier(
        [("a", sw.CHAIDClassifier()), ("b", sw.GradientBoostingClassifier(n_estimators=3))]
    ),
    sw.AdditiveClassifier(),
    sw.AdditiveRegressor(loss="poisson"),
]
START = pd.Timestamp("2024-02-28 23:00")
COLUMNS = {
    "number": lambda codes: codes * 0.1 - 0.3,
    "tiny 'steps'": lambda codes: 0.1 + codes * 2.0**-56,
    "huge": lambda codes: (codes - 3) * 1.7e300,
    'the "text"': lambda codes: codes.map(dict(enumerate(AWKWARD))).where(codes != 7, "never seen"),
    "select": lambda codes: codes * 1.5,
    "day": lambda codes: START.floor("D") + pd.to_timedelta(codes, "D"),
    "moment": lambda codes: (START + pd.to_timedelta(codes * 333_333, "us")).dt.tz_localize("Europe/Oslo"),
    "flag": lambda codes: (codes > 2).astype("boolean").mask(codes.isna()),
    "grade": lambda codes: codes.map(dict(enumerate("gfedcbaz"))),
}


def table(names, rows, missing, rng, is_new):
    codes = pd.DataFrame(rng.integers(0, 7 + is_new, (rows, len(names))).astype(float), columns=names)
    signal = np.sin(codes * (1 + np.arange(len(names)))).sum(axis=1) + rng.normal(0, 0.4, rows)
    codes = codes.mask(rng.random(codes.shape) < missing)
    X = pd.DataFrame({name: COLUMNS[name](codes[name]) for name in names})
    if "grade" in X and not is_new:
        X["grade"] = pd.Categorical(X.grade, list("gfedcba"), ordered=True)
    return X, signal


def on_thresholds(X, model, rng):
    """Move some cells onto a threshold, or the next value to either side."""
    for tree in model.trees[:4]:
        for node in np.flatnonzero(np.isfinite(tree.threshold))[:12]:
            column, threshold = model.schema.columns[tree.feature[node]], tree.threshold[node]
            rows = rng.choice(len(X), 3, replace=False)
            if column.kind == "number":
                X.loc[rows, column.name] = np.nextafter(threshold, [-np.inf, threshold, np.inf])
            elif column.kind == "date":
                moments = pd.to_datetime(
                    round(threshold * 1e6) + np.arange(-1, 2), unit="us", utc=column.name == "moment"
                )
                X.loc[rows, column.name] = moments.tz_convert("Europe/Oslo") if moments.tz else moments
    return X


@pytest.mark.parametrize("estimator", MODELS, ids=lambda one: repr(one).replace(" ", "")[:50])
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6))
def test_random_tables(target, estimator, seed):
    rng = np.random.default_rng([seed, MODELS.index(estimator)])
    names = rng.choice(list(COLUMNS), rng.integers(1, 6), replace=False).tolist()
    X, signal = table(names, 120, rng.choice([0, 0.15]), rng, False)
    estimator, y = (
        clone(estimator).set_params(categorical_features=["select"] * ("select" in X)),
        np.exp(signal / 2),
    )
    if is_classifier(estimator):
        labels = [["it's", '"b"', "c\\"], [False, True], [-1, 7], ["no", "yes"]][rng.integers(4)]
        y = np.array(labels)[pd.qcut(signal, len(labels), labels=False)]
        decisions = [{}, {"costs": {labels[0]: 3}}, {"threshold": 0.25} if len(labels) == 2 else {}]
        estimator.set_params(**decisions[rng.integers(3)])
    model = estimator.fit(X, y).model_
    new = on_thresholds(table(names, 60, 0.15, rng, True)[0], model, rng)
    for name in {'the "text"', "grade"} & {*names}:
        new.loc[:1, name] = ["", "#N/A"]
    check(target, model, new)


def frame(X):
    return pd.DataFrame(X).astype(float).add_prefix("x")


@pytest.mark.parametrize(
    "estimator",
    [
        sw.DecisionTreeClassifier(),
        sw.RandomForestClassifier(2),
        sw.GradientBoostingClassifier(),
        sw.DecisionTreeRegressor(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("y", [[1, 1, 1, 1], [0, 1, 0, 1]], ids=["one class", "a tie"])
def test_one_leaf(target, estimator, y):
    check(target, estimator.fit(X := frame([[0]] * 4), y), X)


@pytest.mark.parametrize(
    "estimator",
    [
        sw.DecisionTreeClassifier(max_depth=3),
        sw.DecisionTreeRegressor(max_depth=3),
        sw.RandomForestClassifier(3, max_depth=3, combine="median"),
        sw.RandomForestClassifier(3, max_depth=3),
        sw.RandomForestRegressor(3, max_depth=3),
    ],
    ids=repr,
)
def test_several_targets(target, estimator):
    X, z = numbers(100)
    check(
        target,
        estimator.fit(frame(X), pd.DataFrame({"a": (z > 0) * 1, "b": np.digitize(X[:, 3], [-1, 1])})),
        frame(X),
    )


def test_a_very_deep_tree(target):
    X = frame(np.arange(2500)[:, None])
    model = sw.DecisionTreeClassifier(prune=None).fit(X, np.arange(2500) % 2)
    assert model.get_depth() > 2000
    check(target, model, X[::50])


@pytest.mark.parametrize(
    "estimator", [sw.DecisionTreeRegressor(prune=None), sw.RandomForestRegressor(2)], ids=repr
)
def test_a_bushy_tree(target, estimator):
    X = frame(np.arange(2048)[:, None])
    check(target, estimator.fit(X, X.x0), X[::9])


def test_a_deep_tree_that_shares_missing_values(target):
    X, z = numbers(4000)
    X = frame(X).mask(np.random.default_rng(0).random(X.shape) < 0.1)
    model = sw.C45Classifier(prune=None).fit(X, np.digitize(z, [-1, -0.3, 0.3, 1]))
    assert model.get_depth() > 12
    check(target, model, X[:60])


def test_thousands_of_trees(target):
    X, z = numbers(200)
    check(
        target,
        sw.GradientBoostingRegressor(n_estimators=2500, max_depth=1, early_stopping=False).fit(frame(X), z),
        frame(X[:20]),
    )


def test_many_classes(target):
    X = frame(np.arange(450)[:, None])
    check(
        target,
        sw.GradientBoostingClassifier(n_estimators=2, early_stopping=False).fit(X, np.arange(450) // 3),
        X[::20],
    )


def test_a_stack_whose_booster_target_encodes_many_categories(target):
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 300, 1500)
    X, y = (
        pd.DataFrame({"shop": shops.astype(str), "code": shops % 280}),
        rng.normal(size=300)[shops] + rng.normal(size=1500),
    )
    members = [("a", sw.DecisionTreeRegressor()), ("b", sw.GradientBoostingRegressor(n_estimators=10, cv=2))]
    model = sw.StackingRegressor(members, categorical_features=["code"]).fit(X, y)
    members = tuple(member.model_ for member in model.estimators_)
    model = replace(model.model_, structure=Stack(members, np.array([0.25, 0.75])))
    check(
        target,
        model,
        pd.concat([X[:60], pd.DataFrame({"shop": ["new", None], "code": [999, 3]})], ignore_index=True),
    )


def test_spellings_that_a_file_merged(target, cli):
    Path("t.csv").write_text("town,y\n" + "Oslo,a\noslo,a\nOslo,a\n Bern ,b\nBern,b\nRiga,b\n" * 9)
    cli("fit", "t.csv", "--target", "y", "-o", "model")
    X = pd.DataFrame({"town": ["Oslo", "oslo", " Bern ", "OSLO", None]})
    assert sw.load("model").predict(X)[:3].tolist() == ["a", "a", "b"]
    check(target, sw.load("model"), X)


def test_a_column_named_like_an_output(target):
    X = pd.DataFrame({"leaves": [1.0, 2, 3, 4], "value": [0.0, 1, 0, 1], "t": 0.0})
    for estimator in sw.DecisionTreeRegressor(prune=None), sw.RandomForestRegressor(3):
        check(target, estimator.fit(X, [1, 5, 2, 9]), X)
