"""The candidates for boosting's "auto" settings, and their form for the core. docs/boosting.md lists them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from splitwood import _core
from splitwood.arrays import is_whole
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.setting_values import AUTO_CATEGORY_PENALTY, NO_INTERACTION_LIMITS, count_features

# The settings of one booster's trees, by name.
TreeSettings = dict[str, Any]

SMALL, LARGE, HUGE = 3000, 100_000, 1_000_000  # in rows
_FEWEST_COLUMNS = 4
_MANY_BINS = 8000, 16_000  # the rows from which a trial gets 128 bins, and all of them
_CANDIDATES_AT_EFFORT_ONE = 7

# Without held-out rows nothing can be raced, and rounds are too few for the settings that slow learning.
_PLAIN: TreeSettings = {
    "max_leaf_nodes": 1.0,  # here a float is a multiple of the leaves that suit the table's size
    "min_samples_leaf": 3,
    "l2_regularization": 0.1,
    "subsample": 0.75,
    "max_features": 0.5,
    "random_cut_share": 0.0,
    "category_penalty": AUTO_CATEGORY_PENALTY,
    "threshold_penalty": 0.0,
    "path_smoothing": 0.0,
}
_USUAL = _PLAIN | {
    "subsample": 1.0,
    "random_cut_share": 0.35,
    "category_penalty": 0.7,
    "threshold_penalty": 1.0,
}
_GREEDY = {"random_cut_share": 0.0, "category_penalty": AUTO_CATEGORY_PENALTY, "threshold_penalty": 0.7}
_RANDOM = {"random_cut_share": 0.9, "category_penalty": 0.0, "max_features": 1.0}
_SMOOTH = {"random_cut_share": 0.5, "category_penalty": 0.5, "subsample": 0.9, "threshold_penalty": 1.5}
# How each candidate differs from the usual one. More effort races more of them, in this order.
_CANDIDATES: list[TreeSettings] = [
    {},
    _SMOOTH | {"max_leaf_nodes": 3},
    _SMOOTH | {"max_leaf_nodes": 2.0, "path_smoothing": 50.0},
    _GREEDY | {"max_features": 0.7, "random_cut_share": 0.1},
    _RANDOM,
    {"max_leaf_nodes": 3.0, "min_samples_leaf": 2, "l2_regularization": 0.01, "threshold_penalty": 0.5},
    _SMOOTH | {"max_leaf_nodes": 6, "path_smoothing": 20.0, "l2_regularization": 1.0},
    _RANDOM | {"max_leaf_nodes": 3.0, "max_features": 0.8, "l2_regularization": 1.0},
    _SMOOTH | {"max_features": 0.3, "min_samples_leaf": 20, "l2_regularization": 10.0, "subsample": 0.7},
    _RANDOM | {"max_leaf_nodes": 6, "max_features": 0.5, "l2_regularization": 3.0},
    _GREEDY | {"max_leaf_nodes": 0.5, "path_smoothing": 20.0},
    _SMOOTH | {"max_leaf_nodes": 2},
    {"max_features": 0.25, "path_smoothing": 10.0},
    _GREEDY | {"max_leaf_nodes": 4.0, "path_smoothing": 10.0},
]
TREE_SETTINGS = tuple(_PLAIN)


def trial_bins(data: TrainingSet, max_bins: int) -> int:
    """Return the bins for a trial. On a short table the time goes to bins, and fewer serve as well."""
    rows = data.row_count
    return min(max_bins, 64 if rows < _MANY_BINS[0] else 128 if rows < _MANY_BINS[1] else max_bins)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def plain_settings(data: TrainingSet, objective: Objective, given: Mapping[str, Any]) -> TreeSettings:
    """Return the settings for a fit that holds no rows out. `given` are the user's, which all stay."""
    return _completed(_PLAIN, data, objective, given)


def candidate_settings(
    data: TrainingSet, objective: Objective, given: Mapping[str, Any], effort: float
) -> list[TreeSettings]:
    """Return the distinct settings to race, the usual ones first. `given` are the user's, which all stay."""
    if data.row_count < LARGE:
        count, usual = round(_CANDIDATES_AT_EFFORT_ONE * math.sqrt(effort)), _USUAL
    else:  # each candidate costs much here, and the rows leave little to regularise
        count, usual = round(effort), _PLAIN | _GREEDY
    found: list[TreeSettings] = []
    for changes in _CANDIDATES[: max(count, 1)]:
        if (settings := _completed(usual | changes, data, objective, given)) not in found:
            found.append(settings)
    return found


def _completed(
    candidate: TreeSettings, data: TrainingSet, objective: Objective, given: Mapping[str, Any]
) -> TreeSettings:
    """Fit a candidate to the table's size and the loss, and then put the user's own settings in."""
    rows, leaves = data.row_count, candidate["max_leaf_nodes"]
    usual_leaves = 12 if rows < SMALL else 31 if rows < LARGE else 63 if rows < HUGE else 127
    leaf_rows = max(candidate["min_samples_leaf"], 20 * (rows >= LARGE), objective.min_leaf_rows)
    # A node that lacks its best column uses another, which is mostly harmless. But under the Poisson loss,
    # one huge count on the wrong side of a split costs enough to stop the fit, so then all are drawn.
    share = 1.0 if objective.has_huge_counts else candidate["max_features"]
    automatic = candidate | {
        "max_leaf_nodes": leaves if is_whole(leaves) else round(leaves * usual_leaves),
        "min_samples_leaf": min(leaf_rows, 1 + rows // 30),
        "l2_regularization": candidate["l2_regularization"] * objective.hessian_unit,
        "max_features": min(max(share, _FEWEST_COLUMNS / len(data.columns)), 1.0),
    }
    return {name: own if is_auto(given.get(name, "auto")) else given[name] for name, own in automatic.items()}


def core_params(
    data: TrainingSet, objective: Objective, settings: Mapping[str, Any], rate: float
) -> _core.BoostParams:
    """Return the core's form of a booster's settings. Those beyond TREE_SETTINGS may be left out."""
    params, rows, leaf = _core.BoostParams(), data.row_count, settings["min_samples_leaf"]
    params.monotonic_cst = list(settings.get("monotonic_cst", ()))
    params.interactions = _core.Interactions(*settings.get("interactions", NO_INTERACTION_LIMITS))
    params.learning_rate, params.row_share = rate, settings["subsample"]
    # With a high learning rate even a bounded step can swing further each round.
    params.max_step = objective.loss.max_step / max(1.0, 4 * rate)
    params.max_leaves = max(2, min(settings["max_leaf_nodes"] or _core.MOST_BOOSTED_LEAVES, rows))
    params.max_depth = min(settings.get("max_depth") or rows, rows)
    params.min_leaf_rows = _in_rows(leaf, rows)
    params.min_split_rows = _in_rows(settings.get("min_samples_split", 2), rows)
    gain_unit = objective.gradient_unit * float(np.mean(objective.score_unit))
    params.min_gain = settings.get("min_impurity_decrease", 0) * rows * params.row_share / gain_unit
    params.l1 = settings.get("l1_regularization", 0) / objective.gradient_unit
    params.l2 = settings["l2_regularization"]
    params.max_features = count_features(settings["max_features"], len(data.columns))
    params.checks_dates = settings.get("checks_dates", True)
    params.category_penalty = settings["category_penalty"] * data.rows_per_copy
    params.threshold_penalty = settings["threshold_penalty"]
    params.path_smoothing = settings["path_smoothing"]
    params.random_cut_share = settings["random_cut_share"]
    params.step_bits = settings.get("step_bits", params.step_bits)
    params.step_unit = objective.spread
    return params


def _in_rows(limit: float, rows: int) -> int:
    """Return a limit that is a count, or a share of the rows, as a count."""
    return min(int(limit), rows + 1) if is_whole(limit) else math.ceil(limit * rows)
