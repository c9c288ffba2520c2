"""Chooses a tree's size and shrinkage together, by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Floats, Integers
from splitwood.criteria import find_criterion
from splitwood.data.folds import TEST, TRAIN, Folds
from splitwood.data.training_set import TrainingSet
from splitwood.learn.growth.grower import grow
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.growth.predictions import find_leaves
from splitwood.learn.pruning.cost_complexity import effective_alphas, prune_at
from splitwood.learn.pruning.shrinkage import shrunk_values
from splitwood.learn.pruning.tree_parts import parts_reached
from splitwood.model.tree import Tree

STRENGTHS = (0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512)
# Alphas as shares of the root's impurity, from the bare root to the full tree. A fixed grid lets each
# fold's tree be dropped once it is scored. The half step keeps alphas from tying with a split's gain.
ALPHA_SHARES = np.append(2 ** (-(np.arange(360) - 0.5) / 6), 0)
_CURVE_POINTS = 24
# The limits on noise in `choose`, as shares of a loss.
SLIGHT, NEGLIGIBLE = 0.05, 0.005


@dataclass(frozen=True)
class PruningChoice:
    """The chosen cost per leaf and shrinkage strength."""

    alpha: float
    shrinkage: float
    curve: Floats | None = None  # as Model.sizing_curve


def choose_pruning(
    data: TrainingSet,
    params: TreeParams,
    folds: Folds,
    strengths: Sequence[float] = STRENGTHS,
    usual_alpha: float | None = None,
) -> PruningChoice:
    """Return the alpha and the shrinkage strength that cross-validation chooses.

    Given a `usual_alpha`, that stands unless the folds show that a higher one is better.
    """
    if params.uses_exact_sums:
        impurity = grow(data, params, data.rows, min_loss=np.inf).impurity[0]
    else:
        impurity = data.root_impurity(params.criterion)
    if impurity == 0 or not folds.masks:
        return PruningChoice(0.0, 0.0)
    alphas = impurity * ALPHA_SHARES
    scorer = CrossValidationScorer(data, params, folds, alphas, strengths)
    for index, mask in enumerate(folds.masks):
        with progress.step(index, len(folds.masks) + 1):
            scorer.score_fold(mask)
            progress.report(1)
    losses = scorer.losses()
    if usual_alpha is None:
        return scorer.choice(*choose(losses), losses)
    return scorer.choice(*confirm(losses, max(int(np.count_nonzero(alphas >= usual_alpha)) - 1, 0)), losses)


def grow_and_prune_cv(data: TrainingSet, params: TreeParams, folds: Folds) -> tuple[Tree, PruningChoice]:
    """Return a tree pruned at the cross-validated alpha, and its sizing. The caller applies shrinkage."""
    choice = choose_pruning(data, params, folds)
    with progress.step(len(folds.masks), len(folds.masks) + 1):
        # No subtree can gain more than its root's loss, so growth below this would be pruned anyway.
        tree = grow(data, params, min_loss=choice.alpha * data.weight_of(data.rows))
    return prune_at(tree, choice.alpha), choice


class CrossValidationScorer:
    """Sums the held-out loss over the folds, for every alpha and shrinkage strength.

    A step is an index into the descending alphas. A few extreme targets or huge weights would drown every
    difference in noise, and leave the bare root. So errors grow only slowly past the target's usual range,
    and weights are capped (Ionides, 2008).
    """

    def __init__(
        self, data: TrainingSet, params: TreeParams, folds: Folds, alphas: Floats, strengths: Sequence[float]
    ) -> None:
        self._strengths, self._effective_share = strengths, data.effective_rows / data.row_count
        self._data, self._params, self._blocks, self._alphas = data, params, folds.blocks, alphas
        # (n_strengths, n_blocks, n_steps), the change in loss from each step to the next.
        self._changes = np.zeros((len(strengths), int(data.comm.max(folds.blocks.max())) + 1, len(alphas)))
        self._folds, self.leaves = len(folds.masks), np.zeros(len(alphas))  # (n_steps,), summed over folds
        self._weight_cap = data.weight_of(data.rows) / np.sqrt(data.row_count)
        self._deltas = np.zeros(data.targets.shape[1])
        if data.is_compressed:
            self._deltas[:] = np.inf
        elif not data.classes and not find_criterion(params.criterion).predicts_median:
            self._deltas[:] = [_usual_range(data.global_sample(target)) for target in data.targets.T]
        self._bound = self._largest_loss() * len(folds.masks) if params.uses_exact_sums else 0.0

    def _largest_loss(self) -> float:
        """Return a bound on any tree's total loss. Rounding to a grid of that size makes the sums exact."""
        data, worst = self._data, 2.0 * self._data.targets.shape[1]
        if not data.classes:
            counted, largest = data.with_positive_weight(data.targets), data.comm.max
            spans = largest(counted.max(axis=0, initial=-np.inf)) + largest(
                -counted.min(axis=0, initial=np.inf)
            )
            deltas = np.minimum(self._deltas, spans)[spans > 0]
            worst = (deltas**2 * (1 + 2 * np.log(spans[spans > 0] / deltas))).sum()
        return worst * data.weight_of(data.rows)

    def score_fold(self, mask: Integers) -> None:
        """Grow a tree on one fold's training rows, and add its losses on the test rows."""
        data, train, test = self._data, np.flatnonzero(mask & TRAIN), np.flatnonzero(mask & TEST)
        if data.classes:  # no size can predict a class that the fold never saw
            for labels in data.targets.T:
                is_seen = data.comm.totals(labels[train], None, data.classes) > 0
                test = test[is_seen[labels[test].astype(np.intp)]]
        if not data.comm.sum(len(test)):
            return
        self._score(train.astype(np.int32), test)

    def _score(self, train: Integers, test: Integers) -> None:
        tree, alphas, leaves = self._grow_and_predict(train, test)
        first_step = np.searchsorted(-self._alphas, -alphas, side="right").astype(np.int32)[tree.parent]
        first_step[0] = 0
        self._add_losses(tree, first_step, test, leaves, self._changes)

    def _add_losses(
        self, tree: Tree, first_step: Integers, test: Integers, leaves: Integers, by_strength: Floats
    ) -> None:
        if tree.lists_classes:  # a shrunk value has a share of every class
            for part, kept, places, its_leaves in parts_reached(tree, leaves):
                self._add_losses(part, first_step[kept], test[places], its_leaves, by_strength)
            return
        data = self._data
        by_leaf = np.argsort(leaves, kind="stable")  # rows in nearby leaves share most of their path
        test, leaves = test[by_leaf], leaves[by_leaf]
        weights = None if data.weights is None else np.minimum(data.weights[test], self._weight_cap)
        held_out = (
            leaves,
            self._blocks[test].astype(np.int32),
            data.targets[test],
            weights,
            data.classes,
            self._deltas,
            self._bound,
        )
        for values, changes in zip(
            shrunk_values(tree, self._strengths, self._effective_share), by_strength, strict=True
        ):
            _core.add_path_losses(tree.parent, first_step, values.ravel(), *held_out, changes)

    def _grow_and_predict(self, train: Integers, test: Integers) -> tuple[Tree, Floats, Integers]:
        """Grow a full tree, and return the part that test rows reach, its alphas, and the rows' leaves."""
        tree = grow(self._data, self._params, train)
        leaves = find_leaves(self._data, tree, test)
        arrivals = self._data.comm.allreduce(np.bincount(leaves, minlength=tree.node_count).astype(np.int32))
        reached = tree.sum_upward(arrivals) > 0
        kept = reached[tree.parent]
        alphas = effective_alphas(tree)
        first_steps = np.searchsorted(-self._alphas, -alphas[~tree.is_leaf], side="right")
        added = np.bincount(first_steps, tree.child_count[~tree.is_leaf] - 1, len(self._alphas) + 1)
        self.leaves += 1 + added.cumsum()[:-1]
        # The smaller tree is made last, to keep the peak memory down.
        alphas, leaves = alphas[kept], np.cumsum(kept, dtype=np.int32)[leaves].astype(np.int64) - 1
        return tree.pruned_to(reached & ~tree.is_leaf), alphas, leaves

    def choice(self, step: int, strength: int, losses: Floats) -> PruningChoice:
        """Return the sizing at this step and strength index, with the curve of `losses` by tree size."""
        sizes = np.maximum(self.leaves / self._folds, 1)
        shown = np.unique(
            np.r_[step, sizes.searchsorted(np.geomspace(1, sizes[-1], _CURVE_POINTS))].clip(0, len(sizes) - 1)
        )
        curve = np.c_[sizes[shown], losses.sum(axis=1).min(axis=0)[shown]]
        return PruningChoice(float(self._alphas[step]), float(self._strengths[strength]), curve)

    def losses(self) -> Floats:
        """Return the losses as (n_strengths, n_blocks, n_steps), scaled so that squares can't overflow."""
        losses = self._data.comm.allreduce(self._changes).cumsum(axis=2)
        return losses / (losses[0, :, 0].sum() or 1)


def _usual_range(target: Floats) -> float:
    """Return twice the distance from the median that holds 99% of the targets that differ from it."""
    distances = np.abs(target - np.median(target))
    return (
        2 * float(np.quantile(distances[distances > 0], 0.99, method="lower")) if distances.any() else np.inf
    )


def choose(losses: Floats) -> tuple[int, int]:
    """Return the first step whose loss is within noise of the best, and the index of its best strength.

    `losses` is (n_strengths, n_blocks, n_steps). Noise is two standard errors of the difference from the
    best, so that a small but steady gain counts, within the limits below.
    """
    totals = losses.sum(axis=1)
    rounding = 1e-12 * totals[0, 0]
    strengths, curve = _at_best_strengths(losses)
    best = curve[curve.sum(axis=1).argmin()]
    # In a nearly perfect tree the last splits correct too few rows to be significant, so noise is capped.
    most = np.full(len(curve), 0.5 * _standard_error(best))
    # A slight gain over the bare root must still be significant, or chance alone would often grow a tree.
    most[0] = max(most[0], SLIGHT * totals[0, 0])
    # On a large table any gain is significant, however many leaves it takes, so noise has a floor.
    least = NEGLIGIBLE * min(best.sum(), totals[0, 0] - best.sum())
    noise = np.maximum(np.minimum(2 * _standard_error(curve - best), most), least)
    step = int(((curve - best).sum(axis=1) <= noise + rounding).argmax())
    return step, int(strengths[step])


def confirm(losses: Floats, step: int) -> tuple[int, int]:
    """Return `step` and its best strength, unless an earlier step is better by two standard errors.

    The folds' noise then seldom decides, so the size doesn't change with the seed. The bare root wins
    wherever `choose` would take it.
    """
    if (cautious := choose(losses))[0] == 0:
        return cautious
    strengths, curve = _at_best_strengths(losses)
    best = int(curve[: step + 1].sum(axis=1).argmin())
    excess = curve[step] - curve[best]
    step = best if excess.sum() > 2 * _standard_error(excess) + 1e-12 else step
    return step, int(strengths[step])


def _at_best_strengths(losses: Floats) -> tuple[Integers, Floats]:
    """Return each step's best strength, and its losses at that strength as (n_steps, n_blocks)."""
    totals = losses.sum(axis=1)
    strengths = (totals <= totals.min(axis=0) + 1e-12 * totals[0, 0]).argmax(axis=0)
    return strengths, losses[strengths, :, np.arange(len(strengths))]


def _standard_error(by_block: Floats) -> Floats:
    """Return the standard error of the sum over the blocks, which are the last axis."""
    blocks = by_block.shape[-1]
    return by_block.std(axis=-1) * blocks / np.sqrt(max(blocks - 1, 1))
