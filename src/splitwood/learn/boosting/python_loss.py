"""Boosts with a loss that is written in Python: each round hands its gradients and hessians to the core."""

from functools import partial
from typing import Any

import numpy as np

from splitwood import _core
from splitwood.arrays import Floats, Integers
from splitwood.data.folds import TEST, TRAIN
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.losses import Loss


def advance_in_python(
    booster: _core.Booster,
    loss: Loss,
    data: TrainingSet,
    y: Floats,
    mask: Integers,
    scores: Floats,
    rounds: range,
) -> Floats:
    """Do what `Booster.advance` does for a built-in loss. The booster updates `scores` in place."""
    raw, y = scores[:] if loss.link == "softmax" else scores[:, 0], y[:, 0]
    raw.flags.writeable = y.flags.writeable = False
    weights = np.ones(len(y)) if data.weights is None else data.weights
    is_in = [mask & flag != 0 for flag in (TRAIN, TEST)]

    def refit(number: int, leaves: Integers, n_leaves: int) -> Floats:
        (rows,) = np.nonzero(leaves >= 0)
        values = loss.leaf_values(y[rows], raw[rows], weights[rows], leaves[rows], n_leaves)
        return _checked(values, (n_leaves,), "leaf values", loss, number)

    sums = []
    for number in rounds:
        gradients, hessians = loss.gradients(y, raw)
        booster.add_tree(
            _checked(gradients, raw.shape, "gradients", loss, number).reshape(scores.shape),
            _checked(hessians, raw.shape, "hessians", loss, number, least=0).reshape(scores.shape),
            partial(refit, number) if loss.refits_leaves else None,
        )
        weighted = weights * _checked(loss.losses(y, raw), y.shape, "losses", loss, number)
        sums.append([data.comm.total(weighted[rows]) for rows in is_in])
    return np.array(sums)


def _checked(
    values: Any, shape: tuple[int, ...], what: str, loss: Loss, number: int, least: float = -np.inf
) -> Floats:
    values, gave = (
        np.require(values, float, ["C", "A"]),
        f"In round {number + 1} the loss {loss.name!r} gave {what}",
    )
    if values.shape != shape:
        raise ValueError(f"{gave} of shape {values.shape}, not {shape}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{gave} that are NaN or infinite.")
    if (values < least).any():
        raise ValueError(f"{gave} below {least}.")
    return values
