"""What bagging and the forests share: samples, warm starts, and out-of-bag figures."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.targets import read_weights
from splitwood.data.training_set import TrainingSet
from splitwood.distributed.partitions import is_partitioned
from splitwood.distributed.shard import Shard
from splitwood.estimators.many_trees import EnsembleEstimator
from splitwood.estimators.single_tree import TreeEstimator
from splitwood.learn.ensemble.bagging import Bag, grow_bagged
from splitwood.learn.ensemble.distributed_bagging import grow_shared
from splitwood.learn.ensemble.out_of_bag import permutation_importances, predict_out_of_bag
from splitwood.learn.ensemble.quantile_shifts import prepare_shifts
from splitwood.learn.ensemble.sampling import population_of
from splitwood.learn.growth.recipe import Recipe
from splitwood.learn.parameters import is_whole
from splitwood.learn.requirements import Requirements
from splitwood.model.decision import Decision
from splitwood.model.ensemble import Combine, Ensemble
from splitwood.model.fitted import Model
from splitwood.wording import counted

# A larger sample would differ from the table only in its weights' noise.
_MOST_DRAWS_PER_ROW = 100
_BYTES_PER_ROW = 150  # while one tree grows, besides the table


class BaggedEstimator(EnsembleEstimator):
    """A method supplies its tree, and may hide some columns from each."""

    bootstrap: bool
    max_samples: int | float | None
    combine: Combine
    oob_score: Any
    oob_importance: bool
    # Each tree's, with the fingerprint of the table that it was drawn for.
    _bags: list[tuple[Bag, int]]

    def _tree(self) -> TreeEstimator:
        raise NotImplementedError

    def _columns_per_tree(self, columns: int) -> int:
        return columns

    def _recipe(self, data: TrainingSet) -> Recipe:
        return self._tree()._recipe(data)

    def _edges_only(self) -> int | None:
        return self._tree()._edges_only()

    def _needs(self) -> Requirements:
        wants_all = bool(self.oob_score or self.oob_importance)
        return Requirements(
            None if wants_all else self._edges_only(),
            _BYTES_PER_ROW,
            rows_per_tree=self._rows_per_tree,
            may_sample=not wants_all and self._tree()._method == "cart",
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees. Samples draw whole `groups`, and all of a row's copies or none."""
        if is_partitioned(X):
            return self._fit_in_parts(X, y, sample_weight, groups)
        worker_group = X.worker_group if isinstance(X, Shard) else SINGLE_PROCESS
        data, targets = self._read_or_resume(X, y, sample_weight, groups)
        earlier, tree = self._earlier_model(), self._tree()
        if len(targets) > 1 and not tree._takes_several_targets:
            raise ValueError(f"{type(tree).__name__} predicts one target. CART and ID3 take several.")
        trees, drawn = (earlier.trees, self._bags) if earlier else ((), [])
        checksum = data.fingerprint()
        self._check_samples(data, [old == checksum for _, old in drawn])
        seed, size, columns = (
            self._seed(),
            self._rows_per_tree(data.row_count),
            self._columns_per_tree(len(data.columns)),
        )
        seed = drawn[0][0].seed if drawn else seed
        new = [
            Bag(seed, number, size, bool(self.bootstrap), columns)
            for number in range(len(trees), self.n_estimators)
        ]
        bags = [bag for bag, _ in drawn] + new
        recipe = self._recipe(replace(data, features=np.arange(columns))).in_rows(data.row_count)
        population = population_of(data, bool(self.bootstrap), recipe.usual_leaf_rows(size))

        steps = 1 + bool(self.oob_importance)
        with self._progress_bar():
            with progress.step(0, steps):
                make_tree = tree._tree_maker(recipe)
                trees += tuple(
                    grow_bagged(data, population, new, make_tree)
                    if worker_group.is_single
                    else grow_shared(data, population, new, make_tree, recipe.max_bins, worker_group)
                )
            ensemble = Ensemble(trees, self.combine, np.ones(len(trees)))
            alike = [bag for bag, old in drawn if old == checksum] + new
            if earlier and 2 * len(alike) < len(trees):  # too few trees have left out rows of this table
                assert isinstance(earlier.structure, Ensemble)
                ensemble = replace(ensemble, quantile_shifts=earlier.structure.calibrated().quantile_shifts)
            elif not data.classes and not data.is_tiny:
                shifts = prepare_shifts(data, population, trees, alike, make_tree, worker_group)
                ensemble = replace(ensemble, find_shifts=shifts)
            model = self._make_model(ensemble, tree._criterion_name(recipe), data, targets)
            if worker_group.rank > 0:
                return self
            if self.oob_importance:
                with progress.step(1, steps):
                    model = replace(
                        model, oob_importances=permutation_importances(trees, bags, data, population)
                    )
            scores = {}
            if self.oob_score:
                values = predict_out_of_bag(model.predictor, bags, data, population)
                scores = self._score_out_of_bag(model, values, data, sample_weight)
        for name in "oob_score_", "oob_prediction_", "oob_decision_function_":
            self.__dict__.pop(name, None)
        self.__dict__.update(scores)
        self._bags = drawn + [(bag, checksum) for bag in new]
        self._keep(model)
        return self

    def _rows_per_tree(self, rows: int) -> int:
        wanted = self.max_samples
        size = rows if wanted is None else int(wanted) if is_whole(wanted) else max(1, round(wanted * rows))
        if size > (most := rows * (_MOST_DRAWS_PER_ROW if self.bootstrap else 1)):
            raise ValueError(
                f"max_samples is {size:,}, but at most {most:,} can be drawn from {counted(rows, 'row')}."
            )
        return size

    def leaves_rows_out(self, rows: int) -> bool:
        """Whether a table of this size has out-of-bag rows."""
        self._check_parameters()
        wanted = self.max_samples
        return bool(
            self.bootstrap
            or (wanted is not None and (wanted if is_whole(wanted) else round(wanted * rows)) < rows)
        )

    def _check_samples(self, data: TrainingSet, same_table: list[bool]) -> None:
        if len(same_table) > self.n_estimators:
            raise ValueError(
                f"n_estimators is {self.n_estimators}, "
                f"but a warm start keeps the {len(same_table)} trees that there are."
            )
        if not (self.oob_score or self.oob_importance):
            return
        if not self.leaves_rows_out(len(data.rows)):
            raise ValueError(
                "Out-of-bag figures need rows that trees don't see: bootstrap=True, or a lower max_samples."
            )
        if not all(same_table):
            raise ValueError(
                "Out-of-bag figures after a warm start need the rows and weights of the earlier fits."
            )

    def _score_out_of_bag(
        self, model: Model, values: Floats, data: TrainingSet, sample_weight: Any
    ) -> dict[str, Any]:
        weights = read_weights(sample_weight, data.given_rows)
        if weights is not None and data.origins is not None:
            weights = (weights / np.maximum(np.bincount(data.origins, minlength=len(weights)), 1))[
                data.origins
            ]
        weights = np.ones(len(values)) if weights is None else weights
        is_scored = ~np.isnan(values[:, 0, 0])
        if unscored := int(np.count_nonzero(weights[~is_scored])):
            warnings.warn(
                f"The out-of-bag score leaves out {counted(unscored, 'row')} that every tree saw. "
                "More trees would help.",
                stacklevel=3,
            )
        is_scored &= weights > 0
        score = (
            self._score(model, data.targets[is_scored], values[is_scored], weights[is_scored])
            if is_scored.sum() > 1
            else np.nan
        )
        if data.origins is not None:  # a row's cases were left out by different trees
            sums = np.zeros((data.given_rows, *values.shape[1:]))
            np.add.at(sums, data.origins[is_scored], values[is_scored])
            counts = np.bincount(data.origins[is_scored], minlength=len(sums))
            values = sums / np.where(counts > 0, counts, np.nan)[:, None, None]
        if not model.is_classifier:
            return {"oob_score_": score, "oob_prediction_": model.decide(values)}
        return {
            "oob_score_": score,
            "oob_decision_function_": values[:, 0] if values.shape[1] == 1 else values.transpose(0, 2, 1),
        }

    def _score(self, model: Model, truth: Floats, values: Floats, weights: Floats) -> float:
        if callable(self.oob_score):
            exact = (
                truth[:, :, None] == np.arange(values.shape[2]) if model.is_classifier else truth[:, :, None]
            )
            return float(
                self.oob_score(replace(model, decision=Decision()).decide(exact), model.decide(values))
            )
        if model.is_classifier:
            return float(np.average((model.choose(values) == truth).all(axis=1), weights=weights))
        return float(r2_score(truth, values[:, :, 0], sample_weight=weights))

    @property
    def oob_importances_(self) -> Floats:
        """How much worse the trees predict unseen rows when a column is shuffled; near 0 for
        a useless one.
        """
        if (importances := self._fitted_model().oob_importances) is None:
            raise AttributeError("oob_importances_ needs a fit with oob_importance=True.")
        return importances


class BaggedRegressor(BaggedEstimator):
    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Rows x quantiles of the target, given the row."""
        return self._fitted_model().predict_quantiles(X, quantiles, n_jobs=self.n_jobs)
