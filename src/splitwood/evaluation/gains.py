"""The gains table: each leaf in training and in new rows, side by side."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from splitwood.arrays import Floats
from splitwood.criteria import find_criterion
from splitwood.evaluation.truth import Truth, read_truth
from splitwood.explain.rules import conditions_text, endings
from splitwood.model.fitted import Model, require_leaves

_NORMAL = 1.959963984540054  # 95% lies within so many deviations


@dataclass(frozen=True)
class Segment:
    """`rate` is the event's share of the rows, or for a number the mean. `low` and `high` bound its 95%
    interval. A figure that the rows can't give is None.
    """

    leaf: int
    rule: str
    prediction: Any
    training_size: float
    training_share: float
    training_rate: float | None
    training_low: float | None
    training_high: float | None
    size: float
    share: float
    rate: float | None
    low: float | None
    high: float | None
    lift: float | None  # its rate over that of all the new rows
    cumulative_share: float  # of the new rows, down to this one
    cumulative_gain: float | None  # the same of their events, or of their total
    psi: float  # its part of the population stability index


class _Side(NamedTuple):
    """By node."""

    sizes: Floats
    cases: Floats  # how many rows of equal weight they are worth
    rates: Floats
    variances: Floats | None  # None for shares


def gains_table(model: Any, X: Any, y: Any, sample_weight: Any = None) -> list[Segment]:
    """A single tree's leaves, from the highest training rate down. docs/validation.md explains the
    figures.
    """
    fitted, _, truth = read_truth(model, X, y, sample_weight)
    return segments(fitted, X, truth)


def segments(model: Model, X: Any, truth: Truth, max_levels: int | None = None) -> list[Segment]:
    require_leaves(model)
    tree, event = model.tree_, model.decision.positive
    # With many classes and no event, each leaf is judged by the class that it predicts.
    classes = model.choose(tree.value)[:, 0] if event is None else np.full(tree.node_count, event)
    old, new = _training_side(model, classes), _new_side(model, X, truth, classes)
    rules = {
        node: texts for node, texts in endings(model, max_levels) if tree.is_leaf[node] or new.sizes[node]
    }
    nodes = np.array(list(rules))
    nodes = nodes[np.argsort(-np.nan_to_num(old.rates[nodes], nan=-np.inf), kind="stable")]
    old_figures, new_figures = (_figures(side, nodes) for side in (old, new))
    shares, gains = new_figures[1], np.nan_to_num(new_figures[1] * new_figures[2])
    # Half a row stands in for an empty leaf, whose logarithm would be infinite.
    before, after = (
        np.where(figures[1] > 0, figures[1], 0.5 / max(side.cases[nodes].sum(), 1))
        for figures, side in ((old_figures, old), (new_figures, new))
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = [*old_figures, *new_figures, new_figures[2] / gains.sum(), shares.cumsum()]
        columns += [gains.cumsum() / gains.sum(), (after - before) * np.log(after / before)]
    predictions = model.decide(tree.value).tolist()
    cells: Any = np.where(np.isfinite(columns), np.array(columns, dtype=object), np.array(None)).T
    return [
        Segment(node, conditions_text(rules[node]), predictions[node], *row)
        for node, row in zip(nodes.tolist(), cells, strict=True)
    ]


def _training_side(model: Model, classes: Any) -> _Side:
    tree = model.tree_
    weights, values = model.training_figures()
    sizes, observed = weights * tree.is_leaf, values[:, 0]
    # A row that is shared among branches counts in each, so there the weights say more than the counts.
    rows = tree.weighted_n_node_samples if tree.shares_missing else tree.n_node_samples
    cases = rows * tree.is_leaf * (model.effective_rows / rows[0])
    if not model.is_classifier:
        criterion, unknown = find_criterion(model.criterion), np.full(len(sizes), np.nan)
        if criterion.predicts_median:
            return _Side(sizes, cases, unknown, unknown)
        power = criterion.variance_power
        return _Side(sizes, cases, observed[:, 0], unknown if power is None else tree.impurity**power)
    return _Side(sizes, cases, observed[np.arange(len(sizes)), classes], None)


def _new_side(model: Model, X: Any, truth: Truth, classes: Any) -> _Side:
    rows, nodes, weights = map(
        np.concatenate, zip(*model.predictor.find_shares(model.encode(X, None)), strict=True)
    )
    given = np.ones(len(rows)) if truth.weights is None else truth.weights[rows]
    unit, values = 2 ** np.floor(np.log2(given.max())), truth.values[rows]  # which divides exactly
    weights = weights * (given / unit)

    def total(amounts: Any) -> Floats:
        return np.bincount(nodes, weights * amounts, model.tree_.node_count).astype(float)

    sizes = total(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        cases = sizes * unit if truth.are_counts else np.nan_to_num(sizes**2 / total(given / unit))
        if model.is_classifier:
            rates = total(is_event := values == classes[nodes]) / sizes
            variances = total(given / unit * np.nan_to_num(is_event - rates[nodes]) ** 2) / sizes**2
            if not truth.are_counts:  # which differs from Kish's size where the weights go with the event
                cases = np.where(rates * (1 - rates) > 1e-12, rates * (1 - rates) / variances, cases)
            return _Side(sizes * unit, cases, rates, None)
        means = total(values) / sizes
        return _Side(sizes * unit, cases, means, total(np.nan_to_num(values - means[nodes]) ** 2) / sizes)


def _figures(side: _Side, nodes: Any) -> list[Floats]:
    """Size, share, rate, and the ends of Wilson's interval for a share or of Student's for a mean."""
    sizes, cases = side.sizes[nodes], side.cases[nodes]
    rates = np.where(sizes > 0, side.rates[nodes], np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        if side.variances is None:
            pull = _NORMAL**2 / cases
            centre = (rates + pull / 2) / (1 + pull)
            reach = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4) / (1 + pull)
            ends = [np.clip(centre - reach, 0, rates), np.clip(centre + reach, rates, 1)]
        else:
            freedom = np.where(cases >= 2, cases - 1, np.nan)
            reach = special.stdtrit(freedom, 0.975) * np.sqrt(side.variances[nodes] / freedom)
            ends = [rates - reach, rates + reach]
    return [sizes, sizes / sizes.sum(), rates, *ends]
