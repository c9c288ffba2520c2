"""Predicts encoded rows with all the trees of an ensemble."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from splitwood import _core
from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.caching import cached_property
from splitwood.data.schema import Schema
from splitwood.model.ensemble import Ensemble, weighted_quantiles
from splitwood.model.quantiles import sampled_targets, share_for, shifted_quantiles
from splitwood.model.tree import tested_by
from splitwood.model.tree_batches import LazyTrees, TreeBatch
from splitwood.model.tree_predictor import Rows, TreePredictor

_VALUES_PER_BATCH, _FEWEST_ROWS_PER_BATCH = 2_000_000, 256

# Says which trees count for each of a range of rows: (n_trees, n_rows).
TreeMask = Callable[[slice], Mask]


class EnsemblePredictor:
    """Predicts with the core's compact layout if the trees are binary, and else tree by tree."""

    def __init__(self, ensemble: Ensemble, schema: Schema) -> None:
        self._ensemble, self._schema = ensemble, schema
        trees = ensemble.trees
        self._weight, self._shape = float(np.cumsum(ensemble.weights)[-1]), ensemble.shape
        self._start = np.zeros(self._shape).ravel() if ensemble.start is None else ensemble.start
        self._compact = None
        if isinstance(trees, LazyTrees):
            self._compact = self._lay_out(trees.batches(), trees.node_count)
        elif not any(tree.surrogates or tree.stops for tree in trees):
            self._compact = self._lay_out(map(TreeBatch.of, trees), sum(tree.node_count for tree in trees))
        self.features = self._compact.features if self._compact else sorted(tested_by(trees))

    def _lay_out(self, batches: Iterable[TreeBatch], nodes: int) -> _core.CompactTrees | None:
        kinds, categories = self._schema.kinds, [len(column.categories) for column in self._schema.columns]
        width = math.prod(self._ensemble.tree_shape)
        return _core.make_compact(self._with_addends(batches), nodes, width, kinds, categories)

    def _with_addends(self, batches: Iterable[TreeBatch]) -> Iterator[TreeBatch]:
        """Yield the batches with what each leaf adds to the scores, in place of its value."""
        ensemble, first = self._ensemble, 0
        is_plain = ensemble.combine != "vote" and (ensemble.weights == 1).all()
        for batch in batches:
            if is_plain:
                yield batch
                continue
            # Only two-way trees will be laid out, and they have one more leaf than splits.
            by_tree = np.split(batch.leaf_values, np.cumsum(batch.node_counts // 2 + 1)[:-1])
            addends = [ensemble.weighted(values, place) for place, values in enumerate(by_tree, first)]
            first += len(by_tree)
            yield replace(batch, leaf_values=np.concatenate(addends))

    @cached_property
    def _predictors(self) -> list[TreePredictor]:
        return [TreePredictor(tree, self._schema) for tree in self._ensemble.trees]

    def _one_by_one(self, rows: Rows) -> Iterator[tuple[TreePredictor, Rows]]:
        return (
            (predictor, rows.narrowed(self.features, predictor.features)) for predictor in self._predictors
        )

    def find_leaves(self, rows: Rows) -> Integers:
        """Return each row's leaf in each tree: (n_rows, n_trees)."""
        if self._compact:
            return self._compact.find_leaves(*rows).T
        return np.stack([predictor.find_leaves(own) for predictor, own in self._one_by_one(rows)], axis=1)

    def find_scores(self, rows: Rows) -> Floats:
        """Return the raw scores: (n_rows, n_outputs, n_classes)."""
        if self._compact and (scores := self._ensemble.tree_scores) is not None:
            sums = self._compact.sum_by_score(*rows, self._start, scores)
            return np.ascontiguousarray(sums.T).reshape(rows.size, *self._shape)
        if self._compact:
            return self._compact.sum_values(*rows, self._start).reshape(rows.size, *self._shape)
        sums = self._starting_sums(rows)
        for place, (predictor, own) in enumerate(self._one_by_one(rows)):
            sums += self._ensemble.addends(predictor.find_values(own), place)
        return sums

    def find_values(self, rows: Rows) -> Floats:
        """Return the predicted numbers or probabilities: (n_rows, n_outputs, n_classes)."""
        if self._ensemble.combine == "median":
            return self.find_values_by(rows, lambda span: np.ones((1, 1), dtype=bool))
        return self._ensemble.predictions(self.find_scores(rows), self._weight)

    def find_values_by(self, rows: Rows, tree_mask: TreeMask) -> Floats:
        """Predict each row from only some of the trees. A row that has none gets NaN."""
        ensemble, results = self._ensemble, np.empty((rows.size, *self._shape))
        for span, batch in self._batches(rows):
            counts = tree_mask(span)
            weights = ensemble.weights[:, None] * counts
            with np.errstate(invalid="ignore"):
                if ensemble.combine == "median":
                    found = ensemble.median(np.stack(list(self._each_tree(batch))), weights)
                else:
                    sums = np.zeros((batch.size, *self._shape))
                    for place, values in enumerate(self._each_tree(batch)):
                        sums += ensemble.addends(values, place) * counts[place, :, None, None]
                    found = ensemble.predictions(sums, weights.sum(axis=0)[:, None, None])
            results[span] = np.where(np.reshape(counts.any(axis=0), (-1, 1, 1)), found, np.nan)
        return results

    def find_stages(self, rows: Rows, offset: Floats | float = 0) -> Iterator[tuple[Floats, Floats]]:
        """Yield the raw scores and the predicted values after each round."""
        ensemble, sums, so_far = self._ensemble, self._starting_sums(rows) + offset, []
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
    def _sampled_targets(self) -> list[Floats]:
        return [
            sampled_targets(tree, np.arange(tree.node_count, dtype=np.int32), np.array([share_for(number)]))[
                :, 0
            ]
            for number, tree in enumerate(self._ensemble.trees)
        ]

    @cached_property
    def _sampled_range(self) -> Floats:
        """The least and the greatest sampled target of each output."""
        samples = np.concatenate(self._sampled_targets)
        return np.stack([samples.min(axis=0), samples.max(axis=0)])[:, :, None]

    def find_quantiles(self, rows: Rows, shares: list[float]) -> Floats:
        """Return quantiles of the targets that the leaves keep: (n_rows, n_outputs, n_quantiles)."""
        shifts, results = (
            self._ensemble.calibrated().quantile_shifts,
            np.empty((rows.size, self._shape[0], len(shares))),
        )
        for span, batch in self._batches(rows):
            leaves = self.find_leaves(batch).T
            samples = np.stack(
                [sampled[ends] for sampled, ends in zip(self._sampled_targets, leaves, strict=True)]
            )
            if shifts is None:
                results[span] = np.stack(
                    [*weighted_quantiles(samples, np.ones((len(samples), 1, 1)), shares)], -1
                )
            else:
                results[span] = shifted_quantiles(samples.transpose(1, 2, 0), shifts, shares).clip(
                    *self._sampled_range
                )
        return results

    def _batches(self, rows: Rows) -> Iterator[tuple[slice, Rows]]:
        size = max(
            _VALUES_PER_BATCH // (len(self._ensemble.trees) * len(self._start)), _FEWEST_ROWS_PER_BATCH
        )
        for begin in range(0, rows.size, size):
            span = slice(begin, min(begin + size, rows.size))
            yield span, rows.within(span)

    def _each_tree(self, rows: Rows) -> Iterator[Array]:
        if not self._compact:
            return (predictor.find_values(own) for predictor, own in self._one_by_one(rows))
        leaves = self._compact.find_leaves(*rows)
        return (
            tree.value.take(ends, axis=0) for tree, ends in zip(self._ensemble.trees, leaves, strict=True)
        )
