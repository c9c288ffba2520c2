import contextlib
import hashlib
import itertools
import json
import os
import pickle
import struct
import tracemalloc
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import numbers, orders
from splitwood.model import file, packed_trees, tree_arrays
from splitwood.model.array_codec import compress, decompress

START = len(file.MAGIC) + 12


@pytest.fixture
def model():
    X = orders()
    return sw.DecisionTreeClassifier(max_depth=4).fit(X, X.pop("late")).model_


@pytest.mark.parametrize("name", tree_arrays.SURROGATE_ARRAYS)
def test_wrong_surrogates_are_refused_or_harmless(name, path):
    X = orders()
    model = sw.DecisionTreeClassifier(max_depth=3, missing="surrogate").fit(X, X.pop("late")).model_
    right = model.tree_.surrogates
    holder = right if name in ("count", "agreement") else right.splits
    for array in getattr(holder, name)[1:], getattr(holder, name) + 7, -getattr(holder, name) - 3:
        wrong = replace(holder, **{name: array})
        surrogates = wrong if holder is right else replace(right, splits=wrong)
        sw.save(replace(model, structure=replace(model.tree_, surrogates=surrogates)), path)
        refused = use(path)
        assert refused or len(sw.load(path).predict(X.assign(amount=None, day=None, change=None))) == 150
        assert refused or len(array) == len(getattr(holder, name))


@pytest.fixture
def path(model, tmp_path):
    sw.save(model, tmp_path / "m")
    return tmp_path / "m"


def write_with_checksum(path, content):
    path.write_bytes(content + hashlib.sha256(content).digest())


@pytest.mark.parametrize(
    "make",
    [
        lambda y: y,
        lambda y: np.c_[y, -y],
        lambda y: y > 0,
        lambda y: (y > 0).astype(np.uint8),
        lambda y: np.where(y > 0, "é\n", "数"),
        lambda y: np.c_[y > 0, np.digitize(y, [-1, 1])],
        lambda y: np.zeros(len(y), dtype=int),
    ],
)
def test_round_trip(make, tmp_path):
    X, y = numbers(200)
    y = make(y)
    fitted = (sw.DecisionTreeRegressor if y.dtype.kind == "f" else sw.DecisionTreeClassifier)().fit(X, y)
    sw.save(fitted, tmp_path / "a")
    loaded = sw.load(tmp_path / "a")
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X), strict=True)
    assert sw.export_text(loaded) == sw.export_text(fitted)
    sw.save(loaded, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_any_changed_or_missing_byte_is_noticed(path):
    good = path.read_bytes()
    for at in range(0, len(good), 7):
        for content in good[:at], good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :]:
            path.write_bytes(content)
            with pytest.raises(ValueError, match=r"damaged|newer"):
                sw.load(path)


def test_foreign_and_newer_files(model, path):
    good = path.read_bytes()
    write_with_checksum(
        path, file.MAGIC + struct.pack("<I", file.VERSION + 1) + good[len(file.MAGIC) + 4 : -32]
    )
    with pytest.raises(ValueError, match="newer"):
        sw.load(path)
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(ValueError, match="not a Splitwood model"):
        sw.load(path)


def use(path):
    """Return 1 if the file is refused, and 0 if it works."""
    try:
        loaded = sw.load(path)
    except ValueError:
        return 1
    assert sw.export_text(loaded)
    return 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", sorted(set(tree_arrays.TREE_ARRAYS) - {"leaf_target"}))
def test_wrong_arrays_under_a_right_checksum_are_refused_or_harmless(name, model, path):
    refused = 0
    for at in range(0, getattr(model.tree_, name).size, 3):
        for wrong in (
            (-3, 0, 1, 99, 2**31 - 1) if tree_arrays.ARRAYS[name] == "<i4" else (np.nan, -np.inf, -1, 1e300)
        ):
            array = getattr(model.tree_, name).copy()
            array.flat[at] = wrong
            sw.save(replace(model, structure=replace(model.tree_, **{name: array})), path)
            if not (failed := use(path)):
                assert len(sw.load(path).predict(orders())) == 150
            refused += failed
    assert refused > 0


def with_wrong_values(path, parts_of):
    """Write the file again with each key of these parts of its header wrong in turn, and yield each time."""
    good = path.read_bytes()[:-32]
    size = struct.unpack_from("<Q", good, START - 8)[0]
    header = json.loads(good[START : START + size])
    for part in parts_of(header):
        for key, right in list(part.items()):
            for wrong in None, -1, 2**70, "x", [], [[1]], [1, 1], {"a": 1}:
                part[key] = wrong
                text = json.dumps(header).encode()
                write_with_checksum(
                    path, good[: START - 8] + struct.pack("<Q", len(text)) + text + good[START + size :]
                )
                yield
            part[key] = right


def test_a_wrong_header_under_a_right_checksum_is_refused_or_harmless(path):
    def parts_of(header):
        return header, header["columns"][1], header["targets"][0], header["batches"][0]

    assert sum(use(path) for _ in with_wrong_values(path, parts_of)) > 150


def test_wrong_intervals_and_roles_are_refused_or_harmless(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "m"
    X = rng.uniform(size=(600, 2))
    booster = sw.GradientBoostingRegressor(
        loss="quantile", quantile=[0.4, 0.6], n_estimators=2, intervals=True
    )
    sw.save(booster.fit(X, rng.normal(size=600) * X[:, 0] ** 2, offset=X[:, 1]), path)
    assert booster.model_.intervals[0].spread

    def parts_of(header):
        (target,), (intervals,) = header["targets"], header["intervals"]
        return target, target["offset"], header["ensemble"], intervals, intervals["spread"]

    refused = 0
    for _ in with_wrong_values(path, parts_of):
        try:
            loaded = sw.load(path)
        except ValueError:
            refused += 1
        else:
            assert np.isfinite(loaded.predict_interval(X[:3], offset=0)).all()
    assert refused > 250


def with_arrays(path, **replaced):
    good = path.read_bytes()[:-32]
    size = struct.unpack_from("<Q", good, START - 8)[0]
    header, data, packed = json.loads(good[START : START + size]), good[START + size :], b""
    for name, length in (sizes := header["batches"][0]).items():
        packed += (own := replaced.get(name, data[:length]))
        sizes[name], data = len(own), data[length:]
    text = json.dumps(header).encode()
    write_with_checksum(path, good[: START - 8] + struct.pack("<Q", len(text)) + text + packed)


def peak_of_refusal(path):
    tracemalloc.start()
    with pytest.raises(ValueError, match="damaged"):
        sw.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("name", [*map(packed_trees.header_key, packed_trees.STORED_ARRAYS)])
def test_no_array_is_inflated_past_its_length(name, path):
    with_arrays(path, **{name: compress(np.ones(2_000_000, np.int32))})
    assert peak_of_refusal(path) < 1_000_000


def test_a_small_file_that_claims_a_huge_tree_is_not_inflated(path):
    nodes, counts = 5_000_000, ("child_count", "key_count", "feature")
    unpadded = compress(np.zeros(nodes, np.int32))[:1000]
    with_arrays(path, node_count=compress(np.array([nodes], np.int32)), **dict.fromkeys(counts, unpadded))
    assert peak_of_refusal(path) < 1_000_000


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(
    "values",
    [[0.0, -0.0], [np.nan, np.inf, 1], [-2, 255], [2.0**31, 7], np.arange(300) / 7, np.arange(9000) / 7],
)
def test_an_array_keeps_every_bit(values, width):
    items = np.resize(np.array(values, float), 9000)
    assert decompress(memoryview(compress(items, width)), "<f8").tobytes() == items.tobytes()


def test_any_changed_byte_of_an_array_is_refused_or_keeps_its_length():
    good = compress(np.resize(np.arange(6) / 7, 60), 2)
    for at, bit in itertools.product(range(8, len(good)), (1, 4, 128)):
        with contextlib.suppress(ValueError):
            changed = good[:at] + bytes([good[at] ^ bit]) + good[at + 1 :]
            assert len(decompress(memoryview(changed), "<f8")) == 60


@pytest.mark.parametrize(
    "method", [sw.RandomForestClassifier, sw.AdaBoostClassifier, sw.GradientBoostingClassifier]
)
def test_an_ensemble_predicts_from_its_batches_without_making_a_tree(method, path, monkeypatch):
    X = orders()
    fitted = method(n_estimators=8).fit(X, X.pop("late"))
    monkeypatch.setattr(packed_trees, "_NODES_PER_BATCH", 7)
    sw.save(fitted, path)
    with mock.patch.object(tree_arrays, "Tree", None):
        loaded = sw.load(path)
        np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    np.testing.assert_equal(tree_arrays.gather(loaded.trees), tree_arrays.gather(fitted.model_.trees))
    assert pickle.loads(pickle.dumps(loaded)).predict(X).tolist() == fitted.predict(X).tolist()


def test_a_wrong_array_that_predicting_ignores_is_refused_when_a_tree_is_wanted(path):
    model = sw.RandomForestRegressor(2, max_depth=2).fit(*numbers(60)).model_
    trees = [replace(tree, impurity=tree.impurity * np.nan) for tree in model.trees]
    sw.save(replace(model, structure=replace(model.structure, trees=trees)), path)
    loaded = sw.load(path)
    with pytest.raises(ValueError, match="is damaged: a node's statistic"):
        loaded.get_depth()


def test_the_most_repetitive_model_still_loads(path):
    stump = sw.DecisionTreeClassifier(max_depth=1).fit(np.arange(2000)[:, None], np.arange(2000) % 1000)
    certain = np.zeros_like(stump.tree_.value)
    certain[..., 0] = 1
    forest = sw.RandomForestClassifier(1, max_depth=1).fit(np.arange(2000)[:, None], np.arange(2000) % 1000)
    trees = (replace(stump.model_.tree, observed=certain, value=certain),) * 1000
    many = replace(forest.model_.structure, trees=trees, weights=np.ones(1000))
    sw.save(replace(forest.model_, structure=many), path)
    assert len(sw.load(path).trees) == 1000


def test_a_failed_save_leaves_the_old_file_and_no_other(model, path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        sw.save(model, path)
    assert [(found.name, found.read_bytes()) for found in path.parent.iterdir()] == [("m", b"old")]


def test_values_of_unused_columns_are_not_saved(path):
    X = pd.DataFrame({"x": range(40), "patient": [f"secret {row}" for row in range(40)]})
    sw.save(sw.DecisionTreeClassifier().fit(X, X.x > 20), path)
    assert b"secret" not in path.read_bytes()
    assert sw.load(path).predict(X[["x"]]).tolist() == (X.x > 20).tolist()


def test_only_fitted_models_can_be_saved(path):
    with pytest.raises(ValueError, match="not fitted"):
        sw.save(sw.DecisionTreeClassifier(), path)
    with pytest.raises(TypeError, match="not str"):
        sw.save("model", path)


def test_wrong_ensembles_under_a_right_checksum_are_refused(path):
    X, y = numbers(60)
    model = sw.RandomForestRegressor(3, max_depth=2, oob_importance=True).fit(X, y).model_
    right, first = model.structure, model.trees[0]
    stunted = replace(first, child_count=np.array([2, 0, 0, 2, 2, 0, 0], dtype=np.int32))
    for wrong in [
        *(
            {"structure": replace(right, weights=np.array(weights))}
            for weights in ([1.0], [1, 0, 1], [1, 1, np.inf])
        ),
        *({"structure": replace(right, combine=how)} for how in ("vote", "sum of squares")),
        {"structure": replace(right, link="softmax")},
        {"structure": replace(right, trees=(stunted, *right.trees[1:]))},
        {
            "structure": replace(
                right, trees=(replace(first, leaf_target=first.leaf_target[1:]), *right.trees[1:])
            )
        },
        {"permutation_importances": np.ones(2)},
        {"method": "cart"},
    ]:
        sw.save(replace(model, **wrong), path)
        with pytest.raises(ValueError, match="damaged"):
            sw.load(path)


def test_a_wide_table_s_columns_take_little_more_than_their_names(tmp_path):
    X = np.random.default_rng(0).integers(0, 3, (20, 2000))
    model = sw.DecisionTreeRegressor(prune=None, categorical_features=[5, 6]).fit(X, X[:, 5] + X[:, 7])
    sw.save(model, path := tmp_path / "wide")
    assert path.stat().st_size < 2000 * 15
    assert sw.load(path).schema == model.model_.schema
