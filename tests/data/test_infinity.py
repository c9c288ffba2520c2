"""Infinity in a column of numbers is its largest value."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import splitwood as sw
from splitwood.io import chunks
from spread import file_of, partition_at

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MODELS = [
    sw.DecisionTreeClassifier(),
    sw.DecisionTreeClassifier(prune=None, max_bins=16),
    sw.DecisionTreeClassifier(prune=None, splitter="random"),
    sw.DecisionTreeClassifier(prune=None, splitter="random", max_bins=16),
    sw.DecisionTreeClassifier(prune=None, missing="surrogate"),
    sw.DecisionTreeClassifier(prune=None, missing="surrogate", max_bins=16),
    sw.ID3Classifier(),
    sw.C45Classifier(),
    sw.BaggingClassifier(sw.C45Classifier(), 3),
    sw.CHAIDClassifier(),
    sw.LookaheadTreeClassifier(effort=0.01),
    sw.RandomForestClassifier(9),
    sw.ExtraTreesClassifier(9),
    sw.BaggingClassifier(n_estimators=5),
    sw.AdaBoostClassifier(n_estimators=9),
    sw.GradientBoostingClassifier(n_estimators=30),
]


def ratios(finite, dtype=float):
    x = np.r_[np.full(100, -np.inf), np.resize(finite, 300), np.full(100, np.inf)].astype(dtype)
    return pd.DataFrame({"ratio": x, "twin": -x}), np.repeat(["low", "finite", "high"], [100, 300, 100])


@pytest.mark.parametrize("estimator", MODELS, ids=repr)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "finite", [[0], [1, 1 + 1e-6, 5], np.linspace(-7, 30, 300)], ids=["one", "few", "many"]
)
def test_every_method_separates_it_from_the_finite_values(estimator, dtype, finite, tmp_path):
    X, y = ratios(finite, dtype)
    sw.save(clone(estimator).fit(X, y), tmp_path / "m")
    model = sw.load(tmp_path / "m")
    assert (model.predict(X) == y).all()
    ends = np.concatenate([np.r_[tree.threshold, tree.keys] for tree in model.trees])
    assert np.abs(ends[np.isfinite(ends)]).max() <= 60


@pytest.mark.parametrize("estimator", MODELS, ids=repr)
def test_nothing_but_infinities_and_missing_values(estimator):
    X, y = np.repeat([-np.inf, np.inf, np.nan], 50)[:, None], np.repeat(list("abb"), 50)
    assert clone(estimator).fit(X, y).predict([[-np.inf], [-9], [9], [np.inf]]).tolist() == list("aabb")


def test_rules_and_pictures_show_finite_thresholds():
    model = sw.DecisionTreeClassifier().fit(*ratios([1, 2, 3]))
    for export in sw.export_text, sw.export_rules, sw.export_dot, sw.export_svg:
        assert "4.5" in (text := export(model))
        assert not re.search(r"\b(inf|nan)\b", text)


def test_sparse():
    X, y = ratios([0, 0, 2])
    for estimator in sw.DecisionTreeClassifier(), sw.RandomForestClassifier(5), sw.ExtraTreesClassifier(5):
        assert (estimator.fit(table := sparse.csr_array(X), y).predict(table) == y).all()


def test_partitions():
    X, y = ratios(np.linspace(-7, 30, 300))
    whole, partitioned = (
        sw.GradientBoostingClassifier(n_estimators=3, max_bins=16).fit(one[["ratio"]], one.y)
        for one in (X.assign(y=y), partition_at(X.assign(y=y), [100, 450]))
    )
    assert file_of(partitioned) == file_of(whole)


@pytest.mark.parametrize("unit", ["", "%"])
@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_file(cli, monkeypatch, unit, in_chunks):
    if in_chunks:
        monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 700)
    X, y = ratios([1, 2, 3])
    cells = [f"{value}{unit * np.isfinite(value).item()}" for value in X.ratio]
    pd.DataFrame({"ratio": cells, "y": y}).to_csv("t.csv", index=False)
    cli("fit", "t.csv", "--target", "y", "--set", "max_bins=9", "-o", "m")
    assert cli("predict", "m", "t.csv").table.prediction.tolist() == pd.read_csv("t.csv").y.tolist()


def test_a_target_or_a_weight_is_still_refused(cli):
    X, values = np.arange(30)[:, None], np.r_[np.inf, np.arange(29) / 7]
    with pytest.raises(ValueError, match="infinity"):
        sw.DecisionTreeRegressor().fit(X, values)
    with pytest.raises(ValueError, match="infinite"):
        sw.DecisionTreeRegressor().fit(X, X[:, 0], values)
    pd.DataFrame({"x": X[:, 0] % 7, "v": values, "y": X[:, 0] % 2}).to_csv("t.csv", index=False)
    assert "infinit" in cli("fit", "t.csv", "--target", "v", ok=False).err
    assert "infinit" in cli("fit", "t.csv", "--target", "y", "--weight", "v", ok=False).err
    pd.DataFrame({"x": X[:, 0] % 7, "v": X[:, 0] / 3}).to_csv("finite.csv", index=False)
    cli("fit", "finite.csv", "--target", "v", "-o", "m")
    assert "infinit" in cli("evaluate", "m", "t.csv", ok=False).err
    pd.DataFrame({"x": X[:, 0] % 7, "v": [1, np.inf] * 15}).to_csv("few.csv", index=False)
    assert "infinit" in cli("fit", "few.csv", "--target", "v", ok=False).err
