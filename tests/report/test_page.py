import re

import numpy as np
import pytest

import splitwood as sw
from samples import ESTIMATORS, mixed, numbers, orders


@pytest.mark.parametrize("kind", [kind for tasks in ESTIMATORS.values() for kind in tasks.values()])
def test_every_method_knows_its_training_rows(kind):
    X = orders(300)
    y = X.pop("late") == "yes"
    model = kind(**({"n_estimators": 5} if "n_estimators" in kind().get_params() else {})).fit(
        X[:200], y[:200]
    )
    page = sw.export_html(model, X[:200][::-1], y[:200][::-1])
    assert "the training rows themselves" in page
    assert ("ROC curve" if hasattr(model, "classes_") else "Residuals") in page
    assert "may overlap it" in sw.export_html(model, X[100:], y[100:])
    assert "No table was given, and no scores are saved" in sw.export_html(model)


def test_it_holds_no_rows():
    X = orders(2000).assign(name=[f"person {row}" for row in range(2000)])
    y = X.pop("late")
    page = sw.export_html(sw.DecisionTreeClassifier(max_depth=3).fit(X, y), X, y)
    assert "person " not in page
    assert sum(f"{amount:.2f}" in page for amount in X.amount) < 20


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (sw.DecisionTreeClassifier(), ([[1], [2]], ["a", "a"])),
        (sw.DecisionTreeRegressor(), ([[1], [2]], [3, 3])),
        (sw.DecisionTreeClassifier(max_depth=4), mixed(classes=40)),
        (sw.DecisionTreeRegressor(max_depth=3), (numbers()[0] * 1e-30, numbers()[1] * 1e100)),
    ],
)
def test_odd_models(model, table):
    page = sw.export_html(model.fit(*table), *table, np.arange(len(table[1])) % 3)
    assert "nan" not in page[page.index("<main>") : page.index("</main>")].replace("dominant", "")


@pytest.mark.parametrize(
    "model", [sw.ID3Classifier(), sw.RandomForestClassifier(3), sw.GradientBoostingClassifier()], ids=repr
)
def test_ids_stay_out_even_if_the_model_tests_them(model):
    X = orders(600).assign(name=[f"person {row // 2}" for row in range(600)])
    y = np.arange(600) // 2 % 2
    assert "person " not in sw.export_html(model.fit(X, y), X.assign(city=X.name), y, tree=0)


def test_a_missing_value_that_matters_and_the_curve_that_sized_the_tree():
    X, _ = numbers()
    X[::3, 0] = np.nan
    y = np.isnan(X[:, 0])
    page = sw.export_html(sw.DecisionTreeClassifier().fit(X, y), X, y)
    assert re.search(r"If it is missing\D*100(\.0)?%", page)
    assert "in cross-validation" in page
