"""The reasons against a class, held to a plain walk of each row and to tables whose truth is known."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit, softmax

import splitwood as sw
from samples import mixed
from splitwood.data.encoding import encode
from splitwood.data.source import open_source
from splitwood.explain import reasons
from splitwood.explain.adverse import find_reasons_against
from splitwood.explain.path_effects import path_effects
from splitwood.model.splits import NOT_SEEN, SHARED

pytestmark = pytest.mark.filterwarnings("ignore::splitwood.notices.NoticeWarning")

TREES = [
    sw.DecisionTreeClassifier(max_leaf_nodes=25, prune=None),
    sw.DecisionTreeClassifier(max_leaf_nodes=25, prune=None, missing="surrogate"),
    sw.DecisionTreeClassifier(),
    sw.ID3Classifier(max_depth=3),
    sw.C45Classifier(min_samples_leaf=4),
    sw.CHAIDClassifier(),
]


def table(rows, seed, missing):
    X, y = mixed(rows, seed, missing)
    sizes = pd.Categorical.from_codes(np.nan_to_num(X[:, 3], nan=-1).astype(int), [*"SML"], ordered=True)
    kinds = pd.Series(X[:, 2]).map(dict(enumerate("abcdef")))
    return pd.DataFrame({"x": X[:, 0], "z": X[:, 1].astype(np.float32), "kind": kinds, "size": sizes}), y


def new_rows():
    X = table(300, 1, 0.25)[0].astype({"size": object})
    X.loc[::7, "kind"], X.loc[::11, "size"] = "unheard of", "XL"
    return X


def listed(model, X, against, count=4, **options):
    """Each row's reasons, as a dict of effects by text."""
    rows = sw.predict(model, X, reasons=count, against=against, **options).to_pylist()
    places = range(1, count + 1)
    return [{row[f"reason_{n}"]: row[f"effect_{n}"] for n in places if row[f"reason_{n}"]} for row in rows]


def by_column(found):
    return {text.split()[0]: effect for text, effect in found.items()}


def naive_branch(splits, at, row, schema):
    value, column = row[splits.feature[at]], schema.columns[splits.feature[at]]
    keys, branches = splits.keys_at(at)
    if math.isnan(value):
        return splits.missing_branch[at]
    if splits.threshold[at] == math.inf:
        return 0
    if column.kind == "category":
        return dict(zip(keys, branches, strict=True)).get(value, NOT_SEEN)
    if column.kind == "ordered" and value < 0:
        return NOT_SEEN
    return branches[np.searchsorted(keys, value)] if len(keys) else int(value > splits.threshold[at])


def naive_effects(model, row, event, node=0, fraction=1.0):
    tree, effects = model.tree_, Counter()
    if not tree.child_count[node]:
        return effects
    feature, branch = tree.feature[node], naive_branch(tree, node, row, model.schema)
    if tree.surrogates and (math.isnan(row[feature]) or branch == NOT_SEEN):
        branch, splits = tree.missing_branch[node], tree.surrogates.splits
        for at in tree.surrogates.at(node):
            if (other := naive_branch(splits, at, row, model.schema)) >= 0:
                feature, branch = splits.feature[at], other
                break
    if branch == NOT_SEEN and not tree.stops:
        branch = tree.heaviest_branch[node]
    weights, values = tree.weighted_n_node_samples, tree.value[:, 0, event]
    for place, child in enumerate(tree.children(node)):
        if branch in (place, SHARED):
            part = fraction * (weights[child] / weights[node] if branch == SHARED else 1)
            change = part * (values[child] - values[node])
            is_for_known = tree.threshold[node] == math.inf and not math.isnan(row[tree.feature[node]])
            effects[model.schema.names[feature]] += max(change, 0) if is_for_known else change
            effects.update(naive_effects(model, row, event, child, part))
    return effects


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("tree", TREES, ids=repr)
def test_a_trees_reasons_are_those_of_a_plain_walk(tree, missing):
    model, X = tree.fit(*table(600, 0, missing)).model_, new_rows()
    rows = np.column_stack(encode(model.schema, open_source(X), range(4))).tolist()
    compared = 0
    for event, label in enumerate(model.classes_):
        for row, found, chosen in zip(rows, listed(model, X, label), model.predict(X), strict=True):
            wanted = {name: own for name, own in naive_effects(model, row, event).items() if own < -1e-12}
            assert [*found.values()] == sorted(found.values())
            assert len(by_column(found)) == len(found)
            if wanted or chosen == label:
                assert by_column(found) == pytest.approx(wanted)
                compared += len(wanted)
    assert compared > 300


@pytest.mark.parametrize("from_best", [False, True])
@pytest.mark.parametrize("tree", TREES, ids=repr)
def test_effects_on_a_path_add_up_to_the_prediction(tree, from_best):
    model, X = tree.fit(*table(600, 0, 0.1)).model_, new_rows()
    cells = encode(model.schema, open_source(X), model.used_features)
    values = model.tree_.value[:, 0, 1]
    start = values[model.tree_.is_leaf].max() if from_best else values[0]
    effects = path_effects(model, cells, len(X), 1, from_best).effects
    assert start + effects.sum(axis=1) == pytest.approx(model.predict_proba(X)[:, 1])


def applicants(groups, columns):
    """A table from groups of (values, rows that are good out of 100)."""
    X = pd.DataFrame([values for values, _ in groups for _ in range(100)], columns=columns)
    return X, [("Good" if row < good else "Bad") for _, good in groups for row in range(100)]


def test_conditions_on_one_column_are_merged():
    X, y = applicants([([10], 10), ([20], 30), ([30], 90), ([40], 90)], ["score"])
    tree = sw.DecisionTreeClassifier(prune=None).fit(X, y)
    assert listed(tree, {"score": [12, -math.inf, 21.5, 35]}, "Good") == [
        {"score = 12 (score <= 15)": pytest.approx(0.1 - 0.55)},
        {"score = -inf (score <= 15)": pytest.approx(0.1 - 0.55)},
        {"score = 21.5 (15 < score <= 25)": pytest.approx(0.3 - 0.55)},
        {},
    ]


def test_a_column_off_the_path_is_no_reason():
    X, y = applicants([([0, 0], 10), ([0, 9], 10), ([50, 0], 100), ([50, 9], 60)], ["income", "debts"])
    tree, row = (
        sw.DecisionTreeClassifier(max_leaf_nodes=3, prune=None).fit(X, y),
        {"income": [0], "debts": [9]},
    )
    assert sw.shap_values(tree, row).values[0, 1, 1] < 0
    assert listed(tree, row, "Good") == [{"income = 0 (income <= 25)": pytest.approx(-0.35)}]


def test_missing_values_and_categories_are_named():
    groups = [(["boat"], 10), (["bike"], 10), ([None], 10), (["home"], 90), (["car"], 90)]
    tree = sw.DecisionTreeClassifier(max_depth=1, prune=None).fit(*applicants(groups, ["purpose"]))
    assert [[*found] for found in listed(tree, {"purpose": ["boat", None, "yacht", "car"]}, "Good")] == [
        ["purpose = boat (purpose in {bike, boat})"],
        ["purpose is missing"],
        ["purpose = yacht (a new category)"],
        [],
    ]


def test_a_surrogate_that_chose_the_branch_is_the_reason():
    X, y = applicants([([0, 1], 10), ([0, 1], 10), ([50, 3], 90)], ["income", "rooms"])
    X.loc[99, "rooms"] = 3
    tree = sw.DecisionTreeClassifier(max_depth=1, prune=None, missing="surrogate").fit(X, y)
    rows = pd.DataFrame({"income": [np.nan, np.nan, 0], "rooms": [1, np.nan, 3]})
    assert [[*found] for found in listed(tree, rows, "Good")] == [
        ["rooms = 1 (rooms <= 2)"],
        ["income is missing"],
        ["income = 0 (income <= 25)"],
    ]


def test_a_declined_row_that_beats_the_average_is_compared_with_the_best_leaf():
    X, y = applicants([([10], 10), ([20], 70), ([30], 90)], ["score"])
    tree, rows = sw.DecisionTreeClassifier(prune=None).fit(X, y), {"score": [20, 30]}
    assert listed(tree, rows, "Good") == [{}, {}]
    assert listed(tree, rows, "Good", positive="Good", threshold=0.8) == [
        {"score = 20 (15 < score <= 25)": pytest.approx(-0.2)},
        {},
    ]
    with pytest.warns(UserWarning, match="no reason for 1 row that didn't get 'Good'"):
        sw.predict(tree, rows, reasons=1, against="Good", positive="Good", threshold=0.95)


def test_a_row_that_stops_at_a_split_is_told_why():
    tree = sw.ID3Classifier().fit(*applicants([(["boat"], 0), (["home"], 70)], ["purpose"]))
    assert listed(tree, {"purpose": ["yacht", "boat"]}, "Good") == [
        {"purpose = yacht (a new category)": pytest.approx(0.35 - 0.7)},
        {"purpose = boat": pytest.approx(-0.35)},
    ]


def test_a_tree_without_splits_has_no_reasons():
    tree = sw.DecisionTreeClassifier().fit({"x": [1, 1, 1]}, ["Bad", "Bad", "Good"])
    assert listed(tree, {"x": [1]}, "Good") == [{}]


@pytest.mark.parametrize("kind", [sw.RandomForestClassifier, sw.GradientBoostingClassifier])
@pytest.mark.parametrize("event", [0, 1])
def test_an_ensembles_reasons_are_its_negative_shap_values(kind, event):
    (X, y), new = table(600, 0, 0.1), new_rows()
    model = kind(n_estimators=10).fit(X, y == y[0])
    values, label = sw.shap_values(model, new).values[:, :, event], model.classes_[event]
    for own, found, chosen in zip(values, listed(model, new, label), model.predict(new), strict=True):
        wanted = {name: value for name, value in zip(X, own, strict=True) if value < -1e-12}
        if wanted or chosen == label:
            assert by_column(found) == pytest.approx(wanted)


@pytest.mark.parametrize("kind", [sw.GradientBoostingClassifier, sw.AdaBoostClassifier])
def test_among_several_classes_a_reason_lowers_the_probability_and_not_just_the_score(kind):
    X, y = table(600, 0, 0.1)
    model = kind(n_estimators=20).fit(X, y)
    shap, misleading = sw.shap_values(model, X), 0
    for values, base, found in zip(
        shap.values, shap.base_values, listed(model, X, model.classes_[0]), strict=True
    ):
        scores = base + values.sum(axis=0)
        changes = logit(softmax(scores)[0]) - logit(softmax(scores - values, axis=1)[:, 0])
        if wanted := {name: change for name, change in zip(X, changes, strict=True) if change < -1e-9}:
            assert by_column(found) == pytest.approx(wanted)
        misleading += ((values[:, 0] < 0) & (changes > 0)).sum()
    assert misleading > 0


@pytest.mark.parametrize(
    ("kind", "scale"), [(sw.RandomForestClassifier, float), (sw.GradientBoostingClassifier, logit)]
)
@pytest.mark.parametrize("values", [[10, 20, 30], ["low", "fair", "high"]])
def test_an_ensemble_compares_such_a_row_with_the_best_value_of_each_column(kind, scale, values):
    X, y = applicants([([value], good) for value, good in zip(values, [5, 75, 98], strict=True)], ["score"])
    model = kind(n_estimators=50, random_state=0).fit(X, y)
    own, best = model.predict_proba({"score": values[1:]})[:, 1]
    assert listed(model, {"score": values[1:]}, "Good", positive="Good", threshold=(own + best) / 2) == [
        {f"score = {values[1]}": pytest.approx(scale(own) - scale(best))},
        {},
    ]


@pytest.mark.parametrize("model", [TREES[1], sw.GradientBoostingClassifier(n_estimators=5)], ids=repr)
def test_batches_change_nothing(model, monkeypatch):
    fitted, X = model.fit(*table(600, 0, 0.1)).model_, new_rows()
    whole = find_reasons_against(fitted, X, 2, 0)
    monkeypatch.setattr(reasons, "_VALUES_PER_BATCH", 500)
    batched = find_reasons_against(fitted, X, 2, 0)
    assert (batched.texts == whole.texts).all()
    assert batched.effects == pytest.approx(whole.effects)


def test_having_a_value_is_no_reason_while_there_is_another():
    groups = [([np.nan, 50], 100), ([np.nan, 0], 100), ([0, 0], 10), ([0, 50], 30), ([3, 50], 30)]
    tree = sw.DecisionTreeClassifier(prune=None).fit(*applicants(groups, ["arrears", "income"]))
    assert [[*found] for found in listed(tree, {"arrears": [0, 0], "income": [0, 50]}, "Good")] == [
        ["income = 0 (income <= 25)"],
        ["arrears has a value (rows without one do better)"],
    ]


@pytest.mark.parametrize(("clean", "poor"), [(0, 3), ("none", "some")])
def test_a_good_value_is_not_blamed_for_being_known(clean, poor):
    groups = [([None], 100), ([None], 100), ([clean], 60), ([poor], 30)]
    tree = sw.DecisionTreeClassifier(prune=None).fit(*applicants(groups, ["arrears"]))
    first, second = listed(tree, {"arrears": [clean, poor]}, "Good")
    assert first == {}
    assert [*second.values()] == [pytest.approx(0.3 - 0.45)]


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (94.366666667, "94.3667"),
        (1234567.891, "1234567.89"),
        (0.000123456789, "0.000123457"),
        (0.1000000123, "0.10000001"),
        (np.float32(0.1), "0.10000000149011612"),
        (np.float32(0.7), "0.7"),
    ],
)
def test_a_value_is_brief_and_on_its_own_side_of_the_threshold(value, shown):
    tree = sw.DecisionTreeClassifier(prune=None).fit({"x": [0.05, 0.15]}, ["Good", "Bad"])
    assert tree.tree_.threshold[0] == 0.1
    row, is_high = {"x": np.array([value])}, float(value) > 0.1
    (found,) = listed(tree, row, "Good" if is_high else "Bad")
    assert [*found] == [f"x = {shown} (x {'>' if is_high else '<='} 0.1)"]
    assert sw.predict(tree, row, reasons=1)["reason_1"].to_pylist() == [f"x = {shown}"]
