"""The additive model: its settings, and the steps from a dataset to a model. See docs/additive.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.binning import bin_table
from splitwood.data.bins import BYTE_BINS
from splitwood.data.dataset import Dataset
from splitwood.data.training_set import TrainingSet
from splitwood.learn.additive.bags import Bags
from splitwood.learn.additive.binned_terms import BinnedTerm
from splitwood.learn.additive.details import find_details
from splitwood.learn.additive.fitting import AdditiveFit
from splitwood.learn.additive.rounds import BoostedTerms
from splitwood.learn.additive.trees import TermTree, term_trees
from splitwood.learn.boosting.intercept import calibration_shift, quantile_shift
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.boosting.rounds import find_scores, has_quantiles_near_zero, raised_to_zero
from splitwood.learn.boosting.start import objective_for
from splitwood.learn.constraints import Allowed, above_zero, whole, word
from splitwood.learn.ensemble.loss_learner import LossLearner
from splitwood.learn.held_out import gather_held_out
from splitwood.learn.learner import Trained
from splitwood.learn.tree.cart import Cart
from splitwood.model.additive import term_tree
from splitwood.model.ensemble import Ensemble
from splitwood.model.splits import Splits

_USUAL_PAIRS, _MOST_PAIRS = 10, 200
_PAIR_LEAVES_PER_CURVE_LEAF = 4
# The held-out loss that each leaf of a term's tree must save, in rows' worth.
_CURVE_LEAF_ROWS, _PAIR_LEAF_ROWS = 0.015, 0.05
_LEAST_LEAF_SHARE = 1e-5  # of that loss, which is more on a long table
_MOST_BINS = 1024
_MOST_COLUMNS_ROUNDED = 100  # on a wider table, finding round edges would take longer than the fit


@dataclass(frozen=True, kw_only=True, eq=False)
class Additive(LossLearner):
    """A curve for each column and a few pairs of columns, boosted from tiny trees (Lou and others, 2013)."""

    several_targets = ()
    allowed: ClassVar[Allowed] = LossLearner.allowed | {
        "interactions": (word("auto"), whole(0, _MOST_PAIRS)),
        "max_leaf_nodes": (whole(4),),
        "max_bins": (whole(2, _MOST_BINS),),
        "learning_rate": (above_zero(1),),
        "max_iter": (whole(1),),
    }

    interactions: int | str = "auto"
    max_leaf_nodes: int = 64
    max_bins: int = BYTE_BINS
    learning_rate: float = 0.5
    max_iter: int = 300

    def _train(self, dataset: Dataset) -> Trained:
        data = self.prepare(dataset).with_mean_weight_one()
        objective = objective_for(self._find_loss(data), data)
        bags = Bags(data, objective, self.draw_seed())
        most_pairs = _USUAL_PAIRS if isinstance(self.interactions, str) else self.interactions
        stages = AdditiveFit(bags, self.learning_rate, self.max_iter).run(self._curves(bags), most_pairs)

        terms = self._terms(bags, stages)
        predictions = bags.held_out_predictions() if self.intervals or objective.needs_held_out_rows else ()
        shift = (
            quantile_shift(objective, data, predictions)
            if predictions and objective.needs_held_out_rows
            else 0
        )
        objective = _started_at_mean(bags)
        ensemble = _ensemble(data, objective, terms, shift)
        targets = tuple(replace(target, quantiles=objective.quantiles) for target in dataset.targets)
        model = self.make_model(ensemble, self._loss_name, data, targets)
        model = replace(model, term_details=find_details(data, objective, terms, bags.folds > 1))
        held_out = gather_held_out(data, [(rows, values + shift) for rows, values in predictions])
        return Trained(
            model,
            {"n_iter": max(sum(stage.rounds for stage in stages), 1)},
            held_out=held_out if self.intervals else None,
            tree_learner=Cart(task="regression", prune=None),
        )

    def _curves(self, bags: Bags) -> list[BinnedTerm]:
        data = bags.data
        directions = self._monotonic_cst(data, bags.objective) or (0,) * len(data.columns)
        binned = bin_table(
            data.schema,
            data.columns,
            data.rows,
            self.max_bins,
            data.threads,
            data.comm,
            keep_rows=False,
            round_edges=len(data.columns) <= _MOST_COLUMNS_ROUNDED,
        )
        categories = [len(column.categories) for column in data.schema.columns]
        return [*map(BinnedTerm.curve, range(len(directions)), binned.columns, categories, directions)]

    def _terms(self, bags: Bags, stages: Sequence[BoostedTerms]) -> list[TermTree]:
        """Return the curves and then the pairs, each with the largest first."""
        terms = list[TermTree]()
        for stage in stages:
            has_pairs = stage.table.has_pairs
            most_leaves = self.max_leaf_nodes * (_PAIR_LEAVES_PER_CURVE_LEAF if has_pairs else 1)
            rows = _PAIR_LEAF_ROWS if has_pairs else _CURVE_LEAF_ROWS
            share = max(rows / bags.data.independent_rows, _LEAST_LEAF_SHARE)
            found = term_trees(bags, stage, 2 * share * abs(stages[-1].losses[-1]), most_leaves)
            # A pair whose tree tests one column would pass for a second curve of it.
            whole_terms = (one for one in found if len(one.tree.tested_features()) == len(one.term.axes))
            terms += sorted(whole_terms, key=lambda one: -one.tree.impurity[0])
        return terms


def _started_at_mean(bags: Bags) -> Objective:
    """Return the objective that starts from an average row's raw scores, since each term's mean is 0."""
    added = bags.scores.mean(axis=2).T - bags.objective.starting_scores(bags.data)
    return bags.objective.with_shifted_start(np.average(added, axis=0, weights=bags.data.weights))


def _ensemble(
    data: TrainingSet, objective: Objective, terms: Sequence[TermTree], shift: Floats | float
) -> Ensemble:
    """Return the sum of the terms, with the corrections to its start that boosting makes."""
    rows = np.array([float(data.row_count)])
    trees = [one.tree for one in terms] or [
        term_tree(Splits.single(), rows, rows, np.zeros((1, *objective.shape)))
    ]
    weights = np.ones(len(trees))
    if objective.calibrates_intercept:
        scores = find_scores(data, objective, trees, weights)
        objective = objective.with_shifted_start(calibration_shift(objective, data, True, scores))
    ensemble = Ensemble(trees, "sum", weights, objective.link, objective.start + shift)
    return raised_to_zero(ensemble, objective, data) if has_quantiles_near_zero(objective, data) else ensemble
