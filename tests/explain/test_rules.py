"""The printed rules, read back by a reader that knows nothing of the tree."""

import re

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import mixed

SIZES = ["S", "M", "L", "XL"]
KNOWN = {"kind": set("abcdef"), "size": set(SIZES[:3])}


def table(rows, seed, missing):
    X, y = mixed(rows, seed, missing)
    return pd.DataFrame(
        {
            "x": X[:, 0],
            "day": pd.Timestamp("2024") + pd.to_timedelta((10 * X[:, 1]).round(), "D"),
            "kind": pd.Series(X[:, 2]).map(dict(enumerate("abcdef"))),
            "size": pd.Categorical.from_codes(
                np.nan_to_num(X[:, 3], nan=-1).astype(int), SIZES[:3], ordered=True
            ),
        }
    ), y


def meets(condition, row, marks):
    name = None
    for column in set(condition.split()) & set(row) if marks else ():
        is_missing = pd.isna(row[column])
        is_new = not is_missing and row[column] not in KNOWN.get(column, [row[column]])
        if (is_missing and "*" in marks) or (is_new and "†" in marks):
            return True

    def test(words):
        nonlocal name
        name = next((word for word in words if word in row), name)
        value = row[name]
        if words[-1] in ("missing", "new", "anything"):
            is_new = name in KNOWN and not pd.isna(value) and value not in KNOWN[name]
            return {"missing": pd.isna(value), "new": is_new, "anything": True}[words[-1]] != ("not" in words)
        if pd.isna(value):
            return False
        if name == "kind":
            return (value in {word.strip("{},") for word in words[2:]}) != (words[1] in ("!=", "not"))
        if value == "XL":
            return False
        read = {"x": float, "day": pd.Timestamp, "size": SIZES.index}[name]
        low, high = re.fullmatch(rf"(?:(.*) < )?{name} (?:<= (.*)|> .*)", text := " ".join(words)).groups()
        low = text.partition("> ")[2] or low
        return (not low or read(value) > read(low)) and (not high or read(value) <= read(high))

    return eval(
        "".join(
            part if part in ("(", ")", " or ", " and ", "") else str(bool(test(part.split())))
            for part in re.split(r"(\(|\)| or | and )", condition)
        )
    )


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize(
    "model",
    [
        sw.DecisionTreeClassifier(max_leaf_nodes=25),
        sw.DecisionTreeRegressor(max_leaf_nodes=8, missing="surrogate"),
        sw.ID3Classifier(max_depth=3),
        sw.C45Classifier(min_samples_leaf=6),
        sw.CHAIDClassifier(),
    ],
    ids=repr,
)
def test_every_new_row_meets_just_the_rule_of_its_leaf(model, missing):
    model.fit(*table(400, 0, missing))
    new = table(70, 1, 0.2)[0].astype({"size": object})
    new.loc[::7, "kind"], new.loc[::9, "size"] = "z", "XL"
    rules = {
        int(node): re.findall(r"^  (?:if |and) (.*?)( [*†]+)?$", lines, re.MULTILINE)
        for node, lines in re.findall(r"Node (\d+).*\n((?:  .*\n)*)", sw.export_rules(model))
    }
    for rule in sw.rules(model, fallbacks=True):
        assert tuple(text for text, _ in rules[rule.node]) == rule.conditions
    for row, node in zip(new.to_dict("records"), model.apply(new), strict=True):
        met = [at for at, rule in rules.items() if all(meets(text, row, marks) for text, marks in rule)]
        assert met == [node]


def test_rules_name_missing_values_only_where_training_had_them():
    complete, gappy = (
        sw.export_rules(sw.DecisionTreeClassifier(max_leaf_nodes=12).fit(*table(400, 0, missing)))
        for missing in (0, 0.1)
    )
    assert not re.search("or (new|missing)", complete)
    assert complete.count("missing") == 1
    assert "or missing" in gappy
    assert "or new" not in gappy
    alone = sw.DecisionTreeClassifier(max_depth=1, missing="surrogate").fit([[1], [2], [np.nan]], [0, 1, 1])
    assert "or missing" in sw.export_rules(alone)


def test_conditions_are_merged():
    ages = np.r_[10, 10, 26, 30, 30, 50, 50]
    model = sw.DecisionTreeClassifier(prune=None).fit(pd.DataFrame({"Age": ages}), (ages > 18) & (ages < 40))
    (rule,) = (rule for rule in sw.rules(model) if rule.prediction)
    assert (rule.conditions, rule.support, rule.confidence) == (("18 < Age <= 40",), 3, 1)
    assert rule.also_met_by == (("missing",),)


def test_class_weights_stay_out_of_support_and_confidence():
    X, y = table(400, 0, 0)
    model = sw.DecisionTreeClassifier(max_depth=2, class_weight={0: 5}).fit(X, y)
    for rule in sw.rules(model):
        own = y[model.apply(X) == rule.node]
        assert (rule.support, rule.confidence) == pytest.approx((len(own), (own == rule.prediction).mean()))
