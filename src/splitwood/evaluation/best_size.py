"""Says what a readable tree gives up against the tree of the best size."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.evaluation.held_out import ValidationPlan, refit, score_held_out
from splitwood.evaluation.scores import Scores
from splitwood.evaluation.training_table import TrainingTable
from splitwood.learn.learner import Learner
from splitwood.model.decision import Decision
from splitwood.notices import Notice, Option
from splitwood.wording import counted

# Both trees are scored on the same rows, so this many tell them apart. Each further fold costs a large tree.
_ENOUGH_ROWS = 8000
_BEST, _BOOSTING = Option("size", "best"), Option("model", "boosting")


def compare_with_best_size(
    learner: Learner, data: TrainingTable, plan: ValidationPlan, values: Sequence[Floats], decision: Decision
) -> Notice:
    """Fit the best-sized tree on the first folds, whose rows the readable `learner` predicted as `values`."""
    count = 1 + sum(rows < _ENOUGH_ROWS for rows in accumulate(map(len, values[:-1])))
    plan = replace(plan, folds=plan.folds[:count])
    settings: dict[str, Any] = {"size": "best", "max_leaf_nodes": None, "prune": "cost_complexity"}
    best_values, leaves = [], []
    for index, (train, test) in enumerate(plan):
        with progress.step(index, len(plan)):
            model = refit(replace(learner, **settings), train)
        best_values.append(test.predict(model, data.classes))
        leaves.append(model.get_n_leaves())
    scored = plan.scored()
    readable, best = (
        score_held_out(decision, data, scored, np.concatenate(one), "", plan.fold_by_row)
        for one in (values[:count], best_values)
    )
    size = counted(int(float(f"{np.median(leaves):.1g}")), "leaf")
    gain = _gain_text(readable, best)
    verdict = f"has about {size} and {gain}" if gain else "does about as well"
    return Notice(
        "size", "The best-sized tree (", _BEST, f") {verdict}. For the most accuracy, try ", _BOOSTING, "."
    )


def unmeasured_size_notice() -> Notice:
    """Return the notice for a table that is too large to grow both trees on unasked."""
    return Notice(
        "size", "This tree is kept readable. For more accuracy, try ", _BEST, " or ", _BOOSTING, "."
    )


def _gain_text(readable: Scores, best: Scores) -> str:
    """Return how much better the best size is by the task's main score, or nothing if it hardly is.

    The figure is rounded as far as another set of folds might move it.
    """
    if "deviance" in best:
        # Most of a count's deviance is chance, so what counts is the gain on what the readable tree explains.
        ours, theirs = (one["deviance"]["explained"] or 0 for one in (readable, best))
        is_better = theirs - ours >= max(0.002, 0.05 * min(ours, 1 - ours))
        return f"explains {theirs:.1%} of the deviance against {ours:z.1%} on the same rows" * is_better
    if "rmse" in best:
        share = 1 - best["rmse"] / readable["rmse"] if readable["rmse"] else 0
        return f"{share:.0%} less RMSE" * (share >= 0.02)
    if best.get("event", {}).get("roc_auc") is not None:
        gain = best["event"]["roc_auc"] - readable["event"]["roc_auc"]
        return f"{gain:.2f} more ROC AUC" * (gain >= 0.01)
    gain = best["accuracy"] - readable["accuracy"]
    return f"{counted(round(100 * gain), 'point')} more accuracy" * (gain >= 0.01)
