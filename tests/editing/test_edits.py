"""Each edit does what was asked, and a mistake is named and changes nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import splitwood as sw
from samples import ESTIMATORS, numbers
from splitwood.methods import method_names
from splitwood.notices import NoticeWarning
from targets import RUNNERS, check


def branch_of(editor, X):
    return editor.model.apply(X) - 1


def test_thresholds_and_missing_values(table):
    X, y = table
    editor = sw.TreeEditor(X, y)
    bands = pd.cut(X.change, [-np.inf, -20, 30, np.inf], labels=False)
    for missing, branch in (0, 0), (2, 2), ("own", 3):
        editor.split(0, "change", at=[30, -20], missing=missing)
        assert (branch_of(editor, X) == bands.fillna(branch)).all()
    assert (branch_of(editor.split(0, "change", at=[]), X) == X.change.isna()).all()
    for at in "2024-01-31", pd.Timestamp("2024-01-31"), np.datetime64("2024-01-31"):
        assert (branch_of(editor.split(0, "day", at=at), X) == (X.day > "2024-01-31")).all()


def test_missing_values_go_where_they_fit():
    x = np.r_[np.arange(90), [np.nan] * 10]
    editor = sw.TreeEditor({"x": x}, np.where((x < 20) | np.isnan(x), "a", "b")).split(0, "x", at=[19, 50])
    assert editor.model.tree_.n_node_samples.tolist() == [100, 30, 31, 39]


def test_a_float32_at_the_threshold_is_within_it():
    X = np.repeat([0.1, 0.2], 5).astype(np.float32)[:, None]
    editor = sw.TreeEditor(X, ["a"] * 5 + ["b"] * 5).split(0, 0, at=0.1)
    assert editor.model.tree_.n_node_samples.tolist() == [10, 5, 5]


def test_groups(table):
    X, y = table
    editor = sw.TreeEditor(X, y)
    for at in "00501", ["00501"], [["00501"]], [{"00501"}, ("02134", "10001")]:
        assert (branch_of(editor.split(0, "zip", at=at), X) == (X.zip != "00501")).all()
    editor.split(0, "zip", at=[["10001"], ["00501"]])
    assert (branch_of(editor, X) == X.zip.map({"10001": 0, "00501": 1, "02134": 2})).all()


@pytest.mark.parametrize("target", RUNNERS)
def test_any_other_category_takes_its_branch_even_if_that_is_small(table, target):
    X, y = table
    editor = sw.TreeEditor(X, y).split(0, "zip", at=["00501", "02134"]).decide(1, "no").decide(2, "yes")
    with pytest.warns(NoticeWarning, match="'zip' has no '99999'"):
        editor.split(1, "zip", at=["00501", "99999"], others=1)
    later = X[:4].assign(zip=["00501", "02134", "77777", "99999"])
    assert editor.model.apply(later).tolist() == [3, 4, 2, 2]
    assert editor.undo().model.predict(later).tolist() == ["no", "no", "yes", "yes"]
    rules = sw.rules(editor.model)
    assert [rule.conditions for rule in rules] == [("zip in {00501, 02134}",), ("zip not in {00501, 02134}",)]
    assert "new" not in rules[0].also_met_by[0]
    check(target, editor.model, later)


def test_validation_rows_of_another_category_take_that_branch(table):
    X, y = table
    editor = sw.TreeEditor(X, y, X_val=X.assign(zip="77777"), y_val=y).split(0, "zip", at=["00501", "02134"])
    assert editor.decide(1, "no").decide(2, "yes").scores["validation"]["accuracy"] == (y == "yes").mean()


def test_a_move_keeps_each_subtree_with_its_rows(table):
    X, y = table
    for at in ["02134"], ["00501", "10001"]:
        editor = sw.TreeEditor(X, y).split(0, "zip", at=at).move(0)
        assert (branch_of(editor, X) == ~X.zip.isin(at)).all()
    editor.split(0, "change", at=0, missing="own")
    assert (branch_of(editor.move(0, at=10), X) == 2).tolist() == X.change.isna().tolist()
    with pytest.raises(ValueError, match="2 branches and one for missing values, and this gives 3 branches"):
        editor.move(0, at=[-10, 10], missing=2)


def test_a_decision_that_an_edit_removes_is_told_of(table):
    editor = sw.TreeEditor(*table).split(0, "city").decide(1, "no")
    with pytest.warns(NoticeWarning, match="removed 1 decision"):
        editor.grow(1)


def test_an_ordered_column():
    sizes = pd.Categorical(["S", "M", "L", "XL"] * 5, ["S", "M", "L", "XL"], ordered=True)
    editor = sw.TreeEditor(X := pd.DataFrame({"size": sizes}), [0, 0, 1, 1] * 5)
    for at in "M", [["S", "M"]], [["L", "XL"], ["S", "M"]]:
        assert branch_of(editor.split(0, "size", at=at), X).tolist() == [0, 0, 1, 1] * 5
    with pytest.raises(ValueError, match="ordered"):
        editor.split(0, "size", at=[["S", "L"]])


def test_moving_keeps_the_subtree(table):
    X, y = table
    editor = sw.TreeEditor(X, y).split(0, "amount", at=1234.5).split(1, "amount", at=900).split(2, "city")
    editor.decide(6, "no").move(0, at=1200)
    assert editor.model.tree_.threshold[:2].tolist() == [1200, 900]
    assert editor.model.tree_.n_node_samples[4] == X.amount.between(900, 1200, "right").sum()
    with pytest.warns(NoticeWarning, match="No training row is left for amount > 900"):
        editor.move(0, at=800)
    assert editor.model.tree_.is_decided.tolist() == [False] * 4 + [True]
    assert editor.undo().model.get_n_leaves() == 4
    assert editor.redo().model.get_n_leaves() == 3


@pytest.mark.parametrize("method", method_names("tree"))
def test_growing_is_the_method_s_own_fit_without_the_barred_columns(table, method):
    X, y = table
    grown = sw.TreeEditor(X, y).split(0, "amount", at=1200).grow(2, method, drop="city", max_depth=2).model
    rows, kind = X.amount > 1200, ESTIMATORS[method]["classification"]
    alone = kind(max_depth=2, derive_columns=False).fit(X[rows].drop(columns="city"), y[rows])
    assert alone.get_n_leaves() == grown.get_n_leaves() - 1 > 1
    assert (pd.factorize(grown.apply(X[rows]))[0] == pd.factorize(alone.apply(X[rows]))[0]).all()


def test_a_grown_root_is_the_readable_tree():
    X, y = numbers(2000)
    fitted = sw.DecisionTreeRegressor(size="readable").fit(X, y)
    assert not np.allclose(fitted.tree_.value, fitted.tree_.observed)
    np.testing.assert_allclose(sw.TreeEditor(X, y).grow(0).model.predict(X), fitted.predict(X), atol=1e-7)


def test_barring_a_date_bars_its_weekday():
    X = pd.DataFrame({"day": pd.date_range("2020", periods=700), "x": np.arange(700) % 5})
    y = np.where(X.day.dt.day_of_week > 4, "closed", "open")
    start = sw.DecisionTreeClassifier().fit(X, y)
    assert start.derived_features_
    editor = sw.TreeEditor(X, y, start)
    assert (editor.grow(0).model.predict(X) == y).all()
    assert editor.grow(0, drop="day", max_depth=2).model.used_features in ([], [1])


def test_candidates_are_the_split_table(table):
    X, y = table
    editor = sw.TreeEditor(X, y).split(0, "city")
    assert editor.candidates(1) == sw.split_table(editor.model, X, y, node=1)
    assert editor.history[-1]["edit"].endswith(
        next(one.split for one in editor.candidates(0) if one.feature == "city")
    )


def test_recurrence_is_the_chance_of_winning():
    rng = np.random.default_rng(0)
    half = rng.random((1500, 3))
    X = np.r_[half, half[:, [1, 0, 2]]]  # so the first two columns are equally good
    y = np.tile((half[:, 0] > 0.5) + (half[:, 1] > 0.5) * 1.0 + rng.normal(size=1500), 2)
    first, second = sw.TreeEditor(X, y).recurrence(0)
    assert {first.feature, second.feature} == {"x0", "x1"}
    assert first.share == pytest.approx(0.5, abs=0.15)
    assert 0.45 < float(first.low) <= float(first.high) < 0.55


def test_validation_follows_each_edit(table, tmp_path):
    X, y = table
    weights = np.arange(200) % 3
    editor = sw.TreeEditor(X[:400], y[:400], X_val=X[400:], y_val=y[400:], sample_weight_val=weights)
    editor.split(0, "city").grow(1).decide(2, "no")
    expected = roc_auc_score(y[400:], editor.model.predict_proba(X[400:])[:, 1], sample_weight=weights)
    history = editor.history.to_pandas()
    assert history.validation.tolist()[-1] == pytest.approx(expected)
    assert history.change.sum() == pytest.approx(expected - 0.5)
    for name, rows in {"training": (X[:400], y[:400]), "validation": (X[400:], y[400:], weights)}.items():
        whole = sw.evaluate(editor.model, *rows)
        assert editor.scores[name]["confusion_matrix"] == whole["confusion_matrix"]
        assert editor.scores[name]["log_loss"] == pytest.approx(whole["log_loss"])
    editor.save(tmp_path / "model")
    for text in repr(editor), history.scored_on[1], sw.export_html(sw.load(tmp_path / "model")):
        assert "guided the edits" in text


def test_exposure_frequencies_and_sparse_rows():
    rng = np.random.default_rng(0)
    x, years = rng.integers(0, 2, 400), rng.uniform(0.1, 2, 400)
    claims = rng.poisson(years * (1 + x))
    rates = (
        sw.TreeEditor(sparse.csr_array(x[:, None]), claims, exposure=years)
        .split(0, 0)
        .model.predict([[0], [1]])
    )
    np.testing.assert_allclose(rates, np.bincount(x, claims) / np.bincount(x, years))
    editor = sw.TreeEditor(x[:, None], x, sample_weight=claims, weight_type="frequency").grow(0)
    assert editor.model.tree_.n_node_samples.tolist() == [claims.sum(), *np.bincount(x, claims)]


@pytest.mark.parametrize(
    ("method", "arguments", "keywords", "message"),
    [
        ("split", (1, "amont"), {}, "Did you mean 'amount'"),
        ("split", (3, "amount"), {}, "no node 3.* 0 to 2"),
        ("split", (-1, "amount"), {}, "no node"),
        ("split", (1, "amount", 5000), {}, "amount > 5000, so that branch would be empty. Its rows have"),
        ("split", (1, "amount", np.nan), {}, "finite numbers"),
        ("split", (1, "amount", [[1, 2]]), {}, "takes thresholds"),
        ("split", (1, "amount", 500), {"missing": "own"}, "missing in none"),
        ("split", (1, "day", 7), {}, "dates such as"),
        ("split", (1, "city", ["Zurich"]), {}, "Did you mean 'Zürich'"),
        ("split", (1, "zip", [["00501"], ["00501"]]), {}, "in two groups"),
        ("split", (1, "zip", ["00501", None]), {}, "missing="),
        ("move", (1, 3), {}, "is a leaf"),
        ("move", (0, [500, 900]), {}, "2 branches, and this gives 3"),
        ("grow", (1, "forest"), {}, "not by forest"),
        ("grow", (1,), {"drop": "age"}, "no column 'age'"),
        ("grow", (1,), {"max_leaves": 3}, "max_leaf_nodes"),
        ("decide", (0, "no"), {}, "isn't a leaf"),
        ("decide", (1, "maybe"), {}, "the classes are"),
        ("redo", (), {}, "no edit to redo"),
    ],
)
def test_mistakes(table, method, arguments, keywords, message):
    editor = sw.TreeEditor(*table).split(0, "amount", at=1200)
    before = editor.model
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(editor, method)(*arguments, **keywords)
    assert editor.model is before


def test_a_fitted_tree_s_arrays_are_read_only(table):
    fitted = sw.DecisionTreeClassifier(max_depth=2).fit(*table)
    edited = sw.TreeEditor(*table).split(0, "amount").model
    for model in (
        fitted,
        pickle.loads(pickle.dumps(fitted)),
        edited,
        sw.RandomForestClassifier(2).fit(*table).estimators_[0],
    ):
        for name in "threshold", "feature", "value", "n_node_samples":
            with pytest.raises(ValueError, match="read-only"):
                getattr(model.tree_, name)[0] = 1
