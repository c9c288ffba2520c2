"""Reads LightGBM's models: the text of `save_model`, and the JSON of `dump_model`."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.origins import LIGHTGBM
from splitwood.interop.foreign import (
    NO_CHILD,
    ForeignModel,
    ForeignTree,
    GivenCategories,
    codes_as_categories,
    given_by_position,
    refusal,
    set_bits,
)
from splitwood.interop.pandas_categories import ColumnInfo, categories_by_column, with_lightgbm_names
from splitwood.model.ensemble import Link
from splitwood.model.validation import require
from splitwood.notices import Option
from splitwood.wording import quoted

# LightGBM reads any number that is this close to 0 as 0.
_ZERO = float(np.float32(1e-35))
# The bits of a split's `decision_type`. The two above them are its place in _MISSING_TYPES.
_IS_CATEGORICAL, _DEFAULT_IS_LEFT = 1, 2
_MISSING_TYPES = ("None", "Zero", "NaN")
_JSON_INFINITY = 1e300
# Each objective's link, and Splitwood's name for its loss.
_OBJECTIVES: dict[str, tuple[Link, str]] = {
    "regression": ("identity", "squared_error"),
    "regression_l1": ("identity", "absolute_error"),
    **{
        name: ("identity", name)
        for name in ("huber", "fair", "mape", "quantile", "lambdarank", "rank_xendcg")
    },
    **{name: ("exp", name) for name in ("poisson", "gamma", "tweedie")},
    "binary": ("logistic", "log_loss"),
    "cross_entropy": ("logistic", "log_loss"),
    "multiclass": ("softmax", "log_loss"),
}
# By loss, the parameter that its scores need: LightGBM's name, and Splitwood's.
_LOSS_PARAMETERS = {"quantile": ("alpha", "quantile"), "tweedie": ("tweedie_variance_power", "power")}


class _Tree(NamedTuple):
    """A tree as LightGBM holds it. A child that is a leaf is `~leaf`."""

    left: Integers
    right: Integers
    feature: Integers
    threshold: Floats
    decision_type: Integers
    gain: Floats
    leaf_values: Floats
    leaf_rows: Integers
    category_sets: dict[int, Integers]


def read_object(model: Any, categories: GivenCategories) -> ForeignModel:
    """Read a Booster or one of LightGBM's scikit-learn estimators, up to its best round if it has one."""
    if type(model).__name__ == "CVBooster":
        raise refusal("a CVBooster", "Import one of its boosters.")
    booster = model.booster_ if hasattr(type(model), "booster_") else model
    found = read_text(booster.model_to_string(), categories)
    if booster is model:
        return found
    if hasattr(model, "classes_") != (found.classes is not None):
        raise refusal(
            f"an {type(model).__name__} with the objective {quoted(model.objective_)}", "Pass its booster_."
        )
    if found.classes and len(found.classes[0]) != len(model.classes_):
        raise refusal("a classifier that saw only one class")
    return replace(found, classes=found.classes and [model.classes_])


def read_text(text: str, categories: GivenCategories) -> ForeignModel:
    """Read what `save_model` writes. `categories` are the user's, by column."""
    body, end, rest = text.replace("\r\n", "\n").partition("\nend of trees")
    header, *blocks = map(_fields, re.split(r"\nTree=\d+\n", body))
    # The categories come last, so a file that lacks its end could pass for a model without them.
    is_whole = re.search(r"\nend of parameters\s*(pandas_categorical:.*\s*)?\Z", rest)
    require(bool(end and (is_whole or header["version"] == "v2")), "it is cut short")
    require(
        len(blocks) == len(header["tree_sizes"].split()) if "tree_sizes" in header else True,
        "it lacks a tree",
    )
    stored = re.search(r"^pandas_categorical:(.*)$", rest, re.MULTILINE)
    found = _model(
        header | {"average_output": "average_output" in header},
        header["feature_names"].split(" "),
        [*map(_text_info, header["feature_infos"].split(" "))],
        [*map(_text_tree, blocks)],
        dict(re.findall(r"^\[(\w+): (.*)\]$", rest, re.MULTILINE)),
        json.loads(stored[1]) if stored else None,
        categories,
    )
    # Python always writes that last line. Without it, the codes may stand for categories that were cut off.
    if not stored and found.names:
        given = given_by_position(with_lightgbm_names(categories), found.names, found.n_features, {})
        if unknown := codes_as_categories(found.trees).keys() - given.keys():
            raise refusal(
                f"this model as it is, since it lacks the categories of {quoted(found.names[min(unknown)])}",
                "The file is cut short, or wasn't saved from Python. Give them with ",
                Option("categories"),
                ", in the order of their codes.",
            )
    return found


def read_json(dump: Mapping[str, Any], categories: GivenCategories) -> ForeignModel:
    """Read what `dump_model` returns."""
    names = dump["feature_names"]
    infos = [_json_info(dump["feature_infos"].get(name)) for name in names]
    trees = [_json_tree(tree["tree_structure"]) for tree in dump["tree_info"]]
    return _model(dump, names, infos, trees, {}, dump.get("pandas_categorical"), categories)


def _fields(block: str) -> dict[str, Any]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _text_info(text: str) -> ColumnInfo:
    if text == "none":
        return ColumnInfo()
    if text.startswith("["):
        low, high = map(float, text[1:-1].split(":"))
        return ColumnInfo(span=(low, high))
    return ColumnInfo(codes={*map(int, text.split(":"))} - {-1})


def _json_info(info: Mapping[str, Any] | None) -> ColumnInfo:
    if info is None:
        return ColumnInfo()
    if info["values"]:
        return ColumnInfo(codes={*map(int, info["values"])} - {-1})
    return ColumnInfo(span=(float(info["min_value"]), float(info["max_value"])))


def _linear_leaves() -> ValueError:
    return refusal("linear leaves (linear_tree=True)", "Its own leaves hold one value each.")


def _text_tree(fields: Mapping[str, str]) -> _Tree:
    def numbers(key: str, kind: type = np.int64) -> Any:
        return np.array(fields[key].split(), kind)

    if fields.get("is_linear", "0") != "0":
        raise _linear_leaves()
    threshold, decision_type, sets = numbers("threshold", float), numbers("decision_type"), {}
    if len(nodes := np.flatnonzero(decision_type & _IS_CATEGORICAL)):
        bounds, words = numbers("cat_boundaries"), numbers("cat_threshold", np.uint32)
        require(
            bounds[-1] == len(words) and np.diff(bounds, prepend=0) >= 0, "a split's categories are wrong"
        )
        require(
            np.array_equal(np.sort(threshold[nodes]), range(len(nodes))), "a split's categories are wrong"
        )
        for node, place in zip(nodes.tolist(), map(int, threshold[nodes]), strict=True):
            sets[node] = set_bits(words[bounds[place] : bounds[place + 1]])
    values = numbers("leaf_value", float)
    require(len(values) == int(fields["num_leaves"]), "a tree's lists differ in length")
    return _Tree(
        numbers("left_child"),
        numbers("right_child"),
        numbers("split_feature"),
        threshold,
        decision_type,
        numbers("split_gain", float),
        values,
        numbers("leaf_count") if len(values) > 1 or fields["leaf_count"] else np.ones(1, np.int64),
        sets,
    )


def _json_tree(root: Mapping[str, Any]) -> _Tree:
    splits: list[Mapping[str, Any]] = []
    leaves: list[Mapping[str, Any]] = []

    def number(node: Mapping[str, Any]) -> int:
        if "leaf_coeff" in node:
            raise _linear_leaves()
        is_leaf = "leaf_value" in node
        (leaves if is_leaf else splits).append(node)
        return -len(leaves) if is_leaf else len(splits) - 1

    number(root)
    # Numbering a split's children adds to the list that this goes through.
    children = [(number(split["left_child"]), number(split["right_child"])) for split in splits]
    sets = {
        node: np.array(str(split["threshold"]).split("||"), np.int64)
        for node, split in enumerate(splits)
        if split["decision_type"] == "=="
    }
    threshold = np.array([0 if node in sets else one["threshold"] for node, one in enumerate(splits)], float)
    decision_types = [
        (node in sets)
        | _DEFAULT_IS_LEFT * one["default_left"]
        | _MISSING_TYPES.index(one["missing_type"]) << 2
        for node, one in enumerate(splits)
    ]
    left, right = np.array(children, np.int64).reshape(-1, 2).T
    return _Tree(
        left,
        right,
        np.array([split["split_feature"] for split in splits], np.int64),
        np.where(threshold >= _JSON_INFINITY, np.inf, threshold),
        np.array(decision_types, np.int64),
        np.array([split["split_gain"] for split in splits], float),
        np.array([leaf["leaf_value"] for leaf in leaves], float),
        np.array([leaf.get("leaf_count", 1) for leaf in leaves], np.int64),
        sets,
    )


def _model(
    header: Mapping[str, Any],
    names: list[str],
    infos: list[ColumnInfo],
    trees: list[_Tree],
    parameters: Mapping[str, str],
    stored: list[list[Any]] | None,
    given: GivenCategories,
) -> ForeignModel:
    link, loss, slope = _objective(header.get("objective") or "custom")
    scores, width = int(header["num_tree_per_iteration"]), int(header["max_feature_idx"]) + 1
    require(len(infos) == len(names) == width, "its columns' names don't add up")
    require(0 < scores <= len(trees) and len(trees) % scores == 0, "it lacks a tree")
    require((scores > 1) == (link == "softmax"), "its objective doesn't suit its classes")
    rounds = len(trees) // scores
    converted = [_converted(tree, slope / (rounds if header["average_output"] else 1)) for tree in trees]
    # It lists a categorical feature that it had no use for only among its parameters.
    for feature in re.findall(r"(?:^|,)(\d+)", parameters.get("categorical_feature", "")):
        if int(feature) < width and infos[int(feature)] == ColumnInfo():
            infos[int(feature)] = ColumnInfo(codes=set())
    is_named = names != [f"Column_{position}" for position in range(width)]
    categories = categories_by_column(names if is_named else None, infos, converted, stored or [], given)
    settings: dict[str, float] = {}
    if loss in _LOSS_PARAMETERS:
        theirs, ours = _LOSS_PARAMETERS[loss]
        loss, settings = (loss, {ours: float(parameters[theirs])}) if parameters else (f"{loss} loss", {})
    zero_is_missing, had_nan = (_columns_with(trees, kind) for kind in ("Zero", "NaN"))
    if both := zero_is_missing & had_nan:
        raise refusal(
            f"a model in which 0 in {quoted(names[min(both)])} is missing to only some of the trees"
        )
    for feature in had_nan & categories.keys():  # so no code stood for its missing values
        categories[feature] = {
            code: own for code, own in categories[feature].items() if code >= 0 or own is not None
        }
    return ForeignModel(
        library=LIGHTGBM,
        method="boosting",
        criterion=loss,
        parameters=settings,
        trees=converted,
        n_features=width,
        names=names if is_named else None,
        precision="double",
        classes=[np.arange(max(scores, 2))] if link in ("logistic", "softmax") else None,
        combine="sum",
        link=link,
        start=np.zeros(scores),
        tree_scores=np.tile(np.arange(scores), rounds) if scores > 1 else None,
        round_ends=np.arange(1, rounds + 1) * scores,
        categories=categories,
        missing_numbers={feature: 0.0 for feature in zero_is_missing if feature not in categories},
    )


def _objective(text: str) -> tuple[Link, str, float]:
    """Return the link, the name of the loss, and what the scores are multiplied by before the link."""
    name, *options = text.split()
    if name == "custom":
        raise refusal("a model with a custom objective", "The model doesn't say what its link is.")
    if name not in _OBJECTIVES or "sqrt" in options:
        called = "reg_sqrt=True" if "sqrt" in options else f"the objective {quoted(name)}"
        raise refusal(f"a model with {called}", "It has no such link.")
    slopes = [option.removeprefix("sigmoid:") for option in options if option.startswith("sigmoid:")]
    return *_OBJECTIVES[name], float(slopes[0]) if slopes else 1.0


def _missing_types(tree: _Tree) -> Integers:
    return tree.decision_type >> 2 & 3


def _converted(tree: _Tree, scale: float) -> ForeignTree:
    """Put the leaves after the splits, and restate LightGBM's rules for zeros and missing values."""
    splits, leaves, threshold = len(tree.left), len(tree.leaf_values), tree.threshold
    require(leaves == splits + 1, "a tree's lists differ in length")
    near_zero = np.where(threshold < 0, np.nextafter(-_ZERO, -np.inf), _ZERO)
    # A column that had no missing values in training reads one as 0.
    goes_left = np.where(_missing_types(tree) == 0, threshold >= 0, tree.decision_type & _DEFAULT_IS_LEFT > 0)
    goes_left &= tree.decision_type & _IS_CATEGORICAL == 0

    def padded(by_split: Any, at_leaves: Any = 0) -> Any:
        return np.concatenate([by_split, np.full(leaves, at_leaves, by_split.dtype)])

    left, right = (padded(np.where(own < 0, splits + ~own, own), NO_CHILD) for own in (tree.left, tree.right))
    rows = np.concatenate([np.zeros(splits), tree.leaf_rows.astype(float)])
    return ForeignTree(
        left,
        right,
        padded(tree.feature),
        padded(np.where(np.abs(threshold) <= _ZERO, near_zero, threshold)),
        padded(goes_left),
        rows,
        rows,
        np.concatenate([np.zeros(splits), tree.leaf_values * scale]).reshape(-1, 1, 1),
        padded(tree.gain),
        tree.category_sets,
    )


def _columns_with(trees: list[_Tree], missing_type: str) -> set[int]:
    """Return the columns that some split compares as numbers, with this of the _MISSING_TYPES."""
    features = np.concatenate([tree.feature for tree in trees])
    types = np.concatenate([tree.decision_type for tree in trees]) & ~_DEFAULT_IS_LEFT
    return {*features[types == _MISSING_TYPES.index(missing_type) << 2].tolist()}
