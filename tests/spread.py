"""What the tests of partitioned tables share."""

import gc
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone

import splitwood as sw
from splitwood.data.dataset import Dataset
from splitwood.distributed.bin_mapper import EncodedRows
from splitwood.distributed.cluster.worker import Worker


def shop(rows=5000):
    """Return a table with every kind of column, sorted by its targets.

    Only the last rows hold one of the categories, and some of the values.
    """
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "price": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(0, 1, rows)),
            "single": rng.normal(size=rows).astype(np.float32),
            "items": rng.poisson(2, rows),
            "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "city": rng.choice(["Oslo", "Rome", "Lima", None], rows),
            "seller": (seller := rng.zipf(1.2, rows) % 600).astype(str),
            "size": pd.Categorical.from_codes(
                size := rng.integers(0, 3, rows), ["S", "M", "L"], ordered=True
            ),
            "flag": rng.random(rows) < 0.3,
        }
    )
    number = (
        np.log(table.price.fillna(2)) * table.single
        + (seller % 3)
        + size * table.flag
        + rng.normal(size=rows)
    )
    table = table.assign(number=1e6 + number, weight=rng.exponential(size=rows) * (rng.random(rows) > 0.1))
    table = table.sort_values("number", ignore_index=True)
    table.loc[rows - 30 :, "city"] = "Kyiv"
    table["late"] = np.where(table.index > 0.9 * rows, table.single, np.nan)
    return table.assign(
        two=np.where(table.index > 0.6 * rows, "yes", "no"),
        many=table.index * 9 // rows,
        count=table.index * 5 // rows,
        amount=np.exp(table.number - 1e6),
        years=0.1 + table.index % 10 / 10,
        prior=np.sin(table.index),
        customer=np.where(rng.random(rows) < 0.05, None, rng.integers(0, 400, rows).astype(str)),
    )


FEATURES = ["price", "single", "items", "day", "city", "seller", "size", "flag", "late"]


def partition_at(table, ends):
    """Return a Dask frame that is cut at the rows `ends`. A repeated end makes an empty partition."""
    pieces = [table.iloc[begin:end] for begin, end in zip([0, *ends], [*ends, len(table)], strict=True)]
    return dd.from_map(
        lambda place: pieces[place], range(len(pieces)), meta=table.iloc[:0], enforce_metadata=False
    )


def file_of(model):
    with TemporaryDirectory() as folder:
        sw.save(model, Path(folder, "model"))
        return Path(folder, "model").read_bytes()


def assert_same_fit(estimator, table, target, ends, **columns):
    """Check that the saved models are equal byte for byte. `columns` name further arguments of fit."""
    whole, partitioned = (
        clone(estimator).fit(
            frame[FEATURES], frame[target], **{key: frame[name] for key, name in columns.items()}
        )
        for frame in (table, partition_at(table, ends))
    )
    values = (one.model_.predict_values(table, offset=columns.get("offset")) for one in (partitioned, whole))
    np.testing.assert_array_equal(*values)
    assert file_of(partitioned) == file_of(whole)
    assert whole.model_.get_n_leaves() > len(whole.model_.trees)
    return whole, partitioned


def leftovers(dask_worker):
    """Return what a worker still holds of a fit."""
    gc.collect()
    held = [type(one).__name__ for one in gc.get_objects() if type(one) in (Dataset, EncodedRows, Worker)]
    return [*held, *dask_worker.data, *dask_worker.state.actors]


class PoissonFunction:
    def __call__(self, y, raw):
        return np.exp(raw) - y, np.exp(raw)

    def __repr__(self):
        return "poisson"  # a function's has its address, and a test's name must be the same in every process


Tree, NumberTree = sw.DecisionTreeClassifier, sw.DecisionTreeRegressor
Booster, NumberBooster = sw.GradientBoostingClassifier, sw.GradientBoostingRegressor
QUICK = {"n_estimators": 3, "max_leaf_nodes": 6, "early_stopping": False}
WEIGHTED, GROUPED = {"sample_weight": "weight"}, {"groups": "customer"}
OFFSET, EXPOSED = {"offset": "prior"}, {"exposure": "years"}
# An estimator, its target, and further columns.
CASES = [
    (Tree(max_bins=255, max_depth=6), "two", {}),
    (Tree(max_bins=1000, max_leaf_nodes=12, criterion="entropy", class_weight="balanced"), "many", WEIGHTED),
    (Tree(max_bins=20, cv=2, min_samples_leaf=30), "two", GROUPED),
    (Tree(max_bins=20, max_depth=4, splitter="random", max_features=3, class_weight={0: 0}), "many", {}),
    (Tree(max_bins=20, max_depth=3, prune="error_based"), "two", WEIGHTED),
    (NumberTree(max_bins=255, cv=3, min_samples_leaf=40), "number", WEIGHTED),
    (NumberTree(max_bins=255, max_depth=5, monotonic_cst={"single": 1}), "number", {}),
    (NumberTree(max_bins=255, max_depth=4, criterion="poisson"), "count", WEIGHTED),
    (NumberTree(max_bins=255, max_depth=3), ["number", "count"], {}),
    (Booster(n_estimators=3, max_leaf_nodes=4), "two", {}),
    (Booster(n_estimators=3, max_leaf_nodes=4, cv=2, class_weight="balanced"), "many", WEIGHTED | GROUPED),
    (NumberBooster(**QUICK, monotonic_cst={"single": 1}, max_bins=600), "number", WEIGHTED),
    (NumberBooster(**QUICK, loss="huber"), "number", WEIGHTED),
    (NumberBooster(**QUICK, loss="quantile", quantile=0.8), "number", {}),
    (NumberBooster(**QUICK, loss="poisson"), "count", {}),
    (NumberBooster(**QUICK, loss="tweedie", intervals=True), "count", EXPOSED | WEIGHTED),
    (NumberBooster(n_estimators=3, loss="gamma", intervals=True, effort=0), "amount", OFFSET | GROUPED),
    (NumberBooster(**QUICK, loss="quantile", quantile=[0.2, 0.7]), "number", OFFSET),
    (NumberBooster(**QUICK, interaction_cst="pairwise"), ["number", "amount"], {}),
    (NumberBooster(**QUICK, loss=PoissonFunction()), "count", OFFSET),
    (Booster(n_estimators=3, max_leaf_nodes=4, scoring="roc_auc", effort=0), "two", OFFSET),
    (NumberTree(max_bins=50, cv=2, min_samples_leaf=99, intervals=True), "count", EXPOSED | GROUPED),
    (sw.RandomForestRegressor(3, max_depth=5, intervals=True, interaction_cst="pairwise"), "count", EXPOSED),
    (sw.ExtraTreesRegressor(2, max_depth=4, intervals=True), "number", {}),
    (sw.RandomForestClassifier(5, max_depth=12), "many", GROUPED),
    (sw.RandomForestRegressor(3, max_bins=50, min_samples_leaf=5), "number", WEIGHTED),
    (sw.ExtraTreesClassifier(3, max_bins=255, max_depth=7), "two", {}),
    (sw.BaggingClassifier(sw.C45Classifier(), 3, max_features=0.7), "two", {}),
]
