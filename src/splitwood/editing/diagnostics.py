"""What helps to choose a node's split: the candidates, and how often each wins in resamples."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.bins import BYTE_BINS
from splitwood.data.training_set import TrainingSet
from splitwood.editing.history import Step
from splitwood.explain.conditions import threshold_text
from splitwood.explain.split_diagnostics import ColumnSplit, describe_splits, own_criterion, rank_splits
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.params import TreeParams, can_use_histograms
from splitwood.records import Records

_MOST_RESAMPLES, _FEWEST_RESAMPLES = 100, 20
# A large node gets only as many resamples as visit about this many cells.
_CELLS = 250_000_000
_MIDDLE = 0.1, 0.9


@dataclass(frozen=True)
class Recurrence:
    """How often one column has a node's best split, when the node's rows are resampled.

    Attributes
    ----------
    feature : str
        The column's name.
    share : float
        The share of the resamples in which it wins.
    low, high : str or None
        The middle 80% of its thresholds in those resamples, if it split them at one threshold.
    resamples : int
        How many resamples were drawn.
    """

    feature: str
    share: float
    low: str | None
    high: str | None
    resamples: int


def candidates(step: Step, node: int) -> Records[ColumnSplit]:
    """Return the node's `split_table`, from the columns that the editor has sorted once."""
    table, model = step.table, step.model
    if len(model.targets) > 1:
        raise ValueError("Candidate splits are shown for one target, and the tree has several.")
    sample = table.sample_of(step.rows_at(step.draft.checked(node)))
    ranked = [one for one in rank_splits(sample, table.params) if one.feature not in table.absent]
    return Records(describe_splits(model, sample, ranked, own_criterion(model), table.names))


def recurrence(step: Step, node: int) -> Records[Recurrence]:
    """Split bootstrap samples of the node's rows, and list the columns that win, from the commonest."""
    table = step.table
    rows = step.rows_at(step.draft.checked(node))
    count = int(np.clip(_CELLS // (len(rows) * len(table.names)), _FEWEST_RESAMPLES, _MOST_RESAMPLES))
    params, thresholds = _stump_params(table.params), defaultdict[int, list[float]](list)
    data = table.data if table.params.max_bins else replace(table.data, round_edges=True)
    for weights in _resampled_weights(data, rows, count, params.seed):
        sample = data.reweighted(weights)
        if len(sample.rows) and (stump := grow(sample, params, sample.rows)).node_count > 1:
            thresholds[int(stump.feature[0])].append(float(stump.threshold[0]))
    found = Records[Recurrence]()
    for feature, own in sorted(thresholds.items(), key=lambda item: (-len(item[1]), item[0])):
        column, finite = table.data.schema.columns[feature], [one for one in own if np.isfinite(one)]
        low = high = None
        if finite:
            ends = np.quantile(finite, _MIDDLE, method="nearest").tolist()
            low, high = (threshold_text(end, column) for end in ends)
        found.append(Recurrence(column.name, len(own) / count, low, high, count))
    return found


def _stump_params(params: TreeParams) -> TreeParams:
    """Return the rules for one split. CART's come from histograms, which need no pass in sorted order."""
    params = replace(params, max_depth=1, max_leaves=None, random_cuts=False, max_features=None)
    is_cart = type(params) is TreeParams and not params.branch_per_category
    if is_cart and params.max_bins is None and can_use_histograms(params.criterion, params.missing):
        return replace(params, max_bins=BYTE_BINS, exact_thresholds=_core.ExactThresholds.when_few_bins)
    return params


def _resampled_weights(data: TrainingSet, rows: Integers, count: int, seed: int) -> Iterator[Floats]:
    """Yield the table's weights in each bootstrap sample of the rows. A group is drawn whole."""
    generator = np.random.default_rng(seed)
    groups = (
        np.arange(len(rows)) if data.groups is None else np.unique(data.groups[rows], return_inverse=True)[1]
    )
    size = int(groups.max()) + 1
    for _ in range(count):
        weights = np.zeros(len(data.targets))
        weights[rows] = np.bincount(generator.integers(size, size=size), minlength=size)[groups]
        yield weights if data.weights is None else weights * data.weights
