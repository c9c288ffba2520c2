"""Boosting's settings, where the user leaves them to follow the table."""

from typing import Any

OVERRIDES: dict[str, Any] = {}


def automatic_settings(rows: int, columns: int, classes: int, given: dict[str, Any]) -> dict[str, Any]:
    found = {
        "n_estimators": 3000,
        "learning_rate": 0.05,
        "max_leaf_nodes": 12 if rows < 3000 else 31,
        "min_samples_leaf": max(1, min(10, rows // 30)),
        "l2_regularization": 1.0,
        "subsample": 0.75,
        "max_features": 0.4,
        "max_bins": 255,
        "split_noise": 0.0,
        "random_cut_share": 0.0,
        "category_penalty": 1.25,
        "n_iter_no_change": 40,
        "folds": 4,
        "tol": 1e-4,
    }
    return found | {k: v(rows, columns, classes) if callable(v) else v for k, v in OVERRIDES.items()}
