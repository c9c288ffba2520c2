"""Fits a loss to a table: finds where its scores start, whatever the offset and the number of targets."""

from dataclasses import replace

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.exposure import check_offset_width
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.intercept import calibration_shift
from splitwood.learn.boosting.losses import FunctionLoss, Quantile, Quantiles
from splitwood.learn.boosting.objective import Loss, Objective
from splitwood.learn.boosting.python_loss import mean_hessian, zero_of_gradients

_LARGEST_LOG_OFFSET = 100  # no real rate is as large as exp(100), so a larger offset can't be a logarithm
_WIDEST_UNCHECKED_OFFSET = 15  # offsets with a wider range than this are checked against the target
NO_QUANTILES_OF_RATES = (
    "The quantile loss takes no exposure, since a total's quantile isn't in proportion to it. Make the "
    "exposure an ordinary column, or use prediction intervals."
)


def objective_for(loss: Loss, data: TrainingSet) -> Objective:
    """Return the loss together with its starting scores and units on this table."""
    check_table(loss, data)
    by_target = [_one_target(loss, data, output) for output in range(data.targets.shape[1])]
    each = [loss.objective(own) for own in by_target]
    objective = each[0] if len(each) == 1 else _joined(each, by_target)
    if loss.link == "exp" and data.offset is not None:
        _refuse_unlogged(loss, data, data.offset[:, 0])
    if isinstance(loss, FunctionLoss) and not data.classes:
        start = zero_of_gradients(loss, data)
        return replace(objective, start=start, core_start=start, hessian_unit=mean_hessian(loss, data, start))
    if data.offset is None or loss.link == "identity":
        return objective
    return objective.with_shifted_start(
        calibration_shift(objective, data, True, objective.starting_scores(data))
    )


def check_table(loss: Loss, data: TrainingSet, called: str = "a target") -> None:
    """Raise a ValueError if the loss can't take these targets and offsets."""
    targets = data.targets.shape[1]
    if targets > 1 and (isinstance(loss, Quantiles) or loss.refits_leaves):
        what = "A list of quantiles" if loss.is_built_in else "A loss that refits its leaves"
        raise ValueError(f"{what} is for one target. Fit a model for each.")
    if data.is_rate and isinstance(loss, Quantile | Quantiles):
        raise ValueError(NO_QUANTILES_OF_RATES)
    loss.check_target(data.with_positive_weight(data.targets), called)
    if data.offset is None:
        return
    is_softmax = loss.link == "softmax"
    check_offset_width(data.offset, data.classes if is_softmax else targets, is_softmax)
    if loss.link == "exp" and (np.abs(data.offset) > _LARGEST_LOG_OFFSET).any():
        raise _not_a_logarithm(loss, f"goes beyond {_LARGEST_LOG_OFFSET}")


def _refuse_unlogged(loss: Loss, data: TrainingSet, offset: Floats) -> None:
    """Refuse an offset that makes rows differ by huge factors, and so fits far worse than a constant."""
    comm, counted = data.comm, data.with_positive_weight(offset)
    span = comm.max(counted.max(initial=-np.inf)) + comm.max(-counted.min(initial=np.inf))
    if span < _WIDEST_UNCHECKED_OFFSET:
        return
    totals = data.targets[:, 0] * (1 if data.weights is None else data.weights)
    # This is what the offset adds to the Poisson log likelihood, for each unit of the target.
    if comm.mean(offset, totals) - np.log(comm.mean(np.exp(offset), data.weights)) < -1:
        raise _not_a_logarithm(
            loss, f"would make rows differ by a factor of {np.exp(span):.0e}, which y doesn't"
        )


def _not_a_logarithm(loss: Loss, fault: str) -> ValueError:
    return ValueError(
        f"With loss={loss.name!r} the offset is added to the logarithm of the prediction, and this one "
        f"{fault}. Give its logarithm, or give it as the exposure."
    )


def _one_target(loss: Loss, data: TrainingSet, output: int) -> TrainingSet:
    """Return the table with just this target, less any offset if that is in the target's own units."""
    offset = data.offset if loss.link == "identity" else None
    if data.targets.shape[1] == 1 and offset is None:
        return data
    targets = data.targets if offset is None else data.targets - offset
    return replace(data, targets=targets[:, [output]], offset=None)


def _joined(each: list[Objective], by_target: list[TrainingSet]) -> Objective:
    """Return the objective of several targets. A built-in loss sees each in units of its own size."""
    loss, start = each[0].loss, np.concatenate([one.start for one in each])
    parameters = tuple(one.parameters[0] for one in each)
    if not loss.is_built_in:
        return Objective(loss, start, start, parameters=parameters)
    sizes: Floats = np.array([*map(loss.target_size, by_target, each)])
    return replace(
        each[0],
        start=start,
        core_start=np.zeros(len(each)),
        origin=np.array([one.origin for one in each]),
        scale=sizes,
        gradient_unit=1.0,
        loss_unit=1 / len(each),
        spread=1.0,
        parameters=parameters,
        has_huge_counts=any(one.has_huge_counts for one in each),
    )
