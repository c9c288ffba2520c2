"""A tree that keeps only the classes that each node holds behaves as one that keeps them all."""

import pickle

import numpy as np
import pytest

import splitwood as sw
from splitwood.learn.pruning import tree_parts
from splitwood.model import class_shares
from splitwood.model.class_shares import ClassShares

RNG = np.random.default_rng(0)
X = RNG.standard_normal((400, 5))
Y = (X @ [3, 2, 1, 0, 0] + RNG.standard_normal(400)).argsort().argsort() // 40
X[RNG.random(X.shape) < 0.05] = np.nan


@pytest.mark.parametrize(
    "read",
    [
        *(
            lambda values, key=key: values[key]
            for key in (
                0,
                -1,
                slice(2, 5),
                slice(0),
                [4, 1, 1],
                np.eye(2, dtype=int),
                (3, 1),
                (slice(None), 0),
            )
        ),
        lambda values: values.take([2, 0], axis=0),
        lambda values: values.compress(np.arange(6) % 2 == 0, axis=0),
        lambda values: values[np.arange(6) % 2 == 0],
        lambda values: 2 * values.reshape(6, -1).T,
        lambda values: np.concatenate([values, 1 - values]),
        lambda values: np.asarray(pickle.loads(pickle.dumps(values))),
    ],
)
def test_it_reads_as_the_array(read):
    values = np.random.default_rng(0).random((6, 2, 4)).round()
    shares = ClassShares.join([ClassShares.of(values[:2]), ClassShares.of(values[2:])])
    np.testing.assert_array_equal(read(shares), read(values), strict=True)


@pytest.mark.parametrize(
    ("make", "y"),
    [
        (lambda: sw.DecisionTreeClassifier(prune=None), Y),
        (lambda: sw.DecisionTreeClassifier(prune=None), np.c_[Y, Y % 3]),
        (lambda: sw.DecisionTreeClassifier(), Y),
        (lambda: sw.DecisionTreeClassifier(), np.where(Y > 1, Y, np.arange(400) % 9 + 10)),
        (lambda: sw.DecisionTreeClassifier(size="readable"), Y),
        (lambda: sw.DecisionTreeClassifier(max_leaf_nodes=30, class_weight="balanced"), Y),
        (lambda: sw.DecisionTreeClassifier(prune="reduced_error"), Y),
        (lambda: sw.DecisionTreeClassifier(prune="error_based"), Y),
        (lambda: sw.C45Classifier(), Y),
        (lambda: sw.C45Classifier(prune=None), Y),
        (lambda: sw.ID3Classifier(), Y),
        (lambda: sw.CHAIDClassifier(), Y),
        (lambda: sw.RandomForestClassifier(n_estimators=20, oob_score=True, oob_importance=True), Y),
        (lambda: sw.RandomForestClassifier(n_estimators=3, combine="vote"), np.c_[Y, Y % 3]),
        (lambda: sw.ExtraTreesClassifier(n_estimators=3, combine="median"), Y),
        (lambda: sw.BaggingClassifier(n_estimators=3), Y),
        (lambda: sw.AdaBoostClassifier(n_estimators=3), Y),
    ],
)
def test_models_are_the_same(make, y, monkeypatch, tmp_path):
    expected = make().fit(X, y)
    monkeypatch.setattr(class_shares, "_FEWEST_CELLS", 0)
    for module in tree_parts, class_shares:
        monkeypatch.setattr(module, "VALUES_PER_BATCH", 400)
    found = make().fit(X, y)
    sw.save(found, tmp_path / "model")
    for model in found, sw.load(tmp_path / "model"), pickle.loads(pickle.dumps(found)):
        np.testing.assert_equal(model.predict_proba(X), expected.predict_proba(X))
        np.testing.assert_equal(model.predict(X), expected.predict(X))
        np.testing.assert_equal(model.predict_proba(X[:1]), expected.predict_proba(X[:1]))
    if y.ndim == 1 and getattr(found, "combine", "") != "median":
        np.testing.assert_allclose(
            sw.shap_values(found, X[:5]).values, sw.shap_values(expected, X[:5]).values
        )
        assert sw.export_python(found) == sw.export_python(expected)
    own, other = (getattr(model, "estimators_", [model])[0].tree_ for model in (found, expected))
    assert type(own.value) is type(own.observed) is np.ndarray
    np.testing.assert_equal((own.value, own.observed), (other.value, other.observed))


def test_a_large_tree_keeps_no_array_of_every_class():
    model = sw.DecisionTreeClassifier(prune=None).fit(X, np.arange(400) % 300).model_
    model.predict(X)
    assert model.structure.lists_classes
    assert "tree_" not in vars(model)


def test_they_refuse_to_be_changed_and_give_one_output_of_some_nodes():
    shares = ClassShares.of(values := np.eye(4)[:, None])
    np.testing.assert_array_equal(shares[np.array([3, 1]), 0], values[[3, 1], 0])
    with pytest.raises(ValueError, match="read-only"):
        shares *= 2
    with pytest.raises(ValueError, match="read-only"):
        shares.fill(0)
