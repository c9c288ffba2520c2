"""Takes encoded rows through all the trees of an ensemble."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers, Mask, aligned
from splitwood.data.schema import Schema
from splitwood.model.ensemble import Ensemble, weighted_quantiles
from splitwood.model.quantiles import offered_targets, share_for, shifted_quantiles
from splitwood.model.tree import tested_by
from splitwood.model.tree_predictor import Rows, TreePredictor

_VALUES_PER_BATCH, _FEWEST_ROWS_PER_BATCH = 2_000_000, 256

# For a range of rows, which trees count for each: trees x rows.
Judges = Callable[[slice], Mask]


class EnsemblePredictor:
    """Two-way trees go into the core's compact layout. Any others are walked one by one."""

    def __init__(self, ensemble: Ensemble, schema: Schema) -> None:
        self._ensemble, self._schema = ensemble, schema
        trees = ensemble.trees
        self.features = sorted(tested_by(trees))
        self._weight, self._shape = float(np.cumsum(ensemble.weights)[-1]), ensemble.shape
        self._start = np.zeros(self._shape).ravel() if ensemble.start is None else aligned(ensemble.start)
        self._compact = None
        if not any(tree.surrogates or tree.stops for tree in trees):
            addends = [
                ensemble.addends(tree.value, place).reshape(tree.node_count, -1)
                for place, tree in enumerate(trees)
            ]
            categories = [len(column.categories) for column in schema.columns]
            self._compact = _core.make_compact(trees, addends, schema.kinds, categories)

    @cached_property
    def _predictors(self) -> list[TreePredictor]:
        return [TreePredictor(tree, self._schema) for tree in self._ensemble.trees]

    def _one_by_one(self, rows: Rows) -> Iterator[tuple[TreePredictor, Rows]]:
        return (
            (predictor, rows.narrowed(self.features, predictor.features)) for predictor in self._predictors
        )

    def find_leaves(self, rows: Rows) -> Integers:
        """Rows x trees."""
        if self._compact:
            return self._compact.find_leaves(*rows).T
        return np.stack([predictor.find_leaves(own) for predictor, own in self._one_by_one(rows)], axis=1)

    def find_scores(self, rows: Rows) -> Floats:
        """The sums of the trees' addends: rows x outputs x classes."""
        if self._compact:
            return self._compact.sum_values(*rows, self._start).reshape(rows.size, *self._shape)
        sums = self._starting_sums(rows)
        for place, (predictor, own) in enumerate(self._one_by_one(rows)):
            sums += self._ensemble.addends(predictor.find_values(own), place)
        return sums

    def find_values(self, rows: Rows) -> Floats:
        """What the ensemble predicts: rows x outputs x classes."""
        if self._ensemble.combine == "median":
            return self.find_values_by(rows, lambda part: np.ones((1, 1), dtype=bool))
        return self._ensemble.predictions(self.find_scores(rows), self._weight)

    def find_values_by(self, rows: Rows, judges: Judges) -> Floats:
        """The same from only some trees for each row, or NaN for a row that has none."""
        ensemble, results = self._ensemble, np.empty((rows.size, *self._shape))
        for part, batch in self._batches(rows):
            counts = judges(part)
            weights = ensemble.weights[:, None] * counts
            with np.errstate(invalid="ignore"):
                if ensemble.combine == "median":
                    found = ensemble.median(np.stack(list(self._each_tree(batch))), weights)
                else:
                    sums = np.zeros((batch.size, *self._shape))
                    for place, values in enumerate(self._each_tree(batch)):
                        sums += ensemble.addends(values, place) * counts[place, :, None, None]
                    found = ensemble.predictions(sums, weights.sum(axis=0)[:, None, None])
            results[part] = np.where(np.reshape(counts.any(axis=0), (-1, 1, 1)), found, np.nan)
        return results

    def find_stages(self, rows: Rows) -> Iterator[tuple[Floats, Floats]]:
        """After each round, the scores and what they predict."""
        ensemble, sums, so_far = self._ensemble, self._starting_sums(rows), []
        ends = set(ensemble.stages.tolist())
        for place, (predictor, own) in enumerate(self._one_by_one(rows)):
            values, weights = predictor.find_values(own), ensemble.weights[: place + 1]
            if ensemble.combine == "median":
                so_far.append(values)
                yield (medians := ensemble.median(np.stack(so_far), weights[:, None])), medians
                continue
            sums = sums + ensemble.addends(values, place)
            if place + 1 in ends:
                yield sums, ensemble.predictions(sums, weights.sum())

    def _starting_sums(self, rows: Rows) -> Floats:
        return np.tile(self._start.reshape(self._shape), (rows.size, 1, 1))

    @cached_property
    def _offered_targets(self) -> list[Floats]:
        return [
            offered_targets(tree, np.arange(tree.node_count, dtype=np.int32), np.array([share_for(number)]))[
                :, 0
            ]
            for number, tree in enumerate(self._ensemble.trees)
        ]

    @cached_property
    def _offered_range(self) -> Floats:
        """The least and the greatest, by output."""
        offers = np.concatenate(self._offered_targets)
        return np.stack([offers.min(axis=0), offers.max(axis=0)])[:, :, None]

    def find_quantiles(self, rows: Rows, shares: list[float]) -> Floats:
        """Of the training targets that the trees' leaves keep: rows x outputs x shares."""
        shifts, results = (
            self._ensemble.calibrated().quantile_shifts,
            np.empty((rows.size, self._shape[0], len(shares))),
        )
        for part, batch in self._batches(rows):
            leaves = self.find_leaves(batch).T
            offers = np.stack(
                [offered[ends] for offered, ends in zip(self._offered_targets, leaves, strict=True)]
            )
            if shifts is None:
                results[part] = np.stack(
                    [*weighted_quantiles(offers, np.ones((len(offers), 1, 1)), shares)], -1
                )
            else:
                results[part] = shifted_quantiles(offers.transpose(1, 2, 0), shifts, shares).clip(
                    *self._offered_range
                )
        return results

    def _batches(self, rows: Rows) -> Iterator[tuple[slice, Rows]]:
        size = max(
            _VALUES_PER_BATCH // (len(self._ensemble.trees) * len(self._start)), _FEWEST_ROWS_PER_BATCH
        )
        for begin in range(0, rows.size, size):
            part = slice(begin, min(begin + size, rows.size))
            yield part, rows.within(part)

    def _each_tree(self, rows: Rows) -> Iterator[Array]:
        if not self._compact:
            return (predictor.find_values(own) for predictor, own in self._one_by_one(rows))
        leaves = self._compact.find_leaves(*rows)
        return (
            tree.value.take(ends, axis=0) for tree, ends in zip(self._ensemble.trees, leaves, strict=True)
        )
