"""Reads XGBoost's models, from the JSON that `save_model` writes."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.origins import XGBOOST
from splitwood.data.targets import MOST_CLASSES
from splitwood.interop.foreign import (
    MOST_COLUMNS,
    NO_CHILD,
    ForeignModel,
    ForeignTree,
    GivenCategories,
    codes_as_categories,
    given_by_position,
    last_double_within,
    refusal,
)
from splitwood.model.ensemble import Link
from splitwood.model.validation import require
from splitwood.notices import Option
from splitwood.wording import listed, quoted

# Each objective's link, and Splitwood's name for its loss.
_OBJECTIVES: dict[str, tuple[Link, str]] = {
    "reg:squarederror": ("identity", "squared_error"),
    "reg:absoluteerror": ("identity", "absolute_error"),
    "reg:quantileerror": ("identity", "quantile"),
    **{
        name: ("identity", name)
        for name in ("reg:squaredlogerror", "reg:pseudohubererror", "binary:logitraw")
    },
    **{name: ("identity", name) for name in ("rank:pairwise", "rank:ndcg", "rank:map")},
    "count:poisson": ("exp", "poisson"),
    "reg:gamma": ("exp", "gamma"),
    "reg:tweedie": ("exp", "tweedie"),
    **{name: ("exp", name) for name in ("survival:cox", "survival:aft")},
    **dict.fromkeys(("binary:logistic", "reg:logistic"), ("logistic", "log_loss")),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), ("softmax", "log_loss")),
}
_MODEL_KEYS = {"cats", "gbtree_model_param", "iteration_indptr", "tree_info", "trees", "weight_drop"}


def read_object(model: Any, categories: GivenCategories) -> ForeignModel:
    """Read a Booster or one of XGBoost's scikit-learn estimators."""
    if not hasattr(model, "get_booster"):
        saved = json.loads(model.save_raw("json"))
        saved["learner"]["attributes"].pop("scikit_learn", None)  # it may come from an estimator's file
        return read_json(saved, categories)
    role = "classifier" if hasattr(model, "predict_proba") else "regressor"
    found = read_json(json.loads(model.get_booster().save_raw("json")), categories, role)
    if model.missing is None or math.isnan(model.missing):
        return found
    # The categories of a frame are looked up before this applies.
    is_number = [
        all(code == label for code, label in found.categories.get(at, {}).items())
        for at in range(found.n_features)
    ]
    return replace(found, missing_numbers=dict.fromkeys(np.flatnonzero(is_number).tolist(), model.missing))


def read_json(saved: Mapping[str, Any], given: GivenCategories, role: str | None = None) -> ForeignModel:
    """Read a saved model. `role` is that of the estimator that held it, if the model doesn't say."""
    learner = saved["learner"]
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    attributes, version = learner["attributes"], tuple(saved["version"])
    if booster["name"] == "gblinear":
        raise refusal("a linear booster (gblinear)", "It has no trees.")
    if "scikit_learn" in attributes:
        role = role or json.loads(attributes["scikit_learn"]).get("_estimator_type")
    n_targets, width = int(sizes.get("num_target", 1)), int(sizes["num_feature"])
    scores = max(int(sizes["num_class"]), n_targets)
    require(width > 0 and 0 < scores <= MOST_CLASSES, "its size is out of range")
    if width > MOST_COLUMNS:
        raise refusal(f"a model of over {MOST_COLUMNS:,} columns")
    link, loss, settings = _objective(learner["objective"], role, n_targets, version)
    shape = (1, scores) if link in ("softmax", "sort") else (scores, 1)

    model = booster.get("gbtree", booster)["model"]
    if unknown := model.keys() - _MODEL_KEYS:  # which a later XGBoost may use to predict
        raise refusal(f"a model with {quoted(min(unknown))}", "This version of Splitwood doesn't know it.")
    count = len(model["trees"])
    per_round = scores * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    require(count == int(model["gbtree_model_param"]["num_trees"]), "it lacks a tree")
    round_ends = np.array(model.get("iteration_indptr", range(0, count + 1, per_round))[1:], np.int64)
    # The estimators stop at the best round, and a Booster doesn't.
    if role and "best_iteration" in attributes:
        round_ends = round_ends[: int(attributes["best_iteration"]) + 1]
        count = int(round_ends[-1])
    # DART's weights moved into the model in version 3.3.
    weights = _singles((booster.get("weight_drop") or model.get("weight_drop") or [1] * count)[:count])
    trees = [_tree(tree, weight, shape) for tree, weight in zip(model["trees"][:count], weights, strict=True)]
    has_vector_leaves = bool(trees) and trees[0].values[0].size > 1
    names = learner.get("feature_names") or None
    stored = [_labels(encoded, version) for encoded in model.get("cats", {}).get("enc", [])]
    return ForeignModel(
        library=XGBOOST,
        method="boosting",
        criterion=loss,
        parameters=settings,
        trees=trees,
        n_features=width,
        names=names,
        precision="single",
        n_targets=1 if link == "sort" else n_targets,
        quantiles=tuple(settings["quantile"]) if link == "sort" else (),
        classes=[np.arange(max(scores, 2))] if link in ("logistic", "softmax") else None,
        combine="sum",
        link=link,
        start=np.broadcast_to(_start(sizes["base_score"], link), scores).copy(),
        tree_scores=None
        if scores == 1 or has_vector_leaves
        else np.array(model["tree_info"][:count], np.int32),
        round_ends=round_ends,
        categories=_categories(stored, trees, names, width, given),
        listed_go_left=False,
        new_is_missing=False,
    )


def _singles(numbers: Any) -> Floats:
    """Return the float32 numbers that XGBoost wrote in their shortest spellings."""
    return np.array(numbers, np.float32).astype(float)


def _objective(
    objective: Mapping[str, Any], role: str | None, n_targets: int, version: tuple[int, ...]
) -> tuple[Link, str, dict[str, Any]]:
    """Return the link, the name of the loss, and the loss's parameters."""
    name = objective["name"]
    if name not in _OBJECTIVES:
        raise refusal(f"a model with the objective {quoted(name)}", "It has no such link.")
    link, loss = _OBJECTIVES[name]
    if role and (role == "classifier") != (loss == "log_loss"):
        raise refusal(
            f"a {role} with the objective {quoted(name)}", "Import its Booster, from get_booster()."
        )
    if loss == "log_loss" and n_targets > 1:
        raise refusal("a multi-label classifier", "Its boosters predict one target with classes.")
    if loss == "tweedie":
        return link, loss, {"power": float(objective["tweedie_regression_param"]["tweedie_variance_power"])}
    if loss != "quantile":
        return link, loss, {}
    texts = objective["quantile_loss_param"]["quantile_alpha"].strip("[]()").split(",")
    quantiles = [round(float(text), 7) for text in texts]
    if n_targets == 1:
        return link, loss, {"quantile": quantiles[0]}
    # Until 3.4 a row's quantiles may cross, so they are just several targets.
    return ("sort", loss, {"quantile": quantiles}) if version >= (3, 4) else (link, name, {})


def _start(base_score: str, link: Link) -> Floats:
    """Return the raw scores before any tree. XGBoost keeps them as predictions, except under the softmax."""
    base = _singles(base_score.strip("[]").split(","))
    if link == "logistic" and np.isin(base, (0, 1)).any():
        raise refusal("a classifier that saw only one class")
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(base / (1 - base)) if link == "logistic" else np.log(base) if link == "exp" else base


def _tree(tree: Mapping[str, Any], weight: float, shape: tuple[int, int]) -> ForeignTree:
    left, right = (np.array(tree[key], np.int64) for key in ("left_children", "right_children"))
    conditions = _singles(tree["split_conditions"])
    if int(tree["tree_param"].get("size_leaf_vector", 1)) <= 1:
        values = conditions.reshape(-1, 1, 1)
    elif "leaf_weights" in tree:  # a leaf's right child is its place among them
        vectors = _singles(tree["leaf_weights"]).reshape(-1, *shape)
        require(len(left) < 2 * len(vectors), "a tree's lists differ in length")
        values = vectors[np.where(left == NO_CHILD, right, 0)]
    else:
        raise refusal(
            "multi_output_tree from before XGBoost 3.2", "Those models don't record their nodes' sizes."
        )
    sizes = np.array(tree.get("categories_sizes", ()), float)
    require(sizes.sum() <= len(tree.get("categories", ())) and sizes >= 0, "a split's categories are wrong")
    spans = (tree.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes"))
    require(np.array(tree.get("categories_segments", ())) >= 0, "a split's categories are wrong")
    sets = {
        int(node): np.array(tree["categories"][first : first + size], np.int64)
        for node, first, size in zip(*spans, strict=True)
    }
    is_categorical = np.array(tree.get("split_type", [0] * len(left))) == 1
    require(
        np.isin(np.flatnonzero(is_categorical & (left != NO_CHILD)), list(sets)),
        "a split lacks its categories",
    )
    hessians = _singles(tree["sum_hessian"])
    return ForeignTree(
        left,
        right,
        np.array(tree["split_indices"], np.int64),
        last_double_within(conditions, inclusive=False),
        np.array(tree["default_left"], bool),
        hessians,
        hessians,
        values * weight,
        _singles(tree["loss_changes"]),
        sets,
    )


def _categories(
    stored: Sequence[list[Any]],
    trees: Sequence[ForeignTree],
    names: Sequence[str] | None,
    width: int,
    given: GivenCategories,
) -> dict[int, Mapping[int, Any]]:
    """Return each code's category, by column. Those that are `given` overrule the model's."""
    used = codes_as_categories(trees)
    found: dict[int, Mapping[int, Any]] = {at: dict(enumerate(own)) for at, own in enumerate(stored) if own}
    found |= given_by_position(given, names, width, {at: max(own, default=0) for at, own in used.items()})
    # Without names the model came from an array, which held the codes themselves.
    if names and (unknown := sorted(used.keys() - found.keys())):
        columns = listed([quoted(names[at]) for at in unknown])
        raise refusal(
            f"this model as it is, since it lacks the categories of {columns}",
            "XGBoost keeps them only from version 3.1, and until 3.4 only if ASCII. Give them with ",
            Option("categories"),
            ", in the order of their codes.",
        )
    return {**used, **found}


def _labels(encoded: Mapping[str, Any], version: tuple[int, ...]) -> list[Any]:
    """Return a column's categories, or none if they can't be trusted.

    Until 3.4, XGBoost counts characters but stores bytes, so the texts after an accent are cut wrongly.
    """
    values = encoded["values"]
    if "offsets" not in encoded:
        return list(values)
    content, offsets = bytes(byte % 256 for byte in values), encoded["offsets"]
    require(np.diff(offsets, prepend=0) >= 0, "a column's categories are wrong")
    if not content.isascii() and version < (3, 4):
        return []
    return [content[begin:end].decode() for begin, end in pairwise(offsets)]
