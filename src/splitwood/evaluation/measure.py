"""Says which scores suit a regression: squared errors, a deviance, or the pinball loss."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from splitwood.learn.boosting.losses import REGRESSION_LOSSES, Quantile, find_loss
from splitwood.model.fitted import Model


class Measure(NamedTuple):
    """What a regression is scored by, besides its absolute and squared errors."""

    power: float | None = None  # the Tweedie deviance's: 1 is Poisson's, and 2 is Gamma's
    quantiles: tuple[float, ...] = ()  # those that are predicted, in ascending order
    has_log_link: bool = False  # whether a loss of the user's own has it, and so an offset is a logarithm


def measure_for(loss: Any, settings: Mapping[str, Any]) -> Measure:
    """Return the measure that suits a loss or criterion of this name, with these other settings."""
    if getattr(loss, "link", None) == "exp":
        return Measure(has_log_link=True)
    if loss == Quantile.name:
        quantile = settings.get("quantile")
        return Measure(quantiles=tuple(np.ravel(0.5 if quantile is None else quantile).tolist()))
    if not isinstance(loss, str) or loss not in REGRESSION_LOSSES:
        return Measure()
    return Measure(getattr(find_loss(loss, 0, power=settings.get("power")), "power", None))


def measure_of(model: Model) -> Measure:
    """Return the measure that the model's fit scored it by, or else the one that suits its loss.

    A tree splits amounts by Poisson's deviance, for want of Tweedie's, by which `fit` still scores it.
    """
    if (deviance := (model.held_out_scores or {}).get("deviance")) and model.targets[0].offset is None:
        return Measure(deviance["power"])
    measure = measure_for(model.criterion, model.parameters)
    return (
        measure
        if measure.power
        else measure._replace(has_log_link=getattr(model.structure, "link", "") == "exp")
    )
