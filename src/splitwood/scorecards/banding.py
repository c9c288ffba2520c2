"""Makes a scorecard of a two-class additive model: a few of its curves, each in a few monotonic bands.

It needs no rows. The model keeps its curves' correlations, from which least squares finds the columns and
the scales that best stand in for the whole.
"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.explain.terms import Term, score_factor, terms
from splitwood.model.additive import Points, TermDetails, term_tree
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.regions import Region
from splitwood.model.splits import Splits
from splitwood.model.tree import Tree
from splitwood.model.unused_categories import counts_for, without_untested_columns

# Neighbouring bands are joined if that loses less than this share of what joining them all would.
_LEAST_BAND_SHARE = 0.005

_NO_CURVE = "The model has no curve that is worth a point, so it makes no scorecard."
_LEAST_COLUMN_SHARE = 1e-3  # of the model's variance, that a column must add
_RIDGE = 0.02  # draws the scales of columns that are nearly alike toward 1


class BandLimits(NamedTuple):
    most: int  # bands of a column
    fewest_rows: int  # of a band, unless it is that of missing values


class _Band(NamedTuple):
    regions: tuple[Region, ...]
    value: float  # what it adds to the raw score
    rows: float
    weight: float


class _BandedCurve(NamedTuple):
    term: Term
    bands: list[_Band]  # in order; the missing values of a column that has an order come last

    @property
    def variance(self) -> float:
        return _variance(self.bands)


def make_scorecard(model: Model, scale: Points, most_columns: int, limits: BandLimits) -> Model:
    """Return the scorecard. `scale` says what its points mean; what it gave up is filled in here."""
    details, every = model.term_details, terms(model)
    if details is None or details.curve_sum is None:
        raise ValueError(_NO_CURVE)
    correlations, curves_start = details.curve_sum
    curves = [_BandedCurve(term, _bands(term, limits, curves_start)) for term in every[: len(correlations)]]
    variances = np.array([model.trees[term.number].impurity[0] for term in every])
    own, others = variances[: len(curves)], variances[len(curves) :]
    covariances = correlations * np.sqrt(np.outer(own, own))
    factors, kept = _choose(covariances, np.array([curve.variance for curve in curves]), most_columns)
    total = max(float(covariances.sum()), kept)
    # The curves that are left out make every row less certain (MacKay, 1992). Pairs were fitted after the
    # curves, and bands lose mostly what is sure anyway, so neither counts here.
    some = [*factors]
    _, unbanded = _choose(covariances, np.where(np.isin(range(len(own)), some), own, 0), len(some))
    shrinkage = 1 / math.sqrt(1 + math.pi / 8 * max(total - unbanded, 0))

    chosen = {}
    for at, factor in factors.items():
        term, bands = curves[at]
        points = scale.of_values(np.array([band.value for band in bands]) * factor * shrinkage)
        bands = [band._replace(value=float(own)) for band, own in zip(bands, points, strict=True)]
        if len(bands := _joined_if_equal(bands)) > 1:
            chosen[term.number] = _tree_of(term, bands, scale.factor)
    if not chosen:
        raise ValueError(_NO_CURVE)
    trees = sorted(chosen.values(), key=lambda tree: -tree.impurity[0])
    start = (scale.of_scores(np.array([curves_start * shrinkage])) - scale.at_even_odds) / scale.factor
    structure = Ensemble(trees, "sum", np.ones(len(trees)), "logistic", start)
    omitted = tuple(term.name for term in every if term.number not in chosen)
    scale = replace(scale, kept_share=kept / (total + float(others.sum())), omitted=omitted)
    return _with_structure(model, structure, replace(details, points=scale))


def _with_structure(model: Model, structure: Ensemble, details: TermDetails) -> Model:
    """Return the model with the scorecard's trees, and without what was true only of its own."""
    tested = {feature for tree in structure.trees for feature in tree.tested_features()}
    schema = without_untested_columns(model.schema, structure, {})
    histograms = {feature: own for feature, own in details.histograms.items() if feature in tested}
    return replace(
        model,
        schema=schema,
        structure=structure,
        category_rows=counts_for(schema, model.schema, model.category_rows),
        term_details=replace(details, half_widths=None, histograms=histograms, curve_sum=None),
        permutation_importances=None,
        held_out_scores=None,
        forward_scores=None,
    )


def _choose(covariances: Floats, banded: Floats, most: int) -> tuple[dict[int, float], float]:
    """Add curves one by one, and return each one's factor and the variance of the sum that they explain.

    A curve in bands is taken for a share of itself, which is that of the variance that it keeps, plus noise.
    """
    shares = np.minimum(banded / np.maximum(covariances.diagonal(), 1e-300), 1)
    among = covariances * np.outer(shares, shares)
    np.fill_diagonal(among, banded * (1 + _RIDGE))
    with_sum = shares * covariances.sum(axis=1)
    factors, kept = dict[int, float](), 0.0
    for _ in range(most):
        tried = []
        for at in np.flatnonzero(banded > 0).tolist():
            if at not in factors:
                some = [*factors, at]
                own, wanted = among[np.ix_(some, some)], with_sum[some]
                found = np.linalg.lstsq(own, wanted + _RIDGE * banded[some])[0]
                explained = 2 * found @ wanted - found @ own @ found + _RIDGE * found**2 @ banded[some]
                if min(found) > 0:  # a negative factor would turn a curve upside down
                    tried.append((float(explained), dict(zip(some, found.tolist(), strict=True))))
        best = max(tried, key=lambda one: one[0], default=(kept, factors))
        if best[0] <= kept + _LEAST_COLUMN_SHARE * abs(covariances.sum()):
            break
        kept, factors = best
    return factors, kept


def _bands(term: Term, limits: BandLimits, start: float) -> list[_Band]:
    """Return a curve in bands, with one more for missing values if the others have an order."""
    sign, (feature,) = score_factor(term.model), term.features
    steps = [_Band(step.regions, float(step.values[0]) * sign, step.rows, step.weight) for step in term.steps]

    if term.model.schema.columns[feature].kind == "category":
        return _merged(sorted(steps, key=lambda step: step.value), limits, start)
    known, missing = _without_missing(term, steps)
    monotonic = max((_monotonic(known, direction) for direction in (1, -1)), key=_variance)
    return _merged(monotonic, limits, start) + missing


def _without_missing(term: Term, steps: list[_Band]) -> tuple[list[_Band], list[_Band]]:
    """Return the steps of the known values, and that of the missing ones if training had any."""
    *known, last = steps
    if not last.regions[0].has_interval:
        return known, [last]
    assert term.model.term_details is not None
    if not (missing_rows := term.model.term_details.missing_rows[term.features[0]]):
        return steps, []
    share = missing_rows / last.rows  # they share the last step
    rest, missing = (
        last._replace(rows=last.rows * own, weight=last.weight * own) for own in (1 - share, share)
    )
    rest = rest._replace(regions=(replace(last.regions[0], missing=False),))
    return [*known, rest], [missing._replace(regions=(Region(missing=True),))]


def _monotonic(steps: list[_Band], direction: int) -> list[_Band]:
    """Pool adjacent violators."""
    bands = list[_Band]()
    for band in steps:
        while bands and direction * (band.value - bands[-1].value) <= 0:
            band = _union(bands.pop(), band)
        bands.append(band)
    return bands


def _merged(bands: list[_Band], limits: BandLimits, start: float) -> list[_Band]:
    """Join the neighbours that lose least by it (Ward, 1963), until they are few, large and distinct."""
    bands = list(bands)
    least = _LEAST_BAND_SHARE * _loss_of_joining(bands, start)
    while len(bands) > 1:
        losses = [_loss_of_joining([*pair], start) for pair in pairwise(bands)]
        is_small = np.array([band.rows < limits.fewest_rows for band in bands])
        if is_small.any():
            at = int(np.argmin(np.where(is_small[:-1] | is_small[1:], losses, np.inf)))
        elif len(bands) > limits.most or min(losses) < least:
            at = int(np.argmin(losses))
        else:
            break
        bands[at : at + 2] = [_union(*bands[at : at + 2])]
    return bands


def _loss_of_joining(bands: list[_Band], start: float) -> float:
    """Return the rise in the log loss if the bands shared one probability, for a row that is otherwise usual.

    So no band is spent on telling a sure outcome from a surer one.
    """
    values, weights = np.array([(band.value, band.weight) for band in bands]).T
    shares = 1 / (1 + np.exp(-np.clip(start + values, -30, 30)))
    joined = np.average(shares, weights=weights)
    return float(
        weights @ (shares * np.log(shares / joined) + (1 - shares) * np.log((1 - shares) / (1 - joined)))
    )


def _joined_if_equal(bands: list[_Band]) -> list[_Band]:
    joined = bands[:1]
    for band in bands[1:]:
        if band.value == joined[-1].value:
            band = _union(joined.pop(), band)._replace(value=band.value)
        joined.append(band)
    return joined


def _union(first: _Band, second: _Band) -> _Band:
    weight = first.weight + second.weight
    value = first.value + (second.value - first.value) * second.weight / weight
    return _Band(first.regions + second.regions, value, first.rows + second.rows, weight)


def _variance(bands: list[_Band]) -> float:
    values, weights = np.array([(band.value, band.weight) for band in bands]).T
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


def _tree_of(term: Term, bands: list[_Band], factor: float) -> Tree:
    """Return one split with a branch for each band, whose values are points."""
    (feature,) = term.features
    column = term.model.schema.columns[feature]
    assert term.model.term_details is not None
    has_missing = term.model.term_details.missing_rows[feature] > 0
    # If training had no missing value, one scores as near to an average row as it can.
    missing_branch = int(
        np.argmin(
            [
                not any(one.missing for one in band.regions) if has_missing else abs(band.value)
                for band in bands
            ]
        )
    )
    if column.kind == "category":
        every = frozenset(range(len(column.categories)))
        branch_of = {
            code: branch
            for branch, band in enumerate(bands)
            for region in band.regions
            for code in (every - region.categories if region.new else region.categories)
        }
        root = Splits.single(
            feature, np.nan, missing_branch, sorted(every), [*map(branch_of.get, sorted(every))]
        )
    else:
        ends = [max(region.high for region in band.regions) for band in bands]
        root = Splits.of_intervals(feature, [end for end in ends if math.isfinite(end)], missing_branch)
    _, points, rows, weights = zip(*bands, strict=True)
    splits = Splits.join([root, *[Splits.single()] * len(bands)])
    return term_tree(splits, np.array(rows), np.array(weights), np.reshape(points, (-1, 1, 1)) / factor)
