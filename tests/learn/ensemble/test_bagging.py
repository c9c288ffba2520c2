import numpy as np
import pytest
from sklearn import tree as sklearn_tree

import splitwood as sw
from samples import mixed, numbers, orders

TREES = [
    None,
    sw.DecisionTreeClassifier(cv=3),
    sw.DecisionTreeClassifier(max_depth=4, missing="surrogate"),
    sw.DecisionTreeClassifier(max_depth=4, max_bins=8, max_features=1),
    sw.DecisionTreeClassifier(max_depth=4, max_features=1),
    sw.ID3Classifier(),
    sw.C45Classifier(),
    sw.CHAIDClassifier(min_samples_leaf=5, min_samples_split=10),
]


@pytest.mark.parametrize("kind", [sw.BaggingClassifier, sw.AdaBoostClassifier])
@pytest.mark.parametrize("tree", TREES, ids=str)
def test_any_tree_learns_and_is_saved(kind, tree, tmp_path):
    X = orders(600)
    y = X.pop("late")
    model = kind(tree, n_estimators=12).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.8
    sw.save(model, tmp_path / "a")
    loaded = sw.load(tmp_path / "a")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    sw.save(loaded, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("tree", TREES, ids=str)
def test_each_tree_sees_only_its_columns(tree):
    X, y = mixed(1000)
    model = sw.BaggingClassifier(tree, 12, max_features=0.5, categorical_features=[2, 3]).fit(X, y)
    used = [member.tested_features() for member in model.model_.trees]
    assert max(map(len, used)) == 2
    assert len(set().union(*used)) >= 3


@pytest.mark.parametrize("tree", [sw.DecisionTreeClassifier(max_depth=3), sw.C45Classifier()], ids=str)
@pytest.mark.parametrize("count", [5, 6])
def test_mean_median_and_vote(tree, count):
    X, y = mixed()
    models = {
        how: sw.BaggingClassifier(tree, count, combine=how).fit(X, y) for how in ("mean", "median", "vote")
    }
    shares = np.array([member.predict_proba(X) for member in models["mean"].estimators_])
    medians = np.median(shares, axis=0)
    medians = np.where(medians.any(axis=1, keepdims=True), medians, shares.mean(axis=0))
    expected = {
        "mean": shares.mean(axis=0),
        "median": medians / medians.sum(axis=1, keepdims=True),
        "vote": np.eye(3)[shares.argmax(axis=2)].mean(axis=0),
    }
    for how, model in models.items():
        np.testing.assert_allclose(model.predict_proba(X), expected[how], atol=1e-12)


@pytest.mark.parametrize("combine", ["mean", "median"])
def test_out_of_bag_predictions_use_only_the_trees_that_missed_the_row(combine):
    # Each row has a target of its own, so a tree saw exactly the rows that it gets right.
    X, y = np.arange(30_001.0)[:, None], np.random.default_rng(0).normal(size=30_001)
    with pytest.warns(UserWarning, match="leaves out") as caught:
        model = sw.BaggingRegressor(n_estimators=4, combine=combine, oob_score=True).fit(X, y)
    assert caught[0].filename == __file__
    predictions = np.ma.array([member.predict(X) for member in model.estimators_])
    predictions[predictions == y] = np.ma.masked
    expected = getattr(np.ma, combine)(predictions, axis=0)
    np.testing.assert_allclose(model.oob_prediction_, expected.filled(np.nan))
    assert model.oob_score_ == pytest.approx(1 - ((expected - y) ** 2).mean() / y[~expected.mask].var())


def test_out_of_bag_predictions_across_batches():
    X, y = numbers(9001)
    model = sw.RandomForestRegressor(
        300, max_samples=50, max_depth=1, oob_score=lambda truth, predicted: np.abs(truth - predicted).max()
    ).fit(X, y)
    assert model.oob_score_ == np.abs(y - model.oob_prediction_).max()
    np.testing.assert_allclose(model.oob_prediction_, model.predict(X), atol=0.1)


@pytest.mark.parametrize(
    "tree",
    [None, sw.DecisionTreeClassifier(max_depth=5, missing="surrogate"), sw.ID3Classifier(max_depth=4)],
    ids=str,
)
def test_find_permuted_leaves_gives_the_rows_that_a_shuffled_column_moves(tree):
    X, y = mixed()
    member = sw.BaggingClassifier(tree, 1, categorical_features=[2, 3]).fit(X, y)[0].model_
    rows = np.arange(300, dtype=np.int32)
    donors = np.random.default_rng(0).permutation(rows)
    places, features, leaves = member.predictor.find_permuted_leaves(member.encode(X, 1), rows, donors)
    for column in range(4):
        found = member.apply(X)
        found[places[features == column]] = leaves[features == column]
        np.testing.assert_array_equal(found, member.apply(np.where(np.arange(4) == column, X[donors], X)))


@pytest.mark.parametrize("kind", [sw.RandomForestClassifier, sw.RandomForestRegressor])
def test_an_id_looks_important_by_impurity_but_not_when_shuffled(kind):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 2, 3000), rng.permutation(3000)]
    y = rng.random(3000) < 0.2 + 0.6 * X[:, 0]
    model = kind(50, oob_importance=True).fit(X, y)
    assert model.feature_importances_[1] > 0.5
    # Shuffling leaves no skill, which costs twice the 36% of the variance that the column explains.
    assert model.oob_importances_ == pytest.approx([0.72, 0], abs=0.07)


def test_thousands_of_columns_are_screened():
    X = np.random.default_rng(0).normal(size=(600, 2000))
    model = sw.RandomForestClassifier(60, oob_importance=True).fit(X, X[:, 7] + X[:, 1500] > 0)
    assert set(model.oob_importances_.argsort()[-2:]) == {7, 1500}


def test_the_trees_own_columns_and_class_weights_count():
    X, y = mixed(classes=2)
    tree = sw.DecisionTreeClassifier(max_depth=3, categorical_features=[2], class_weight={0: 1e-9, 1: 1})
    model = sw.BaggingClassifier(tree, 3, bootstrap=False).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), tree.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("kind", [sw.BaggingClassifier, sw.AdaBoostClassifier])
@pytest.mark.parametrize(
    "tree",
    [sklearn_tree.DecisionTreeClassifier(), sw.DecisionTreeRegressor(), sw.RandomForestClassifier(), "cart"],
    ids=str,
)
def test_other_estimators_are_refused(kind, tree):
    with pytest.raises(ValueError, match="single Splitwood tree for the same task"):
        kind(tree).fit(*mixed())


def test_a_lookahead_tree_keeps_to_its_columns():
    bag = sw.BaggingRegressor(sw.LookaheadTreeRegressor(prune=None), 3, max_features=1).fit(*numbers(300))
    assert [len(tree.tested_features()) for tree in bag.model_.trees] == [1, 1, 1]


@pytest.mark.parametrize(
    "model",
    [
        sw.RandomForestRegressor(3, min_samples_leaf=0.05, max_samples=0.5),
        sw.BaggingRegressor(sw.DecisionTreeRegressor(prune=None, min_samples_leaf=0.05), 3),
        sw.AdaBoostRegressor(sw.DecisionTreeRegressor(prune=None, min_samples_leaf=0.05), n_estimators=3),
    ],
)
def test_a_fractional_leaf_size_is_a_share_of_the_table(model):
    assert min(tree.n_node_samples.min() for tree in model.fit(*numbers(2000)).model_.trees) >= 100
