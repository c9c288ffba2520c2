"""scikit-learn's plots, dtreeviz, shap, skops and MLflow, each through the real package."""

import shutil

import numpy as np
import pandas as pd
import pytest
import shap
import skops.io
from sklearn import tree

import splitwood as sw
from samples import ESTIMATORS


@pytest.fixture
def numbers(penguins):
    X, y = penguins
    return X.select_dtypes("number").assign(male=X.sex == "male", dream=X.island != "Dream"), y


@pytest.mark.parametrize(
    "ours",
    [
        sw.DecisionTreeClassifier(),
        sw.DecisionTreeClassifier(size="readable"),
        sw.DecisionTreeRegressor(prune=None),
        sw.LookaheadTreeClassifier(effort=0.01),
        sw.RandomForestClassifier(5),
        sw.ExtraTreesRegressor(5),
        sw.BaggingRegressor(n_estimators=5, max_features=0.5),
    ],
)
def test_a_converted_model_predicts_and_explains_alike(ours, numbers):
    X, y = numbers
    theirs = sw.to_sklearn(ours.fit(X, y if hasattr(ours, "predict_proba") else y.str.len() + X.male))
    rows = X.apply(lambda column: np.random.default_rng(len(column.name)).permutation(column))
    assert type(theirs).__module__.startswith("sklearn")
    assert (theirs.apply(rows) == ours.apply(rows)).all()
    method = "predict_proba" if hasattr(ours, "predict_proba") else "predict"
    np.testing.assert_allclose(getattr(theirs, method)(rows), getattr(ours, method)(rows))
    np.testing.assert_allclose(theirs.feature_importances_, ours.feature_importances_, atol=1e-9)
    found = shap.TreeExplainer(theirs).shap_values(rows[:50].astype(float))
    np.testing.assert_allclose(found, sw.shap_values(ours, rows[:50]).values, atol=1e-6)


def test_a_value_at_a_threshold_goes_left_in_float32_too():
    ours = sw.DecisionTreeClassifier(prune=None).fit([[0.2], [0.4]], [0, 1])
    assert ours.tree_.threshold[0] == 0.3
    assert sw.to_sklearn(ours).predict([[0.3], [0.3001]]).tolist() == [0, 1]


def test_several_targets_and_a_booster_s_tree(numbers):
    X, y = numbers
    forest = sw.RandomForestClassifier(3).fit(X, np.c_[y.str.len(), X.male])
    assert (sw.to_sklearn(forest).predict(X) == forest.predict(X)).all()
    step = sw.GradientBoostingClassifier(n_estimators=2, derive_columns=False).fit(X, y).estimators_[1, 2]
    np.testing.assert_allclose(sw.to_sklearn(step).predict(X), step.predict(X))


def test_scikit_learn_s_pictures(numbers, figures):
    ours = sw.DecisionTreeClassifier(max_depth=2).fit(*numbers)
    theirs, names = sw.to_sklearn(ours), list(numbers[0])
    assert "flipper_length_mm <= " in tree.plot_tree(theirs, feature_names=names, filled=True)[0].get_text()
    assert tree.export_graphviz(theirs, feature_names=names).count("->") == ours.tree_.node_count - 1


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_dtreeviz(numbers, figures):
    import dtreeviz

    X, y = numbers[0].dropna().astype(float), numbers[1].factorize()[0][numbers[0].notna().all(axis=1)]
    ours = sw.DecisionTreeClassifier(max_depth=2).fit(X, y)
    drawing = dtreeviz.model(sw.to_sklearn(ours), X, y, feature_names=list(X), class_names=list("abc"))
    assert drawing.view(fontname="DejaVu Sans").svg().count('class="node"') >= ours.tree_.node_count
    assert "flipper_length_mm" in drawing.explain_prediction_path(X.iloc[0].to_numpy())


TIMES = pd.DataFrame({"time": 1.7e9 + np.arange(344)})


@pytest.mark.parametrize(
    ("ours", "table", "message"),
    [
        (sw.DecisionTreeClassifier(), lambda X: X[["island"]], "categories of 'island'"),
        (sw.CHAIDClassifier(), lambda X: X[["bill_length_mm"]], "intervals|two branches"),
        (sw.C45Classifier(), lambda X: X[["bill_length_mm"]], "missing values"),
        (sw.GradientBoostingClassifier(n_estimators=2), lambda X: X, "gradient boosting"),
        (sw.RandomForestClassifier(2, combine="vote"), lambda X: X[["year"]], "the vote"),
        (sw.DecisionTreeClassifier(costs={"Adelie": 3}), lambda X: X[["year"]], "costs"),
        (sw.DecisionTreeClassifier(missing_values=[-9]), lambda X: X[["bill_length_mm"]], "mean missing"),
        (sw.DecisionTreeClassifier(prune=None), lambda X: TIMES.sample(frac=1, random_state=0), "float32"),
        (
            sw.DecisionTreeClassifier(prune=None),
            lambda X: TIMES.sample(frac=1, random_state=0) / 1e3,
            "float32",
        ),
    ],
)
def test_what_scikit_learn_can_t_hold_is_refused(ours, table, message, penguins):
    with pytest.raises(ValueError, match=rf"({message}).*plot_tree.*shap_values"):
        sw.to_sklearn(ours.fit(table(penguins[0]), penguins[1]))


@pytest.mark.parametrize("ours", [sw.DecisionTreeClassifier(), sw.GradientBoostingClassifier(n_estimators=5)])
def test_two_classes_go_straight_into_shap_s_plots(ours, penguins, figures):
    X, y = penguins
    found = sw.shap_values(ours.fit(X, np.where(y == "Chinstrap", "rare", "usual")), X)
    explanation = found.to_shap()
    assert (explanation.values == found.values[:, :, 0]).all()
    assert (found.to_shap("usual").values == found.values[:, :, 1]).all()
    assert "bill_length_mm" in [
        one.get_text() for one in shap.plots.beeswarm(explanation, show=False).get_yticklabels()
    ]
    figures.close("all")
    assert any(
        "Torgersen" in one.get_text() or "39.1" in one.get_text()
        for one in shap.plots.waterfall(explanation[0], show=False).figure.axes[0].get_yticklabels()
    )


def small(kind, **settings):
    return kind(**{"n_estimators": 3} if "n_estimators" in kind().get_params() else {}, **settings)


@pytest.mark.parametrize("kind", [kind for tasks in ESTIMATORS.values() for kind in tasks.values()])
def test_skops(kind, penguins):
    X, y = penguins[0][::3], penguins[1][::3]
    X = X.assign(seen=pd.date_range("2024-01-01", periods=len(X)))
    is_classifier = "Classifier" in kind.__name__
    model = small(kind, **{} if is_classifier else {"intervals": True})
    model.fit(X, y if is_classifier else y.str.len() + X.seen.dt.weekday)
    # These fill its caches.
    wanted = (
        model.predict(X),
        model.predict(X.iloc[0].to_dict()),
        sw.export_python(model),
        getattr(model, "estimators_", None),
    )
    dumped = skops.io.dumps(model)
    loaded = skops.io.loads(dumped, trusted=skops.io.get_untrusted_types(data=dumped))
    assert (loaded.predict(X) == wanted[0]).all()
    assert sw.export_python(loaded) == wanted[2]
    assert repr(loaded) == repr(model)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_mlflow(penguins, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow.sklearn

    X, y = penguins
    model = sw.GradientBoostingClassifier(n_estimators=5).fit(X, y)
    trusted = skops.io.get_untrusted_types(data=skops.io.dumps(model))
    mlflow.sklearn.save_model(model, "model", pip_requirements=[], skops_trusted_types=trusted)
    assert (tmp_path / "model/model.skops").exists()
    assert (mlflow.sklearn.load_model("model").predict_proba(X) == model.predict_proba(X)).all()
    assert (mlflow.pyfunc.load_model("model").predict(X) == model.predict(X)).all()
