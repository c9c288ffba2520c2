"""A method or a loss that is added later gets every output, whatever it is called."""

from dataclasses import dataclass, replace

import pandas as pd
import pytest

import splitwood as sw
from samples import numbers
from splitwood.learn.learner import Learner, Trained
from splitwood.learn.tree.cart import Cart
from splitwood.methods import METHODS, Method
from targets import check

X, y = numbers(200)
X = pd.DataFrame(X).astype(float).add_prefix("x")


@dataclass(frozen=True, kw_only=True, eq=False)
class Stump(Learner):
    """A single tree with a criterion of its own and no TreeParams."""

    method = "stump"

    def train(self, dataset):
        tree = Cart(task=self.task, max_depth=1, prune=None).fit(dataset).tree
        return Trained(self.make_model(tree, "mine", self.prepare(dataset), dataset.targets))


def stump():
    learner = Stump(task="regression")
    return learner.fit(learner.read(X, y))


def booster(method="boosting", loss="mine"):
    return replace(
        sw.GradientBoostingRegressor(n_estimators=5).fit(X, y).model_, method=method, criterion=loss
    )


def stack():
    members = [("a", sw.DecisionTreeRegressor(max_depth=2)), ("b", sw.RandomForestRegressor(n_estimators=3))]
    return replace(sw.StackingRegressor(members).fit(X, y).model_, method="blend")


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(METHODS, "stump", Method("stump", "Stump", "tree", Stump))
    monkeypatch.setitem(METHODS, "steps", replace(METHODS["boosting"], name="steps"))
    monkeypatch.setitem(METHODS, "blend", replace(METHODS["stacking"], name="blend"))


@pytest.mark.parametrize("make", [stump, booster, lambda: booster("steps"), stack])
def test_it_saves_prints_draws_reports_and_exports(make, tmp_path):
    sw.save(model := make(), tmp_path / "model")
    loaded = sw.load(tmp_path / "model")
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    column = X.columns[loaded.trees[0].feature[0]]
    for show in sw.export_text, sw.export_rules, sw.export_svg, sw.export_dot:
        assert column in show(loaded, tree=0)
    assert METHODS[model.method].title in sw.export_html(loaded, X, y)
    for target in "sqlite", "python", "onnx":
        check(target, loaded, X)


def test_a_boosters_steps_are_not_taken_for_what_its_loss_is_named_after():
    model = booster("steps", "absolute_error")
    assert "A bar marks the node's value." in sw.export_svg(model, tree=0)
    assert '"isStep":true' in sw.export_html(model, tree=0)


def test_a_tree_without_tree_params_has_no_split_table():
    with pytest.raises(ValueError, match="stump doesn't rank"):
        sw.split_table(stump(), X, y)


def test_a_file_of_an_unregistered_method_names_it(tmp_path, monkeypatch):
    sw.save(stump(), tmp_path / "model")
    monkeypatch.delitem(METHODS, "stump")
    with pytest.raises(ValueError, match="'stump'"):
        sw.load(tmp_path / "model")
