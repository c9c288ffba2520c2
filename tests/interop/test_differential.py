"""Random models of each library predict alike once imported, on rows that lie at their thresholds."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn import ensemble, tree

import splitwood as sw

SEEDS = range(40)
ROWS = 400


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def table(rng, categories, missing=True):
    X = pd.DataFrame(
        {
            "plain": rng.normal(size=ROWS),
            "in tenths": rng.integers(-20, 20, ROWS) / 10,
            "often zero": rng.integers(-2, 3, ROWS) * rng.integers(0, 2, ROWS) * 1.0,
            "huge": 1.7e9 + rng.integers(0, 5000, ROWS),
            "tiny": rng.normal(size=ROWS) * 1e-5,
            "constant": 1.0,
        }
    )
    signal = np.sin(((X - X.mean()) / (X.std() + 1e-30)).to_numpy() * 2).sum(axis=1)
    for name in X.columns[:3] if missing else ():
        lacks = rng.random(ROWS) < pick(rng, 0, 0.15)
        X.loc[lacks, name], signal = np.nan, signal + 2 * lacks
    for name, labels in (
        {
            "colour": ["red", "green", "blue", "NA"],
            "shop": rng.permutation(60)[:40] * 7,
            "grade": ["low", "middle", "high"],
        }.items()
        if categories
        else ()
    ):
        codes = rng.integers(-1 if missing else 0, len(labels), ROWS)
        column = pd.Categorical.from_codes(codes, labels, ordered=name == "grade")
        X.insert(rng.integers(X.shape[1]), name, column)
        signal = signal + rng.normal(size=len(labels))[codes]
    return X, signal + rng.normal(size=ROWS) / 3


def target(rng, signal, task):
    ranks = signal.argsort().argsort()
    return {
        "number": signal,
        "positive": np.exp(signal / 3),
        "two": ranks * 2 // ROWS,
        "several": ranks * pick(rng, 3, 5) // ROWS,
        "numbers": np.c_[signal, signal**2],
    }[task]


def at_thresholds(rng, model, X, missing=True):
    """Rows whose numbers are thresholds, or their neighbours in either precision."""
    rows = X.sample(1500, replace=True, random_state=0).reset_index(drop=True)
    for feature, name in enumerate(X):
        if X[name].dtype == "category":
            rows[name] = rng.permutation(rows[name].to_numpy())
            rows[name] = rows[name].astype(X[name].dtype)
            continue
        cuts = np.concatenate([one.threshold[one.feature == feature] for one in model.trees])
        cuts = np.r_[cuts[np.abs(cuts) < 1e30], 0]
        near = [
            np.nextafter(cuts.astype(kind), kind(toward))
            for kind in (np.float32, np.float64)
            for toward in (-np.inf, np.inf)
        ]
        values = np.concatenate([cuts, cuts.astype(np.float32), *near])
        if model.schema.columns[feature].missing_numbers:  # LightGBM's zero is anything within 1e-35 of it
            values[np.abs(values) < 2e-35] = 0
        rows[name] = rng.choice(values, len(rows))
        rows.loc[rng.random(len(rows)) < 0.05 * missing, name] = np.nan
    return rows


def assert_alike(model, peer, rows, tolerance=1e-10):
    if model.is_classifier:
        found, wanted = model.predict_proba(rows), peer.predict_proba(rows)
        np.testing.assert_allclose(np.hstack([*found]), np.hstack([*wanted]), atol=tolerance)
        if len(model.targets) == 1:
            is_clear = np.diff(np.sort(wanted)[:, -2:])[:, 0] > tolerance
            assert (model.predict(rows) == peer.predict(rows))[is_clear].all()
    else:
        np.testing.assert_allclose(model.predict(rows), peer.predict(rows), rtol=tolerance, atol=tolerance)


def reloaded(model, tmp_path):
    sw.save(model, tmp_path / "model")
    return sw.load(tmp_path / "model")


@pytest.mark.parametrize("seed", SEEDS)
def test_lightgbm(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X, signal = table(rng, categories=seed % 3)
    objective, task = [
        *[(name, "number") for name in ("l2", "l1", "huber", "quantile", "fair")],
        *[(name, "positive") for name in ("poisson", "gamma", "tweedie")],
        ("binary", "two"),
        ("binary", "two"),
        ("multiclass", "several"),
    ][seed % 11]
    y = target(rng, signal, task)
    is_classifier = task in ("two", "several")
    peer = (lightgbm.LGBMClassifier if is_classifier else lightgbm.LGBMRegressor)(
        objective=objective,
        boosting_type=pick(rng, "gbdt", "gbdt", "dart", "rf"),
        n_estimators=pick(rng, 1, 12),
        num_leaves=pick(rng, 2, 9, 60),
        min_child_samples=pick(rng, 2, 2, 20, 300),
        subsample=0.8,
        subsample_freq=1,
        sigmoid=pick(rng, 1, 0.4),
        min_data_per_group=5,
        zero_as_missing=pick(rng, False, False, True),
        use_missing=pick(rng, True, True, False),
        n_jobs=1,
        verbose=-1,
    ).fit(X, np.array(list("vwxyz"))[y] if is_classifier else y)
    model = sw.import_model(peer)
    rows = at_thresholds(rng, model, X)
    if "colour" in rows:
        rows["colour"] = rows["colour"].cat.rename_categories({"blue": "never seen"})
        rows["grade"] = rows["grade"].cat.rename_categories({"low": "never seen"})
    assert_alike(model, peer, rows)
    peer.booster_.save_model(tmp_path / "model.txt")
    (tmp_path / "model.json").write_text(json.dumps(peer.booster_.dump_model()))
    for name in "model.txt", "model.json":
        from_file = sw.import_model(tmp_path / name, classes=peer.classes_ if is_classifier else None)
        assert_alike(reloaded(from_file, tmp_path), peer, rows)


@pytest.mark.parametrize("seed", SEEDS)
def test_xgboost(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X, signal = table(rng, categories=seed % 3)
    objective, task = [
        *[(f"reg:{name}", "number") for name in ("squarederror", "absoluteerror", "quantileerror")],
        *[(name, "positive") for name in ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")],
        ("binary:logistic", "two"),
        ("reg:logistic", "two"),
        ("multi:softprob", "several"),
        ("multi:softmax", "several"),
        ("reg:squarederror", "numbers"),
        ("reg:squarederror", "numbers"),
    ][seed % 13]
    settings = pick(rng, {}, {"booster": "dart", "rate_drop": 0.3}, {"num_parallel_tree": 2}, {"gamma": 3})
    if task in ("several", "numbers") and seed % 3 == 0:
        settings = {"multi_strategy": "multi_output_tree"}
    elif "gamma" in settings and seed % 3 == 0:  # which leaves pruned nodes in the file
        settings["tree_method"] = "exact"
    if "quantile" in objective:
        settings = {"quantile_alpha": pick(rng, 0.9, [0.4, 0.5])}
    peer = (xgboost.XGBClassifier if task in ("two", "several") else xgboost.XGBRegressor)(
        objective=objective,
        n_estimators=pick(rng, 1, 10),
        max_depth=pick(rng, 1, 4, 8),
        enable_categorical=bool(seed % 3),
        n_jobs=1,
        **settings,
    ).fit(X, target(rng, signal, task))
    model = sw.import_model(peer)
    rows = at_thresholds(rng, model, X)
    assert_alike(model, peer, rows, 2e-5)  # XGBoost adds in float32
    peer.save_model(tmp_path / "model.json")
    assert_alike(reloaded(sw.import_model(tmp_path / "model.json"), tmp_path), peer, rows, 2e-5)


KINDS = [
    (tree, "DecisionTree", {}),
    (tree, "DecisionTree", {"max_leaf_nodes": 20}),
    (tree, "ExtraTree", {}),
    (ensemble, "RandomForest", {"n_estimators": 6}),
    (ensemble, "ExtraTrees", {"n_estimators": 6, "min_samples_leaf": 3}),
    (ensemble, "Bagging", {"max_features": 0.6, "bootstrap_features": True}),
    (ensemble, "AdaBoost", {"n_estimators": 9}),
    (ensemble, "GradientBoosting", {"n_estimators": 8, "subsample": 0.8}),
    (ensemble, "HistGradientBoosting", {"max_iter": 8, "min_samples_leaf": 3}),
]


@pytest.mark.parametrize("task", ["number", "positive", "numbers", "two", "several"])
@pytest.mark.parametrize("place", range(len(KINDS)), ids=[name for _, name, _ in KINDS])
def test_scikit_learn(place, task, tmp_path):
    home, name, settings = KINDS[place]
    rng = np.random.default_rng([place, *task.encode()])
    missing = name not in ("AdaBoost", "GradientBoosting")
    has_categories = name.startswith("Hist") or (
        hasattr(getattr(home, f"{name}Regressor")(), "categorical_features") and task in ("positive", "two")
    )
    settings = settings | {"categorical_features": "from_dtype"} if has_categories else settings
    X, signal = table(rng, has_categories, missing)
    is_classifier = task in ("two", "several")
    y = target(rng, signal, "number" if task == "numbers" and "Boost" in name else task)
    if name.endswith("Boosting") and task in ("positive", "two"):
        losses = ("poisson", "log_loss") if name.startswith("Hist") else ("huber", "exponential")
        settings = settings | {"loss": losses[is_classifier]}
    peer = getattr(home, name + ("Classifier" if is_classifier else "Regressor"))(random_state=0, **settings)
    weights = rng.random(ROWS) + 0.1 if task in ("positive", "several") and name != "Bagging" else None
    peer.fit(X, np.array(list("vwxyz"))[y] if is_classifier else y, sample_weight=weights)
    model = reloaded(sw.import_model(peer), tmp_path)
    rows = at_thresholds(rng, model, X, missing)
    if "colour" in rows:
        rows["colour"] = rows["colour"].cat.rename_categories({"blue": "never seen"})
    assert_alike(model, peer, rows)
    if name not in ("Bagging", "HistGradientBoosting") and not (
        name == "GradientBoosting" and weights is not None
    ):
        np.testing.assert_allclose(model.feature_importances_, peer.feature_importances_, atol=1e-9)


def test_scikit_learn_with_several_class_targets():
    rng = np.random.default_rng(0)
    X, signal = table(rng, False)
    y = np.c_[target(rng, signal, "two"), target(rng, -signal, "several")]
    peer = ensemble.RandomForestClassifier(5, random_state=0).fit(X, y)
    assert_alike(model := sw.import_model(peer), peer, at_thresholds(rng, model, X))


@pytest.mark.parametrize(
    "peer",
    [
        lightgbm.LGBMRegressor(n_estimators=9, verbose=-1),
        lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, zero_as_missing=True),
        xgboost.XGBRegressor(n_estimators=9),
        xgboost.XGBRegressor(n_estimators=9, missing=0),
        xgboost.XGBRegressor(n_estimators=9, missing=-1),
        ensemble.RandomForestRegressor(5),
    ],
)
def test_sparse_and_dense_tables_are_each_read_as_the_library_reads_them(peer):
    rng = np.random.default_rng(0)
    dense = rng.integers(-2, 3, (ROWS, 6)) * rng.integers(0, 2, (ROWS, 6)) * 1.0
    X = sparse.csr_matrix(dense)
    model = sw.import_model(peer.fit(X, np.sin(dense).sum(axis=1) + 3 * (dense[:, 0] == 0)))
    for rows in X, X[:1], X[:20], dense, dense[:1], dense.astype(np.float32):
        assert_alike(model, peer, rows, 1e-5)


@pytest.mark.parametrize("categories", [5, 900])
def test_an_array_of_codes(categories):
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, categories, 20_000) * 3, rng.normal(size=20_000)]
    y = rng.normal(size=3 * categories)[X[:, 0].astype(int)] * (1 + X[:, 1])
    rows = np.c_[np.r_[np.arange(-2, 3 * categories + 9), np.nan].repeat(4)]
    rows = np.c_[rows, rng.normal(size=len(rows))]
    light = lightgbm.LGBMRegressor(n_estimators=9, min_data_per_group=3, cat_smooth=1, verbose=-1)
    peers = [
        light.fit(X, y, categorical_feature=[0]),
        xgboost.XGBRegressor(n_estimators=9, feature_types=["c", "q"], enable_categorical=True).fit(X, y),
    ]
    if categories < 255:
        peers.append(ensemble.HistGradientBoostingRegressor(max_iter=9, categorical_features=[0]).fit(X, y))
    for peer in peers:
        assert_alike(sw.import_model(peer), peer, rows, 1e-5)
