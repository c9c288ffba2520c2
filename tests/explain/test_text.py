import re

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import numbers


def conditions(values, y, **options):
    model = sw.DecisionTreeClassifier(max_depth=1).fit(pd.DataFrame({"x": values}), y)
    return [re.split(r"  +", line[3:])[0] for line in sw.export_text(model, **options).splitlines()[2:4]]


def test_a_whole_tree():
    X = pd.DataFrame({"town": list("aaaabbbb"), "age": [1, 2, 3, 4, 1, 2, 3, np.nan]})
    model = sw.DecisionTreeClassifier(max_depth=2).fit(X, pd.Series(list("nnnnnyyy"), name="buys"))
    assert sw.export_text(model).splitlines()[:6] == [
        "                            rows  buys  count  predicts",
        "all                            8   38%      3  n",
        "├─ town = a                    4    0%      0  n         *",
        "└─ town = b                    4   75%      3  y",
        "   ├─ age <= 1.5               1    0%      0  n         *",
        "   └─ age > 1.5 or missing     3  100%      3  y         *",
    ]


@pytest.mark.parametrize(
    ("values", "y", "expected"),
    [
        ([1, np.nan], [0, 1], ["x is not missing", "x is missing"]),
        (["a", None], [1, 0], ["x is not missing", "x is missing"]),
        (["a", None, "b"], [0, 0, 1], ["x = a or missing", "x = b"]),
        (
            pd.to_datetime(["2024-03-01 09:00+09:00", "2024-03-03 09:00+09:00"]),
            [0, 1],
            ["x <= 2024-03-02 UTC", "x > 2024-03-02 UTC"],
        ),
        ([1_200_000, 1_300_001], [0, 1], ["x <= 1,250,000", "x > 1,250,000"]),
        ([2014, 2016], [0, 1], ["x <= 2015", "x > 2015"]),
        (list("abcde"), [0, 0, 0, 0, 1], ["x != e", "x = e"]),
        (["a, b", "missing", "c"], [0, 0, 1], ['x in {"a, b", "missing"}', "x = c"]),
        (["\x1b[31m", "b\n"], [0, 1], ["x = \\x1b[31m", 'x = "b\\n"']),
        (pd.to_datetime(["2024-03-01", "2024-03-04"]), [0, 1], ["x <= 2024-03-02", "x > 2024-03-02"]),
        (
            pd.to_datetime(["1960-03-01 10:00:01.2", "1960-03-01 10:00:01.3"]),
            [0, 1],
            ["x <= 1960-03-01 10:00:01.25", "x > 1960-03-01 10:00:01.25"],
        ),
    ],
)
def test_conditions(values, y, expected):
    assert conditions(values, y) == expected


def test_long_lists_of_categories_are_shortened_unless_asked():
    categories, y = np.repeat(list("abcdefghijklmnopqrstuvwxyz"), 5), np.arange(130) >= 50
    assert conditions(categories, y)[0] == "x in {a, b, c, d, e, f and 4 more}"
    assert conditions(categories, y, max_levels=None)[0] == "x in {a, b, c, d, e, f, g, h, i, j}"


def test_a_long_list_starts_with_the_commonest_and_is_the_shorter_side():
    categories = np.repeat(list("abcdefghijklmnopqrstuvwxyz"), [*range(5, 29), 900, 200])
    assert conditions(categories, categories < "y") == ["x in {y, z}", "x not in {y, z}"]
    assert conditions(categories, categories > "j")[0] == "x in {j, i, h, g, f, e and 4 more}"


def test_ranked_categories_are_named():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": (codes := rng.integers(100, 500, 8000)).astype(str)})
    model = sw.GradientBoostingRegressor(n_estimators=1, max_depth=2, early_stopping=False)
    tree = model.fit(X, rng.normal(size=500)[codes]).model_.estimators_[0]
    assert tree.schema.columns[0].kind == "ordered"
    for export in sw.export_text, sw.export_rules, sw.export_svg, sw.export_dot:
        assert not re.search(r"(<=|≤|&gt;| >) \d|\(new\)", export(model, tree=0))
    X = pd.DataFrame({"code": [*set(X.code), "unseen"]})
    for rule in sw.rules(tree):
        test, names = re.fullmatch(r"code (in|not in) \{(.*)\}", *rule.conditions).groups()
        listed = names.split(", ") + ["unseen"] * ("new" in rule.also_met_by[0])
        assert (X.code.isin(listed) == (test == "in")).tolist() == (tree.apply(X) == rule.node).tolist()


def test_printed_thresholds_are_the_tested_ones():
    model = sw.DecisionTreeRegressor(prune=None).fit(*numbers())
    printed = re.findall(r"<= (\S+)", sw.export_text(model))
    assert sorted(map(float, printed)) == sorted(model.tree_.threshold[~model.tree_.is_leaf])
    assert np.median([len(text) for text in printed]) <= 6


@pytest.mark.parametrize("limit", [{"max_leaves": 4}, {"max_depth": 2}])
def test_a_folded_tree_accounts_for_every_leaf(limit):
    text = sw.export_text(sw.DecisionTreeRegressor(prune=None).fit(*numbers()), **limit)
    folded = [int(count) for count in re.findall(r"\+ (\d+) leaves", text)]
    assert (len(folded), sum(folded)) == (4, 500)


def test_a_very_deep_tree(tmp_path):
    X, y = np.arange(2000.0)[:, None], np.arange(2000) % 2
    sw.save(sw.DecisionTreeClassifier(prune=None).fit(X, y), tmp_path / "m")
    model = sw.load(tmp_path / "m")
    assert (model.get_depth(), model.predict(X).tolist()) == (1999, y.tolist())
    assert max(map(len, sw.export_text(model).splitlines())) < 200


@pytest.mark.parametrize("options", [{}, {"max_levels": 5}, {"node_numbers": True}])
def test_a_long_condition_stays_whole_above_its_figures(options):
    names = [f"{kind} by standing order from a bank" for kind in ("Weekly", "Monthly", "Yearly")]
    X = pd.DataFrame({"pays": np.repeat([*names, *"abcd"], [2, 2, 2, 4, 4, 4, 4])})
    model = sw.DecisionTreeClassifier(max_depth=1).fit(X, X.pays.isin(names))
    lines = sw.export_text(model, **options).partition("\n\n")[0].splitlines()
    assert all(line.endswith("{" + ", ".join(sorted(names)) + "}") for line in lines[2::2])
    end = lines[0].index("rows") + len("rows")
    assert sorted(line[end - 3 : end + 1] for line in lines[1::2]) == ["  6 ", " 16 ", " 22 "]
