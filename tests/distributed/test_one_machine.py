"""A partitioned table, with no cluster."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import numbers
from splitwood.data import bins
from splitwood.distributed import bin_mapper, fitting
from spread import (
    CASES,
    FEATURES,
    QUICK,
    Booster,
    NumberBooster,
    Tree,
    assert_same_fit,
    file_of,
    partition_at,
    shop,
)

TABLE = shop()
ENDS = [0, 700, 700, 701, 4000]


@pytest.mark.parametrize(("estimator", "target", "columns"), CASES, ids=str)
def test_the_model_is_that_of_the_whole_table(estimator, target, columns):
    assert_same_fit(estimator, TABLE, target, ENDS, **columns)


@pytest.mark.parametrize(
    "estimator",
    [Booster(**QUICK), Tree(max_bins=255, max_depth=5), sw.ExtraTreesClassifier(2, max_bins=99)],
    ids=str,
)
def test_a_long_table_s_sampled_bins_and_bytes_by_row(estimator, monkeypatch):
    for name, value in {"MOST_ROWS_DRAWN": 1200, "_FEWEST_ROWS_DRAWN": 1, "_FEW_VALUES": 10}.items():
        monkeypatch.setattr(bins, name, value)
    monkeypatch.setattr(bin_mapper, "MOST_CELLS_HELD_TWICE", 0)
    assert_same_fit(estimator, TABLE, "two", ENDS, sample_weight="weight")
    assert_same_fit(estimator, TABLE.assign(seller=TABLE["items"]), "two", [2500])


@pytest.mark.parametrize("spread", [np.asarray, lambda y: da.from_array(y, chunks=170)])
def test_arrays_in_any_chunks(spread):
    X, y = numbers(1000)
    model = NumberBooster(**QUICK).fit(da.from_array(X, chunks=(300, 3)), spread(y))
    assert file_of(model) == file_of(NumberBooster(**QUICK).fit(X, y))


def test_predictions_are_lazy():
    model, read = Tree(max_depth=3).fit(TABLE[FEATURES], TABLE[["two", "city"]].fillna("none")), []
    frame = partition_at(TABLE, ENDS).map_partitions(
        lambda partition: read.append(1) or partition, meta=TABLE.iloc[:0]
    )
    labels, shares, leaves = model.predict(frame), model.predict_proba(frame), model.apply(frame)
    assert not read
    np.testing.assert_array_equal(labels.compute(), model.predict(TABLE))
    np.testing.assert_array_equal(shares[1].compute(), model.predict_proba(TABLE)[1])
    np.testing.assert_array_equal(frame.assign(leaf=leaves).compute().leaf, model.apply(TABLE))
    with pytest.raises(ValueError, match="The table lacks"):
        model.predict(frame[["weight"]])


def test_a_forest_s_lazy_quantiles():
    X, y = numbers()
    model = sw.RandomForestRegressor(5).fit(X, y)
    found = model.predict_quantiles(da.from_array(X, chunks=(200, 2)), [0.1, 0.9])
    assert found.shape == (500, 2)
    np.testing.assert_array_equal(found.compute(), model.predict_quantiles(X, [0.1, 0.9]))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Tree(), "tries every threshold .* Set max_bins=255"),
        (Tree(max_bins=9, missing="surrogate"), "missing='surrogate'"),
        (Tree(max_bins=9, prune="reduced_error"), "prune='reduced_error'"),
        (Tree(max_bins=9, cv=[([0], [1])]), "A splitter"),
        (Booster(warm_start=True), "warm_start"),
        (Booster(weight_type="frequency"), "frequency"),
        (sw.C45Classifier(), "C4.5"),
        (sw.CHAIDClassifier(), "CHAID"),
        (sw.AdaBoostClassifier(), "AdaBoost"),
        (sw.StackingClassifier(), "Stacking"),
    ],
    ids=str,
)
def test_what_needs_all_the_rows_says_so_and_reads_none(estimator, message):
    frame = partition_at(TABLE, ENDS).map_partitions(lambda partition: 1 / 0, meta=TABLE.iloc[:0])
    with pytest.raises(ValueError, match=message) as refusal:
        estimator.fit(frame[FEATURES], frame.two)
    assert "all the rows in one place" in str(refusal.value)


def test_bins_that_would_not_fit_are_refused_before_they_are_made(monkeypatch):
    monkeypatch.setattr(fitting, "free_memory", lambda: 100_000)
    monkeypatch.delattr(fitting, "make_bin_mapper")
    frame = partition_at(TABLE, ENDS)
    with pytest.raises(ValueError, match=r"5,000 rows needs about .* even as bins.*Dask cluster"):
        Booster().fit(frame[FEATURES], frame.two)


def test_partitions_that_do_not_match():
    frame = partition_at(TABLE, ENDS)
    with pytest.raises(ValueError, match="X has 6 partitions and y has 2"):
        Booster().fit(frame[FEATURES], partition_at(TABLE, [10]).two)
    with pytest.raises(ValueError, match="no rows"):
        Booster().fit(*(partition_at(TABLE[:0], [0])[names] for names in (FEATURES, "two")))
    with pytest.raises(ValueError, match="every row a weight of zero"):
        Booster().fit(frame[FEATURES], frame.two, frame.weight * 0)
    mixed = partition_at(pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]}), [2])
    texts = mixed.map_partitions(
        lambda partition: partition.astype({"x": str}) if partition.index[0] else partition,
        meta=mixed._meta,
        enforce_metadata=False,
    )
    with pytest.raises(ValueError, match="'x' is of kind number in one partition"):
        Booster().fit(texts[["x"]], texts.y)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [(Tree(max_depth=3), "two"), (sw.DecisionTreeRegressor(max_depth=3), ["number", "count"])],
    ids=str,
)
def test_scores_after_a_shuffle(estimator, target):
    estimator.fit(TABLE[FEATURES], TABLE[target])
    frame = partition_at(TABLE, ENDS).shuffle("items")
    expected = estimator.score(TABLE, TABLE[target], TABLE.weight)
    assert estimator.score(frame[FEATURES], frame[target], frame.weight) == pytest.approx(expected)


def test_other_methods_are_lazy_or_refused():
    model, frame = Booster(**QUICK).fit(TABLE[FEATURES], TABLE.two), partition_at(TABLE, ENDS)
    np.testing.assert_array_equal(model.decision_function(frame).compute(), model.decision_function(TABLE))
    for ask in model.decision_path, lambda X: sw.shap_values(model, X):
        with pytest.raises(ValueError, match="all the rows in one place"):
            ask(frame)
