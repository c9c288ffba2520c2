"""A method is one learner and one entry in the registry: it fits, saves, predicts, explains and exports."""

import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import splitwood as sw
from samples import ESTIMATORS, PENGUINS
from splitwood import _core
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.lookahead import Lookahead
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.tree.base import TreeLearner
from splitwood.learn.tree.c45_splits import C45Params
from splitwood.learn.tree.cart import Cart
from splitwood.methods import METHODS, Method


@dataclass(frozen=True, kw_only=True)
class OneRule(TreeLearner):
    """Splits once, with a branch for each category (Holte, 1993)."""

    max_depth: int = 1
    impurity: str = "gini"

    def tree_params(self, data):
        return replace(super().tree_params(data), criterion=self.impurity, branch_per_category=True)


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(
        METHODS, "one-rule", Method("one-rule", "One rule", "tree", OneRule, None, ("classification",))
    )


@pytest.mark.usefixtures("registered")
def test_it_fits_saves_and_predicts(tmp_path):
    X = pd.DataFrame({"noise": np.arange(90) % 2, "colour": np.repeat(["red", "green", "blue"], 30)})
    y = X.colour.map({"red": "stop", "green": "go", "blue": "wait"})
    learner = OneRule(task="classification", impurity="entropy")
    sw.save(learner.fit(learner.read(X, y)), tmp_path / "model")
    model = sw.load(tmp_path / "model")
    assert (model.method, model.get_depth(), model.get_n_leaves()) == ("one-rule", 1, 3)
    assert model.predict(X).tolist() == y.tolist()
    best = sw.split_table(model, X, y)[0]
    assert (model.parameters["impurity"], best.feature, best.score) == (
        "entropy",
        "colour",
        pytest.approx(np.log2(3)),
    )
    assert "One rule" in sw.export_html(model)
    exec(sw.export_python(model), exported := {})
    assert exported["predict"]({"colour": "green"}) == "go"


@pytest.mark.usefixtures("registered")
def test_fit_and_compare_know_it():
    result = sw.fit(PENGUINS, "species", model="one-rule")
    assert result.model.get_depth() == 1
    assert 0.6 < result.scores["accuracy"] < 0.85  # one threshold can't part three species
    ranking = [row["model"] for row in sw.compare(PENGUINS, "species", models=["one-rule", "cart"]).table]
    assert ranking.index("cart") < ranking.index("one-rule")


@pytest.mark.parametrize(
    ("method", "task"), [(name, task) for name in ESTIMATORS for task in ESTIMATORS[name]]
)
def test_an_estimator_has_its_learner_s_settings_and_defaults(method, task):
    assert (
        clone(ESTIMATORS[method][task]()).get_params(deep=False)
        == METHODS[method].make_learner(task).settings()
    )


def test_no_learner_imports_scikit_learn():
    code = """
import sys, numpy as np
from splitwood.methods import METHODS
for method in METHODS.values():
    learner = method.make_learner("classification")
    learner.fit(learner.read(np.arange(30.0)[:, None], np.arange(30) > 9))
print("sklearn" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("method", "task", "settings", "message"),
    [
        ("cart", "regression", {"class_weight": "balanced"}, "class_weight doesn't apply to regression"),
        ("cart", "classify", {}, 'The task is "classification" or'),
        ("c45", "regression", {}, "c45 can't do regression. These methods can: cart, id3, chaid"),
        ("bagging", "regression", {"estimator": Cart(task="classification")}, "a single tree for regression"),
        (
            "bagging",
            "classification",
            {"estimator": Cart(task="classification", threshold=0.2)},
            "threshold applies",
        ),
        (
            "adaboost",
            "regression",
            {"estimator": Cart(task="regression", weight_type="frequency")},
            "weight_type applies",
        ),
    ],
)
def test_a_learner_is_checked_when_it_is_made(method, task, settings, message):
    with pytest.raises(ValueError, match=message):
        METHODS[method].learner_class(task=task, **settings)


def test_a_learner_must_be_registered():
    with pytest.raises(TypeError, match="OneRule needs an entry"):
        OneRule(task="classification")


@pytest.mark.parametrize(
    ("settings", "depth"), [({}, 1), ({"min_samples_leaf": 2}, 1), ({"max_depth": 3}, 3)]
)
def test_a_setting_of_adaboost_s_tree_changes_only_itself(settings, depth):
    nested = {f"estimator__{name}": value for name, value in settings.items()}
    assert sw.fit(PENGUINS, "sex", "adaboost", n_estimators=3, **nested).model.get_depth() == depth


def test_an_engine_refuses_what_it_cannot_honour(penguins):
    learner = Cart(task="classification")
    data, binned = learner.prepare(learner.read(*penguins)), TreeParams("gini", max_bins=255)
    assert grow(data, binned).n_leaves > 3
    for name in "stops", "branch_per_category":
        with pytest.raises(ValueError, match=f"histogram engine can't honour {name}=True"):
            grow(data, replace(binned, **{name: True}))
    with pytest.raises(ValueError, match="can't follow a C45Params"):
        grow(data, C45Params(max_bins=255, missing=_core.MissingRule.learn))
    for name, value in {
        "monotonic_cst": (1,) * 7,
        "max_features": 2,
        "min_split_rows": 30,
        "criterion": "entropy",
    }.items():
        with pytest.raises(ValueError, match=f"Lookahead search can't honour {name}="):
            Lookahead(replace(TreeParams("gini", max_depth=2), **{name: value}), 1.0, False)
