"""Random edits, after each of which every node is checked against a plain recount."""

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from targets import check

GRADES = ["low", "mid", "high", "top"]


def table(seed, rows=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 70, rows).astype(float),
            "ratio": rng.random(rows).round(2).astype(np.float32),
            "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 300, rows), "D"),
            "region": rng.choice(
                ["north", "it's", "a, b", "west", "rare"], rows, p=[0.3, 0.3, 0.2, 0.18, 0.02]
            ),
            "grade": pd.Categorical(rng.choice(GRADES, rows), GRADES, ordered=True),
            "owner": rng.random(rows) < 0.4,
        }
    )
    signal = (
        (X.age > 40) + 2 * X.ratio + (X.region == "north") + X.grade.cat.codes / 2 + rng.normal(size=rows)
    )
    for name in "age", "region", "day":
        X[name] = X[name].mask(rng.random(rows) < 0.08)
    return X, signal.to_numpy(), rng.integers(0, 4, rows) * 1.5


def random_at(rng, values):
    known = values.dropna()
    if rng.random() < 0.25 or known.empty:
        return None
    if values.name in ("region", "owner"):
        return [
            [*group]
            for group in np.array_split(rng.permutation(known.unique()), 4)[: rng.integers(1, 4)]
            if len(group)
        ]
    return known.iloc[rng.integers(len(known), size=rng.choice([0, 1, 1, 1, 2, 3]))].tolist()


def random_edit(rng, editor, X):
    model = editor.model
    node = int(rng.integers(model.tree_.node_count))
    rows = X[model.decision_path(X)[:, node].toarray().ravel() > 0]
    missing = [None, None, 0, 1, "own"][rng.integers(5)]
    kind = rng.choice(
        ["split", "move", "grow", "collapse", "decide", "undo", "redo"],
        p=[0.3, 0.25, 0.17, 0.05, 0.13, 0.06, 0.04],
    )
    if kind == "split":
        column = str(rng.choice(X.columns))
        editor.split(
            node,
            column,
            random_at(rng, rows[column]),
            missing=missing,
            others=[None, 0, "largest"][rng.integers(3)] if column == "region" else None,
        )
    elif kind == "move":
        feature = model.tree_.feature[node]
        editor.move(node, random_at(rng, rows.iloc[:, feature]) if feature < X.shape[1] else None)
    elif kind == "grow":
        method = str(rng.choice(["cart", "cart", "id3", "c45", "chaid", "lookahead"]))
        editor.grow(
            node, method, drop=str(rng.choice(X.columns)), **{} if method == "cart" else {"max_depth": 2}
        )
    elif kind == "decide":
        editor.decide(node, rng.choice(model.classes_) if model.is_classifier else 7.5)
    else:
        getattr(editor, kind)(*[node] * (kind == "collapse"))


def check_against_recount(model, X, y, weights):
    tree, counted = model.tree_, weights > 0
    reaches = model.decision_path(X).toarray().astype(bool) & counted[:, None]
    assert tree.is_leaf[model.apply(X)[counted]].all()
    assert tree.n_node_samples.tolist() == reaches.sum(axis=0).tolist()
    targets = (y[:, None] == model.classes_) * 1.0 if model.is_classifier else y[:, None]
    totals = weights @ reaches
    means = (reaches.T * weights) @ targets / totals[:, None]
    np.testing.assert_allclose(tree.weighted_n_node_samples, totals)
    np.testing.assert_allclose(tree.observed[:, 0], means, atol=1e-12)
    if model.node_criterion.name == "entropy":
        impurity = -(means * np.log2(np.where(means > 0, means, 1))).sum(axis=1)
    else:  # Gini is the variance of the classes' indicators
        impurity = ((reaches.T * weights) @ targets**2 / totals[:, None] - means**2).sum(axis=1)
    np.testing.assert_allclose(tree.impurity, impurity, atol=1e-9)
    gains = np.zeros(len(model.schema.columns))
    for node in np.flatnonzero(~tree.is_leaf):
        gains[tree.feature[node]] += (impurity * totals)[node] - (impurity * totals)[
            tree.children(node)
        ].sum()
    if gains.sum() > 1e-6:
        np.testing.assert_allclose(
            model.feature_importances_, model.schema.credited(gains) / gains.sum(), atol=1e-6
        )


STARTS = {
    "classes": [
        None,
        None,
        sw.DecisionTreeClassifier(size="readable"),
        sw.C45Classifier(max_depth=3),
        sw.CHAIDClassifier(),
        sw.ID3Classifier(max_depth=2),
        sw.DecisionTreeClassifier(max_depth=3, missing="surrogate"),
    ],
    "numbers": [
        None,
        None,
        sw.DecisionTreeRegressor(),
        sw.CHAIDRegressor(),
        sw.LookaheadTreeRegressor(max_depth=2),
    ],
}


@pytest.mark.parametrize("seed", range(40))
def test_counts_and_script(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X, y, weights = table(seed)
    starts = STARTS["classes" if seed % 2 else "numbers"]
    if seed % 2:
        y = np.array(["bad", "good", "fair"])[np.digitize(y, [2.5] if seed % 4 == 1 else [2, 3.2])]
    start = starts[seed // 2 % len(starts)]
    if start is not None:
        fitted_rows = rng.choice([300, 400])
        start = start.fit(X[:fitted_rows], y[:fitted_rows]).model_
    given = weights if seed % 3 == 0 else None
    editor = sw.TreeEditor(X, y, start, given)
    for _ in range(30):
        before = editor.model
        try:
            random_edit(rng, editor, X)
        except ValueError:
            assert editor.model is before
        check_against_recount(editor.model, X, y, np.ones(len(y)) if given is None else given)
    exec(editor.script(), replayed := {"X": X, "y": y, "start": start, "sample_weight": given})
    assert len(editor.history) > 5

    new, model = table(seed + 100)[0], editor.model
    new.loc[::7, "region"] = "unheard of"
    sw.save(model, tmp_path / "model")
    for other in replayed["model"], sw.load(tmp_path / "model"):
        assert sw.export_text(other) == sw.export_text(model)
        assert (other.apply(new) == model.apply(new)).all()
        np.testing.assert_allclose(other.predict_values(new), model.predict_values(new), atol=1e-9)
    for target in "sqlite", "python", "onnx":
        check(target, model, new.astype({"ratio": float, "grade": object}))
    for text in sw.export_svg(model), sw.export_rules(model), sw.export_html(model, X, y, min_rows=1):
        assert ("set by hand" in text) == model.tree_.is_decided.any()
    values = sw.shap_values(model, new[:20])
    assert np.isfinite(values.values).all()
