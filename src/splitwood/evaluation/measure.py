"""Says which scores suit a regression: squared errors, a deviance, or the pinball loss."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from splitwood.criteria import USUAL_POWER
from splitwood.model.fitted import Model


class Measure(NamedTuple):
    """What a regression is scored by, besides its absolute and squared errors."""

    power: float | None = None  # the Tweedie deviance's: 1 is Poisson's, and 2 is Gamma's
    quantiles: tuple[float, ...] = ()  # those that are predicted, in ascending order


def measure_for(loss: Any, settings: Mapping[str, Any]) -> Measure:
    """Return the measure that suits a loss or criterion of this name, with these other settings."""
    if loss == "quantile":
        quantile = settings.get("quantile") or 0.5
        return Measure(quantiles=tuple(quantile) if isinstance(quantile, list | tuple) else (quantile,))
    powers = {"poisson": 1.0, "gamma": 2.0, "tweedie": float(settings.get("power") or USUAL_POWER)}
    return Measure(powers.get(loss) if isinstance(loss, str) else None)


def measure_of(model: Model) -> Measure:
    """Return the measure that the model's fit scored it by, or else the one that suits its loss.

    A tree splits amounts by Poisson's deviance, for want of Tweedie's, by which `fit` still scores it.
    """
    if (deviance := (model.held_out_scores or {}).get("deviance")) and model.targets[0].offset is None:
        return Measure(deviance["power"])
    return measure_for(model.criterion, model.parameters)
