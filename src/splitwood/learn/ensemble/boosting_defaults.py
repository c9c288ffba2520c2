"""The values of boosting's "auto" settings, which follow the table. docs/boosting.md lists them."""

from typing import Any

from splitwood.data.bins import BYTE_BINS
from splitwood.data.training_set import TrainingSet
from splitwood.learn.ensemble.losses import Objective

# Early stopping ignores an improvement below this share of the improvement so far.
TOLERANCE = 1e-4

_SMALL, _MIDDLING, _LARGE, _HUGE = 3000, 15_000, 100_000, 1_000_000
_FEWEST_COLUMNS = 4
_MOST_ROUNDS, _ROUNDS_WITHOUT_STOPPING = 3000, 200


def automatic_settings(data: TrainingSet, objective: Objective, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the values of the settings that may be "auto", keeping those that the user gave."""
    given = {
        name: value for name, value in settings.items() if not (isinstance(value, str) and value == "auto")
    }
    rows, stops = data.row_count, given["early_stopping"] and not (data.is_tiny and given["cv"] is None)
    has_spare_rounds = stops and rows < _LARGE and "n_estimators" not in given
    leaves = 12 if rows < _SMALL else 31 if rows < _LARGE else 63 if rows < _HUGE else 127
    leaf_rows = max(20 if rows >= _LARGE else 3, objective.min_leaf_rows)
    automatic = {
        "n_estimators": _MOST_ROUNDS if stops else _ROUNDS_WITHOUT_STOPPING,
        "learning_rate": 0.05 if has_spare_rounds else 0.1,
        "max_leaf_nodes": leaves if given["max_depth"] is None else None,
        "min_samples_leaf": min(leaf_rows, 1 + rows // 30),
        "l2_regularization": 0.1,
        "subsample": 0.75,
        "max_features": _column_share(data, objective),
        "max_bins": BYTE_BINS,
        # Random thresholds smooth the model but slow its learning, so they need rounds to spare.
        "random_cut_share": 0.25 if has_spare_rounds else 0.0,
        "n_iter_no_change": 40,
        "folds": 6 if rows < _MIDDLING else 4 if rows < _LARGE else 1,
    }
    return {name: given.get(name, value) for name, value in automatic.items()}


def _column_share(data: TrainingSet, objective: Objective) -> float:
    """Return the share of the columns to draw at each node.

    A node that lacks its best column uses another, which is mostly harmless. But under the Poisson loss, one
    huge count on the wrong side of a split costs enough to stop the fit, so then all are drawn.
    """
    if objective.has_huge_counts:
        return 1.0
    return min(max(0.5, _FEWEST_COLUMNS / len(data.columns)), 1.0)
