"""Finds the combinations of two columns, and the counts of categories, that help a booster on held-out rows.

A short booster ranks the candidates by their gain. The best few are tried on folds, and more while that pays.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, combinations, islice, zip_longest

import numpy as np

from splitwood.data.derivation import ARITHMETIC, Derivation
from splitwood.data.derived_columns import joint_codes
from splitwood.data.sparse import as_dense
from splitwood.learn.boosting.folds import BoostingFolds
from splitwood.learn.boosting.rounds import Stopping
from splitwood.learn.boosting.trials import Entry, Trial, Trials
from splitwood.learn.deriving.sample import Sample

_MOST_COLUMNS = 100
# At an effort of 1, the leading columns that are all paired, and the further pairs that are most correlated.
_LEADING, _CORRELATED = 10, 80
_LEAST_CORRELATION, _ROWS_FOR_CORRELATION, _MOST_CELLS_SCREENED = 0.6, 2000, 25_000_000
_FEWEST_VALUES, _FEWEST_CATEGORIES_COUNTED = 6, 16
_SIZES, _WEAK_SHARE = (6, 16, 40), 0.1
_RATE, _STOPPING = 0.3, Stopping(100, 10, 1e-3)
# More columns must lower the loss by this share, and by as much as this many rows hold, since the ranking
# has seen the held-out rows.
_LEAST_GAIN, _ROWS_GAINED = 0.004, 30


def find_combinations(
    sample: Sample, folds: BoostingFolds, barred: Collection[int], fewest_rows: int, effort: float
) -> list[Derivation]:
    """Return the useful derivations. None has a `barred` source, or a key of under `fewest_rows`."""
    sample = sample.with_leading(_MOST_COLUMNS)
    columns = sample.data.schema.columns
    order = [sample.features[place] for place in np.argsort(-sample.gains(), kind="stable")]
    order = [feature for feature in order if feature not in barred and not columns[feature].derivation]
    scale = effort**0.25
    kinds = [
        _lookups(sample, [one for one in order if columns[one].has_categories], scale, fewest_rows),
        _spans(sample, [one for one in order if columns[one].kind == "date"], scale),
        _arithmetic(sample, [one for one in order if columns[one].kind == "number"], scale),
    ]
    # The kinds take turns, so that none is left out if there are too many.
    in_turns = filter(None, chain.from_iterable(zip_longest(*kinds)))
    candidates = [*islice(in_turns, _MOST_CELLS_SCREENED // sample.data.row_count)]
    if not candidates:
        return []
    gains = sample.gains(candidates)[len(sample.features) :]
    ranked: dict[tuple[int, ...], Derivation] = {}  # only the best for each set of sources
    for place in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]:
        ranked.setdefault(candidates[place].sources, candidates[place])

    trials = Trials(sample.objective, folds.masks, sample.seed)

    def trial(derivations: list[Derivation]) -> Trial:
        if folds.encodes_apart:
            tables = [sample.table(derivations, mask=mask) for mask in folds.masks]
        else:
            tables = [sample.table(derivations)] * len(folds.masks)
        return trials.run([Entry(tables, sample.params(tables[0], _RATE), _STOPPING)])[0]

    if not ranked:
        return []
    kept, best = list[Derivation](), trial([])
    for size in _SIZES:
        if len(more := [*islice(ranked.values(), size)]) == len(kept):
            break
        if sample.improves(found := trial(more), best, _LEAST_GAIN, _ROWS_GAINED):
            kept, best = more, found
        elif found.loss > best.loss or size > _SIZES[0]:
            break
    # One strong column can carry a whole set, so the weak ones must earn their places too.
    gain_of = dict(zip(candidates, gains, strict=True))
    strong = [one for one in kept if gain_of[one] >= _WEAK_SHARE * gains.max()]
    return kept if strong == kept or sample.improves(best, trial(strong), _LEAST_GAIN, 0) else strong


def _pairs(order: Sequence[int], scale: float) -> Iterator[tuple[int, int]]:
    return combinations(sorted(order[: math.ceil(_LEADING * scale)]), 2)


def _spans(sample: Sample, order: Sequence[int], scale: float) -> Iterator[Derivation]:
    """Yield the days between two dates, counted from the one that usually comes first."""
    for first, second in _pairs(order, scale):
        days = sample.data.columns[second] - sample.data.columns[first]
        yield Derivation("days", (second, first) if (days > 0).sum() >= (days < 0).sum() else (first, second))


def _arithmetic(sample: Sample, order: Sequence[int], scale: float) -> Iterator[Derivation]:
    """Yield the candidates of two numbers. Correlated pairs join, as trees can't see their difference."""
    rows = sample.data.rows[:: sample.data.row_count // _ROWS_FOR_CORRELATION + 1]
    ranks = {}
    for feature in order:
        values = as_dense(sample.data.columns[feature])[rows]
        ascending = np.sort(values[~np.isnan(values)])
        if len(np.unique(ascending)) >= _FEWEST_VALUES:
            # Twice the mid-rank less its mean: a whole number, so that the products below are exact.
            twice = ascending.searchsorted(values) + ascending.searchsorted(values, "right") - len(ascending)
            ranks[feature] = np.where(np.isnan(values), 0.0, twice)
    if len(ranks) < 2:
        return
    features, matrix = list(ranks), np.array(list(ranks.values()))
    products = matrix @ matrix.T
    correlations = np.triu(np.abs(products) / np.sqrt(np.outer(products.diagonal(), products.diagonal())), 1)
    strongest = np.argsort(-correlations, axis=None, kind="stable")[: math.ceil(_CORRELATED * scale**2)]
    correlated = [
        (min(features[one], features[other]), max(features[one], features[other]))
        for one, other in zip(*np.unravel_index(strongest, correlations.shape), strict=True)
        if correlations[one, other] >= _LEAST_CORRELATION
    ]
    for first, second in dict.fromkeys([*_pairs(features, scale), *correlated]):
        # A ratio is missing where its divisor is 0, so the column with fewer zeros divides.
        zeros = [np.count_nonzero(as_dense(sample.data.columns[one])[rows] == 0) for one in (first, second)]
        sources = (second, first) if zeros[0] < zeros[1] else (first, second)
        yield from (Derivation(operation, sources) for operation in ARITHMETIC)


def _lookups(sample: Sample, order: Sequence[int], scale: float, fewest_rows: int) -> Iterator[Derivation]:
    """Yield the counts of many-valued columns, and the pairs of categories."""
    data, rows = sample.data, sample.data.distinct_rows()
    many = [(one,) for one in order if len(data.schema.columns[one].categories) >= _FEWEST_CATEGORIES_COUNTED]
    for sources in [*many[: math.ceil(_LEADING * scale)], *_pairs(order, scale)]:
        columns = [data.schema.columns[source] for source in sources]
        codes = [data.columns[source][rows] for source in sources]
        _, firsts, counts = np.unique(joint_codes(columns, codes), return_index=True, return_counts=True)
        # Rare categories were pooled, and the pool has no name that a later table would use.
        is_listed = counts >= fewest_rows
        for column, own in zip(columns, codes, strict=True):
            is_listed &= own[firsts] != column.new_code
        names = [
            np.array([*column.categories, None])[
                np.nan_to_num(own[firsts[is_listed]], nan=-1).astype(np.intp)
            ]
            for column, own in zip(columns, codes, strict=True)
        ]
        if len(keys := tuple(zip(*names, strict=True))) < 2:
            continue
        if len(sources) == 1:
            yield Derivation("count", sources, keys, tuple(counts[is_listed].astype(float).tolist()))
        else:
            yield Derivation("pair", sources, keys, tuple(map(float, range(len(keys)))), float(len(keys)))
