"""Grows trees from histograms, in the core's own loop."""

from collections.abc import Sequence
from typing import Any

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.params import TreeParams
from splitwood.model.class_shares import ClassShares, is_worth_listing
from splitwood.model.tree import Tree

# The fields of TreeParams that the histogram engine honours. The exact engine honours the others too.
# It tries every threshold and breaks ties by column order, whatever `exact_thresholds` and `in_forest` allow.
_HISTOGRAM_SETTINGS = {
    "category_penalty",
    "monotonic_cst",
    "interactions",
    "random_cuts",
    "max_features",
    "max_bins",
    "exact_thresholds",
    "in_forest",
    "max_depth",
    "max_leaves",
    "min_split_rows",
    "min_leaf_rows",
    "min_leaf_weight_share",
    "min_impurity_decrease",
}


def grow_binned(data: TrainingSet, params: TreeParams, rows: Integers, min_loss: float) -> Tree:
    """Grow one tree, with parameters that `for_tree` has set for its rows."""
    assert params.max_bins is not None
    growth = _growth_params(data, params, len(rows))
    growth.min_loss = min_loss
    fields = _core.grow_binned(
        data.binned(params.max_bins).table,
        rows,
        data.targets,
        data.weights,
        data.classes,
        params.criterion,
        params.search_params(data),
        growth,
        data.comm,
        data.threads,
    )
    return tree_from_core(fields, data)


def can_grow_together(params: TreeParams) -> bool:
    """Return whether `grow_together` takes these parameters: no limit may depend on a sample's weight."""
    return params.uses_histograms and not (params.min_leaf_weight_share or params.min_impurity_decrease)


def grow_together(
    data: TrainingSet, params: TreeParams, samples: Sequence[Floats | None], seeds: Sequence[int]
) -> list[Tree]:
    """Grow a tree for each seed and its rows' weights, in one call of the core. Limits must be `in_rows`.

    A small tree takes less time to grow than Python takes to ask for it.
    """
    assert params.max_bins is not None
    grown = _core.grow_each_binned(
        data.binned(params.max_bins).table,
        data.targets,
        samples,
        seeds,
        data.classes,
        params.criterion,
        params.search_params(data),
        _growth_params(data, params, len(data.rows)),
        data.threads,
    )
    return [tree_from_core(fields, data) for fields in grown]


def tree_from_core(fields: dict[str, Any], data: TrainingSet, **more: Any) -> Tree:
    """Make a Tree of the arrays that the core gives, in which the nodes' values are flat or listed."""
    values, shape = fields.pop("value"), (data.targets.shape[1], max(data.classes, 1))
    if isinstance(values, tuple):
        counts, places, shares = values
        values = ClassShares(counts, places, shares, shape)
    elif not isinstance(values, ClassShares):
        values = values.reshape(-1, *shape)
    return Tree(**fields, observed=values, value=values, **more)


def _growth_params(data: TrainingSet, params: TreeParams, rows: int) -> _core.GrowthParams:
    params.refuse_all_but(_HISTOGRAM_SETTINGS, "The histogram engine")
    growth = _core.GrowthParams()
    growth.exact_thresholds, growth.in_forest = params.exact_thresholds, params.in_forest
    growth.exact_sums = params.uses_exact_sums
    growth.lists_classes = not params.uses_exact_sums and is_worth_listing(rows, data.classes)
    growth.max_features = params.max_features or len(data.columns)
    growth.max_depth = min(params.max_depth or data.global_rows, data.global_rows)
    growth.max_leaves = params.max_leaves or 0
    growth.min_split_rows = int(params.min_split_rows)
    growth.min_gain = params.min_impurity_decrease * params.tree_weight
    return growth
