"""The gains table: each leaf in training and in new rows, side by side."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.evaluation.truth import TrueLabels, read_truth
from splitwood.explain.rules import conditions_text, endings
from splitwood.model.fitted import Model
from splitwood.model.selecting import model_of, require_leaves
from splitwood.records import Records

_NORMAL = 1.959963984540054  # the normal distribution's 97.5% quantile


@dataclass(frozen=True)
class Segment:
    """One leaf of a gains table. A figure that the rows can't give is None.

    Attributes
    ----------
    leaf : int
        The node's number.
    rule : str
        The conditions that lead to it.
    prediction : object
        Its class or value.
    size, share : float
        The weight of the new rows that reach it, and that as a share of them all.
    rate : float or None
        The event's share of those rows, or for a regression their mean.
    low, high : float or None
        The ends of the rate's 95% confidence interval.
    training_size, training_share, training_rate, training_low, training_high : float or None
        The same for the training rows.
    lift : float or None
        Its rate over that of all the new rows.
    cumulative_share, cumulative_gain : float or None
        The share of the new rows, and of their events or total, in this leaf and those listed before it.
    psi : float
        Its term of the population stability index.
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
    lift: float | None
    cumulative_share: float
    cumulative_gain: float | None
    psi: float

    _HIDDEN_IN_NOTEBOOKS = (
        "training_size",
        "training_share",
        "training_low",
        "training_high",
        "cumulative_share",
    )


class Measure(Enum):
    """What a segment's `rate` is."""

    MEAN = auto()  # of a number
    RATE = auto()  # of the event
    ACCURACY = auto()  # of its prediction, if there are many classes and no event

    @staticmethod
    def of(model: Model) -> "Measure":
        if not model.is_classifier:
            return Measure.MEAN
        return Measure.ACCURACY if model.decision.positive is None else Measure.RATE


class Visits(NamedTuple):
    """Where labelled rows end in a tree. A row that is shared among branches has several entries."""

    truth: TrueLabels
    rows: Integers
    nodes: Integers
    fractions: Floats


class _NodeStatistics(NamedTuple):
    """What one set of rows shows at each node. Each array is (n_nodes,)."""

    sizes: Floats
    cases: Floats  # how many rows of equal weight they are worth
    rates: Floats
    variances: Floats | None  # None for shares


def gains_table(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None
) -> Records[Segment]:
    """Compare each leaf of a tree in training and on new rows.

    Parameters
    ----------
    model : Model or fitted estimator
        A single tree of one target.
    X : frame or array-like of shape (n_rows, n_features)
        The rows to score, such as `read_table(path, like=model)` gives.
    y : array-like of shape (n_rows,)
        Their true values, none of them missing.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight. They are counts of cases if the model's were.
    exposure : array-like, float or str, default=None
        For a tree that was fitted with one: each row's exposure, or the name of its column in `X`. `y` then
        holds totals, a leaf's `size` is its exposure, and its `rate` is for one unit of that.

    Returns
    -------
    segments : Records of Segment
        A record for each leaf, from the highest training rate down. docs/validation.md explains the figures.

    Examples
    --------
    >>> import splitwood as sw
    >>> table = sw.read_table("examples/penguins.csv")
    >>> model = sw.fit(table, "species", max_depth=1).model
    >>> [(one.prediction, one.size) for one in sw.gains_table(model, table, table["species"])]
    [('Gentoo', 129.0), ('Adelie', 215.0)]
    """
    require_leaves(model_of(model))
    fitted, _, truth = read_truth(model, X, y, sample_weight, exposure=exposure)
    return segments(fitted, X, truth)


def segments(model: Model, X: Any, truth: TrueLabels, max_levels: int | None = None) -> Records[Segment]:
    require_leaves(model)
    return tabulate(model, dict(endings(model, max_levels)), find_visits(model, X, truth))


def find_visits(model: Model, X: Any, truth: TrueLabels) -> Visits:
    batches = model.predictor.find_shares(model.encode(X, None))
    return Visits(truth, *map(np.concatenate, zip(*batches, strict=True)))


def tabulate(model: Model, rules: dict[int, tuple[str, ...]], visits: Visits | None) -> Records[Segment]:
    """Return the gains table of the nodes that have `rules`. Without `visits`, no new row reaches any."""
    tree = model.tree
    event = model.decision.positive
    # With many classes and no event, each leaf is scored by the class that it predicts.
    classes = model.node_classes[:, 0] if event is None else np.full(tree.node_count, event)
    old = _training_statistics(model, classes)
    zeros = np.zeros(tree.node_count)
    new = _validation_statistics(model, visits, classes) if visits else _NodeStatistics(*[zeros] * 4)
    nodes = np.array([node for node in rules if tree.is_leaf[node] or new.sizes[node]])
    nodes = nodes[np.argsort(-np.nan_to_num(old.rates[nodes], nan=-np.inf), kind="stable")]
    old_figures, new_figures = (_figures(statistics, nodes) for statistics in (old, new))
    if model.targets[0].exposure and np.nanmin(np.r_[0, old.rates, new.rates]) == 0:
        old_figures[3], new_figures[3] = old_figures[3].clip(0), new_figures[3].clip(0)  # no rate is below 0
    shares = new_figures[1]
    gains = np.nan_to_num(new_figures[1] * new_figures[2])
    psi = psi_terms(old_figures[1], shares, old.cases[nodes].sum(), new.cases[nodes].sum())
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = [*old_figures, *new_figures, new_figures[2] / gains.sum(), shares.cumsum()]
        columns += [gains.cumsum() / gains.sum(), psi]
    predictions = model.node_predictions.tolist()
    cells: Any = np.where(np.isfinite(columns), np.array(columns, dtype=object), np.array(None)).T
    return Records(
        Segment(node, conditions_text(rules[node]), predictions[node], *row)
        for node, row in zip(nodes.tolist(), cells, strict=True)
    )


def psi_terms(before: Floats, after: Floats, rows_before: float, rows_after: float) -> Floats:
    """Return each segment's term of the population stability index, given its shares of two tables."""
    # An empty segment counts as half a row, or its logarithm would be infinite.
    before = np.where(before > 0, before, 0.5 / max(rows_before, 1))
    after = np.where(after > 0, after, 0.5 / max(rows_after, 1))
    return (after - before) * np.log(after / before)


def stability_text(psi: float) -> str:
    verdict = "stable" if psi < 0.1 else "a moderate shift" if psi < 0.25 else "a large shift"
    return (
        f"Population stability index {psi:.3f}: {verdict}. Below 0.1 is stable, "
        f"and from 0.25 the shift is large."
    )


def _training_statistics(model: Model, classes: Any) -> _NodeStatistics:
    tree = model.tree
    weights, values = model.training_statistics()
    sizes = weights * tree.is_leaf
    observed = values[:, 0]
    # A row that is shared among branches counts in each, so there the weights say more than the counts.
    rows = tree.weighted_n_node_samples if tree.shares_missing else tree.n_node_samples
    cases = rows * tree.is_leaf * (model.effective_rows / rows[0])
    if not model.is_classifier:
        criterion = model.node_criterion
        unknown = np.full(len(sizes), np.nan)
        if criterion and criterion.predicts_median:
            return _NodeStatistics(sizes, cases, unknown, unknown)
        power = criterion.variance_power if criterion else None
        return _NodeStatistics(
            sizes, cases, observed[:, 0], unknown if power is None else tree.impurity**power
        )
    return _NodeStatistics(sizes, cases, observed[np.arange(len(sizes)), classes], None)


def _validation_statistics(model: Model, visits: Visits, classes: Any) -> _NodeStatistics:
    truth, rows, nodes, weights = visits
    given = np.ones(len(rows)) if truth.weights is None else truth.weights[rows]
    unit = 2 ** np.floor(np.log2(given.max()))  # a power of two divides exactly
    values = truth.values[rows]
    weights = weights * (given / unit)

    def total(amounts: Any) -> Floats:
        return np.bincount(nodes, weights * amounts, model.tree.node_count).astype(float)

    sizes = total(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        cases = sizes * unit if truth.are_counts else np.nan_to_num(sizes**2 / total(given / unit))
        if model.is_classifier:
            rates = total(is_event := values == classes[nodes]) / sizes
            variances = total(given / unit * np.nan_to_num(is_event - rates[nodes]) ** 2) / sizes**2
            if not truth.are_counts:  # which differs from Kish's size where the weights go with the event
                cases = np.where(rates * (1 - rates) > 1e-12, rates * (1 - rates) / variances, cases)
            return _NodeStatistics(sizes * unit, cases, rates, None)
        means = total(values) / sizes
        squares = np.nan_to_num(values - means[nodes]) ** 2
        if truth.exposure is None:
            return _NodeStatistics(sizes * unit, cases, means, total(squares) / sizes)
        # A short exposure has a wild rate and little weight, so this is the variance of a ratio of totals.
        per_case = (truth.exposure[rows] if truth.are_counts else given) / unit
        if truth.are_counts:
            cases = total(np.where(per_case > 0, 1 / per_case, 0))
        return _NodeStatistics(sizes * unit, cases, means, cases * total(per_case * squares) / sizes**2)


def _figures(statistics: _NodeStatistics, nodes: Any) -> list[Floats]:
    """Return the size, share, rate, and the ends of Wilson's interval for a share or Student's for a mean."""
    sizes = statistics.sizes[nodes]
    cases = statistics.cases[nodes]
    rates = np.where(sizes > 0, statistics.rates[nodes], np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        if statistics.variances is None:
            shift = _NORMAL**2 / cases
            centre = (rates + shift / 2) / (1 + shift)
            half_width = np.sqrt(shift * rates * (1 - rates) + shift**2 / 4) / (1 + shift)
            ends = [np.clip(centre - half_width, 0, rates), np.clip(centre + half_width, rates, 1)]
        else:
            freedom = np.where(cases >= 2, cases - 1, np.nan)
            from scipy.special import stdtrit  # slow to import

            half_width = stdtrit(freedom, 0.975) * np.sqrt(statistics.variances[nodes] / freedom)
            ends = [rates - half_width, rates + half_width]
        return [sizes, sizes / sizes.sum(), rates, *ends]
