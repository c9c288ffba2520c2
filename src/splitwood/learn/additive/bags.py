"""The rows of an additive model's bags: each bag's scores, their gradients, and the held-out loss."""

import numpy as np

from splitwood import _core
from splitwood.arrays import Array
from splitwood.data.folds import TEST, make_folds
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.objective import Objective
from splitwood.learn.boosting.python_loss import LossOnTable
from splitwood.learn.held_out import FoldPredictions

BAGS = _core.BAGS
_BITS = (1 << np.arange(BAGS)).astype(np.uint8)
_ROWS_FOR_HUBER_DELTA = 8192


class Bags:
    """Each bag trains on all the rows but one fold. Arrays by row are (n_scores, n_rows, BAGS)."""

    def __init__(self, data: TrainingSet, objective: Objective, seed: int) -> None:
        self.data, self.objective = data, objective
        masks = [] if data.has_few_distinct_rows() else make_folds(data, None, seed, BAGS).masks
        # A tiny table has no folds. With few groups, some bags repeat a fold.
        self.held_out = [np.flatnonzero(masks[bag % len(masks)] & TEST) for bag in range(BAGS) if masks]
        self.folds = len(masks)
        # Bit b of a row says whether bag b trains on it.
        self._is_trained = np.full(len(data.targets), _BITS.sum(), dtype=np.uint8)
        for bit, rows in zip(_BITS, self.held_out, strict=False):
            self._is_trained[rows] ^= bit
        self._targets = objective.core_targets(data)
        self._python_loss = None if objective.loss.is_built_in else LossOnTable(objective.loss, data)
        self.scores = np.repeat(
            np.ascontiguousarray(objective.starting_scores(data).T)[:, :, None], BAGS, axis=2
        )
        self.width = len(self.scores)
        # The negative gradients of every score, and then the hessians. Each is times the row's weight.
        self.derivatives = np.empty((2 * self.width, *self.scores.shape[1:]))
        self.negative_gradients, self.hessians = np.split(self.derivatives, 2)
        self._evaluations, self._first_delta = 0, self._huber_deltas()[0]
        self._design_effect = data.row_count / data.effective_rows
        self.evaluate()
        self.starting_hessian = float(self.hessians.mean())

    def evaluate(self, on_held_out: bool = False) -> float | None:
        """Find the `derivatives` of the rows that each bag trains on, and 0 for the others, or the reverse.

        Returns the others' total loss, or None if the loss tells only its gradients.
        """
        counted = ~self._is_trained if on_held_out else self._is_trained
        if self._python_loss:
            return self._evaluate_in_python(self._python_loss, counted)
        objective, data = self.objective, self.data
        loss = _core.bagged_derivatives(
            objective.loss.kernel,
            objective.parameters,
            self._huber_deltas(),
            self._targets,
            data.weights,
            data.classes,
            counted,
            self.scores,
            self.derivatives,
            data.threads,
        )
        return self._huber_loss() if objective.loss.kernel == _core.LossKind.huber else loss

    def _huber_loss(self) -> float:
        """Return the held-out loss at the first delta.

        The core gives absolute errors, since the delta moves. Where the target is mostly 0, those would have
        every step seem harmful.
        """
        weights, total = self.data.weights, 0.0
        for bag, rows in enumerate(self.held_out):
            sizes = np.abs(self._targets[rows, 0] - self.scores[0, rows, bag])
            within = np.minimum(sizes, self._first_delta)
            total += float((within * (2 * sizes - within) * (1 if weights is None else weights[rows])).sum())
        return total

    def _huber_deltas(self) -> list[float]:
        """Zero residuals are left out, or a target that is mostly one value would leave no gradient."""
        if self.objective.loss.kernel != _core.LossKind.huber:
            return [np.inf] * len(self.objective.parameters)
        rows = self.data.rows[:: len(self.data.rows) // _ROWS_FOR_HUBER_DELTA + 1]
        distances = np.abs(self._targets[rows, 0] - self.scores[0, rows, 0])
        distances = distances[distances > 0]
        return [float(np.quantile(distances, self.objective.parameters[0])) if len(distances) else np.inf]

    def _evaluate_in_python(self, loss: LossOnTable, counted: Array) -> float | None:
        weights, total = 1 if self.data.weights is None else self.data.weights, 0.0
        for bag, bit in enumerate(_BITS):
            raw, is_counted = np.ascontiguousarray(self.scores[:, :, bag].T), counted & bit != 0
            gradients, hessians = loss.derivatives(raw, self._evaluations)
            self.derivatives[:, :, bag] = np.c_[-gradients, hessians].T * (weights * is_counted)
            losses = loss.losses(raw, self._evaluations)
            total += np.nan if losses is None else float((losses * weights)[~is_counted].sum())
        self._evaluations += 1
        return None if np.isnan(total) else total

    def chance_gain(self, total_hessian: float) -> float:
        """Return what one parameter of pure noise would gain on the rows that were last evaluated."""
        # Under the log loss it is known. An estimate would be wild where the classes all but separate.
        if self.data.classes and self.objective.loss.is_built_in:
            return self._design_effect * self.data.rows_per_copy
        squares = float(np.einsum("krb,krb->", self.negative_gradients, self.negative_gradients))
        return squares / (total_hessian or 1) * self.data.rows_per_copy

    def held_out_predictions(self) -> FoldPredictions:
        return [
            (rows, self.objective.predictions(self.data, rows, self.scores[:, rows, bag].T))
            for bag, rows in enumerate(self.held_out[: self.folds])
        ]
