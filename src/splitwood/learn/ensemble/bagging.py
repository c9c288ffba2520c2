"""Bagging (Breiman, 1996) with random subspaces (Ho, 1998), and what the forests share with it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Integers, is_whole
from splitwood.data.dataset import Dataset
from splitwood.data.training_set import TrainingSet
from splitwood.learn.ensemble.bags import Bag, grow_bagged
from splitwood.learn.ensemble.base import EnsembleLearner, MetaLearner, WarmState
from splitwood.learn.ensemble.distributed_bagging import grow_distributed
from splitwood.learn.ensemble.out_of_bag import permutation_importances, predict_out_of_bag, score_out_of_bag
from splitwood.learn.ensemble.quantile_shifts import prepare_shifts
from splitwood.learn.ensemble.sampling import Population, population_of
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.held_out import gather_held_out
from splitwood.learn.learner import Trained
from splitwood.learn.requirements import TREE_BYTES_PER_ROW, Requirements
from splitwood.learn.setting_values import count_features
from splitwood.learn.settings import choice
from splitwood.learn.tree.base import TreeLearner
from splitwood.learn.tree.cart import Cart
from splitwood.methods import METHODS
from splitwood.model.ensemble import Combine, Ensemble
from splitwood.model.tree import Tree
from splitwood.wording import counted

# A larger sample would differ from the table only in its weights' noise.
_MOST_DRAWS_PER_ROW = 100
_EVENTS_PER_LEAF = 25


@dataclass(frozen=True, eq=False)
class BaggingState(WarmState):
    """What it takes to draw each tree's sample again."""

    # Each tree's sample, with the fingerprint of the table that it was drawn from.
    bags: list[tuple[Bag, int]]
    # By fingerprint, a table's population, and each of its rows' number in X unless that is its own.
    # A partitioned table has no entry.
    tables: dict[int, tuple[Population, Integers | None]]

    def samples(self) -> list[Integers]:
        """Return the rows that were drawn for each tree, by their numbers in its fit's X."""
        samples = []
        for bag, fingerprint in self.bags:
            if fingerprint not in self.tables:
                raise AttributeError("A fit on partitions doesn't keep its trees' samples.")
            population, numbers = self.tables[fingerprint]
            places = bag.draw(population)
            samples.append((places if numbers is None else numbers[places]).astype(np.int32))
        return samples


@dataclass(frozen=True, kw_only=True, eq=False)
class BaggedLearner(EnsembleLearner):
    """Grows each tree on its own sample of the rows. A subclass supplies the `tree`."""

    n_estimators: int = 100
    bootstrap: bool = True
    max_samples: int | float | None = None
    combine: Combine = choice(classification=("mean", "median", "vote"), regression=("mean", "median"))
    oob_score: Any = False
    oob_importance: bool = False
    warm_start: bool = False

    def tree(self) -> TreeLearner:
        """Return the learner of the single trees."""
        raise NotImplementedError

    def fit_model(self, dataset: Dataset) -> Trained:
        data = self.prepare(self.with_derived_columns(dataset))
        tree = self.tree()
        workers = dataset.worker_group
        if len(dataset.targets) > 1 and not tree.takes_several_targets:
            raise ValueError(f"{METHODS[tree.method].title} predicts one target. CART and ID3 take several.")
        earlier = self.earlier
        fingerprint = data.fingerprint()
        trees, drawn = (earlier.model.trees, earlier.warm_state.bags) if earlier else ((), [])
        self._check_samples(data, [old == fingerprint for _, old in drawn])

        seed = self.draw_seed()
        size = self._rows_per_tree(data.row_count)
        seed = drawn[0][0].seed if drawn else seed
        columns = self._columns_per_tree(len(data.columns))
        bootstrap = bool(self.bootstrap)
        new = [
            Bag(seed, number, size, bootstrap, columns, bool(self.setting("bootstrap_features")))
            for number in range(len(trees), self.n_estimators)
        ]
        drawn = drawn + [(bag, fingerprint) for bag in new]
        params = self._tree_params(replace(data, features=np.arange(columns)))
        if data.is_rate and params.min_leaf_rows == 1:
            params = replace(params, min_leaf_rows=_leaf_rows_for_rates(data))
        params = params.in_rows(data.row_count)
        population = population_of(data, bootstrap, params.usual_leaf_rows(size))
        make_tree = tree.tree_maker(params)
        steps = 1 + bool(self.oob_importance)

        with self.progress_bar():
            with progress.step(0, steps):
                trees += tuple(
                    self._grow(data, population, new, params)
                    if workers.is_single
                    else grow_distributed(data, population, new, make_tree, params.max_bins, workers)
                )
            ensemble = Ensemble(trees, self.combine, np.ones(len(trees)))
            of_this_table = [bag for bag, old in drawn if old == fingerprint]
            if earlier and 2 * len(of_this_table) < len(trees):  # too few trees to calibrate on this table
                before = earlier.model.structure
                assert isinstance(before, Ensemble)
                ensemble = replace(ensemble, quantile_shifts=before.calibrated().quantile_shifts)
            elif not data.classes and not data.is_tiny:
                shifts = prepare_shifts(data, population, trees, of_this_table, make_tree, workers)
                ensemble = replace(ensemble, find_shifts=shifts)
            model = self.make_model(ensemble, tree.criterion_name(params), data, dataset.targets)
            if workers.rank > 0:  # only the first worker has all the trees
                return Trained(model)

            bags = [bag for bag, _ in drawn]
            details, held_out = {}, None
            if self.oob_importance:
                with progress.step(1, steps):
                    found = permutation_importances(trees, bags, data, population)
                model = replace(model, permutation_importances=found)
            # Trees from another table may have seen any of these rows.
            holds_out = (
                self.intervals and self.leaves_rows_out(data.row_count) and len(of_this_table) == len(bags)
            )
            if self.oob_score or holds_out:
                values = predict_out_of_bag(model.predictor, bags, data, population)
            if holds_out:
                rows = data.rows[~np.isnan(values[data.rows, 0, 0])]
                held_out = gather_held_out(data, [(rows, values[rows])])
            if self.oob_score:
                scorer = self.oob_score if callable(self.oob_score) else None
                details = score_out_of_bag(model, values, data, dataset.weights, scorer)
        tables = dict(earlier.warm_state.tables) if earlier else {}
        if not dataset.is_shard:
            tables[fingerprint] = population, _row_numbers(data)
        state = BaggingState(*self._warm_fields(data), drawn, tables)
        return Trained(model, details, state, held_out, self._tree_as_grown(params))

    def _tree_as_grown(self, params: TreeParams) -> TreeLearner:
        """Return `tree`, with any settings that the table decided."""
        return self.tree()

    def leaves_rows_out(self, rows: int) -> bool:
        """Return whether a table of this size has out-of-bag rows."""
        wanted = self.max_samples
        is_subset = wanted is not None and (wanted if is_whole(wanted) else round(wanted * rows)) < rows
        return bool(self.bootstrap or is_subset)

    def _grow(
        self, data: TrainingSet, population: Population, bags: list[Bag], params: TreeParams
    ) -> list[Tree]:
        return grow_bagged(data, population, bags, self.tree().tree_maker(params))

    def _tree_params(self, data: TrainingSet) -> TreeParams:
        return self.tree().tree_params(data)

    def _columns_per_tree(self, columns: int) -> int:
        return columns

    def _bins_needed(self) -> int | None:
        return self.tree().bins_needed()

    def _requirements(self) -> Requirements:
        needs_values = bool(self.oob_score or self.oob_importance or self.intervals)
        return Requirements(
            None if needs_values else self._bins_needed(),
            TREE_BYTES_PER_ROW,
            rows_per_tree=self._rows_per_tree,
            may_sample=not needs_values and isinstance(self.tree(), Cart),
        )

    def _rows_per_tree(self, rows: int) -> int:
        wanted = self.max_samples
        size = rows if wanted is None else int(wanted) if is_whole(wanted) else max(1, round(wanted * rows))
        if size > (most := rows * (_MOST_DRAWS_PER_ROW if self.bootstrap else 1)):
            raise ValueError(
                f"max_samples is {size:,}, but at most {most:,} can be drawn from {counted(rows, 'row')}."
            )
        return size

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


def _row_numbers(data: TrainingSet) -> Integers | None:
    """Return the number in X of each row of positive weight, or None if they are all of X."""
    if data.origins is not None:
        return data.origins[data.rows]
    return data.rows if len(data.rows) < len(data.targets) else None


def _leaf_rows_for_rates(data: TrainingSet) -> int:
    """Return the rows in which several events are expected, since one row's rate is mostly noise."""
    totals = np.abs(data.targets[:, 0]) * (1 if data.weights is None else data.weights)
    totals /= data.comm.max(totals.max(initial=0)) or 1
    # Amounts of uneven size tell only as much as this many equal ones (Kish, 1965).
    events = data.comm.total(totals) ** 2 / (data.comm.total(totals**2) or 1)
    return max(round(min(_EVENTS_PER_LEAF, events**0.5 / 3) * data.row_count / max(events, 1)), 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Bagging(MetaLearner, BaggedLearner):
    """Bagging: any kind of tree, each grown on its own sample of the rows and columns."""

    n_estimators: int = 50
    max_features: int | float | str | None = 1.0
    bootstrap_features: bool = False

    def _columns_per_tree(self, columns: int) -> int:
        return count_features(self.max_features, columns)
