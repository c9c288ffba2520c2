"""Chooses the loss for a count or an amount over an exposure, and the measure to score it by."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from splitwood.arrays import is_whole
from splitwood.evaluation.measure import Measure, measure_for
from splitwood.evaluation.settings import make_learner, stack_members
from splitwood.evaluation.training_table import TrainingTable
from splitwood.learn.boosting.start import NO_QUANTILES_OF_RATES
from splitwood.learn.ensemble.loss_learner import LossLearner
from splitwood.methods import METHODS
from splitwood.notices import InputError, Notice, Option, Setting
from splitwood.wording import counted, quoted

# For the methods whose trees can split by Poisson's deviance: the setting that says so.
_CRITERIA = dict.fromkeys(("cart", "forest", "extra-trees"), "criterion") | {
    "bagging": "estimator__criterion"
}
_IMPLIED_LOSSES = {"power": "tweedie", "quantile": "quantile"}
_LOSS_SETTINGS = {"loss", *_IMPLIED_LOSSES, *_CRITERIA.values()}


def default_method(offset: Any, settings: Iterable[str]) -> str:
    """Return the method to fit if the user names none. A tree has no offset or choice of loss."""
    return "cart" if offset is None and {"loss", *_IMPLIED_LOSSES}.isdisjoint(settings) else "boosting"


def has_choice_of_loss(method: str) -> bool:
    return issubclass(METHODS[method].learner_class, LossLearner)


def check_takes_offset(method: str, offset: Any) -> None:
    """Refuse an offset for a method that can't take one."""
    if offset is not None and not METHODS[method].learner_class.takes_offset:
        fault = " is for ", Option("model", "boosting"), f", not {method}. For a time or a size at risk, "
        raise InputError(
            "bad_option", Option("offset"), fault, "a tree or a forest takes ", Option("exposure"), "."
        )


def names_regression_loss(settings: Mapping[str, Any]) -> bool:
    """Return whether the user asks for a loss for counts, amounts or quantiles."""
    named = asked_loss(settings), *map(settings.get, _CRITERIA.values())
    return any(measure_for(name, {}) != Measure() for name in named)


def suited_loss(data: TrainingTable) -> str | None:
    """Return the loss for a count or an amount that has an exposure or an offset, and otherwise None."""
    if data.classes is not None or not (data.exposure or data.offset) or not data.tally.are_amounts:
        return None
    tally = data.tally
    # An offset alone may be in the target's own units. Many zeros mark claims, where it is a logarithm.
    if data.exposure is None and 10 * tally.zero < tally.positive:
        return None
    return "poisson" if tally.are_counts else "tweedie" if tally.zero else "gamma"


def depends_on_target(data: TrainingTable, settings: Mapping[str, Any]) -> bool:
    """Return whether the loss, its checks or its baseline will need the target's `tally`."""
    return data.classes is None and bool(data.exposure or data.offset or settings.keys() & _LOSS_SETTINGS)


def asked_loss(settings: Mapping[str, Any]) -> Any:
    """Return the loss that the user's settings name or imply, if any."""
    if settings.get("loss") is not None:
        return settings["loss"]
    return next((loss for name, loss in _IMPLIED_LOSSES.items() if settings.get(name) is not None), None)


def settings_for(method: str, data: TrainingTable, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a method's settings, with the loss or criterion that suits the table unless they name one."""
    check_takes_offset(method, data.offset)
    if data.classes is not None:
        return dict(settings)
    if has_choice_of_loss(method) and (loss := asked_loss(settings) or suited_loss(data)) is not None:
        _check_target(data, measure_for(loss, {}), loss)
        return {**settings, "loss": loss}
    if method == "stacking" and suited_loss(data):
        return _for_members(data, settings)
    if method in _CRITERIA and suited_loss(data) and settings.get("estimator") in (None, "cart"):
        return {_CRITERIA[method]: "poisson", **settings}
    return dict(settings)


def _for_members(data: TrainingTable, settings: Mapping[str, Any]) -> dict[str, Any]:
    chosen = dict(settings)
    for member, method in stack_members(settings.get("estimators")).items():
        prefix = f"{member}__"
        own = {name.removeprefix(prefix): one for name, one in settings.items() if name.startswith(prefix)}
        if method not in ("stacking", "bagging"):  # whose own trees a stack's settings don't reach
            chosen |= {prefix + name: one for name, one in settings_for(method, data, own).items()}
    return chosen


def with_measure(data: TrainingTable, settings: Mapping[str, Any]) -> TrainingTable:
    """Return the table with the measure by which to score any method on it, given the user's own settings."""
    fewest: Any = settings.get("min_category_rows")
    return replace(
        data, measure=_measure(data, settings), min_category_rows=fewest if is_whole(fewest) else 0
    )


def _measure(data: TrainingTable, settings: Mapping[str, Any]) -> Measure:
    if data.classes is not None:
        return Measure()
    criterion = settings.get("criterion") or settings.get("estimator__criterion")
    loss = asked_loss(settings) or suited_loss(data)
    settings = {"quantile": settings.get("alpha"), **settings}
    if shaping := {name: settings[name] for name in _IMPLIED_LOSSES if settings.get(name) is not None}:
        make_learner("boosting", data.task, shaping | {"loss": loss})  # which refuses a wrong value
    if loss == "quantile" and data.exposure:
        raise InputError("bad_option", NO_QUANTILES_OF_RATES)
    return measure_for(loss or criterion, settings)


def loss_notice(method: str, data: TrainingTable, settings: Mapping[str, Any]) -> Notice | None:
    """Return what to say of how an exposure or an offset is used, if the user's settings left that open."""
    if data.classes is not None or settings.keys() & _LOSS_SETTINGS:
        return None
    target, chosen = quoted(data.target.name), settings_for(method, data, settings)
    if not (added := sorted(chosen.keys() - settings.keys())):
        if data.exposure and (negative := data.tally.negative):
            text = (
                f"{target} is negative in {counted(negative, 'row')}, so it is fitted and scored by squared "
            )
            return Notice(
                "loss", text, "error. Without those rows it would get a loss for counts or amounts."
            )
        if data.offset is None:
            return None
        text = f"The offset {quoted(data.offset.name)} is added to the prediction. If it is a logarithm, use "
        return Notice("loss", text, Setting("loss", "poisson"), ", gamma or tweedie.")
    tally = data.tally
    holds = "counts" if tally.are_counts else "amounts and zeros" if tally.zero else "positive amounts"
    ending = f", and {quoted(data.offset.name)} is added to the prediction's logarithm" if data.offset else ""
    setting = Setting(added[0], chosen[added[0]])
    return Notice("loss", f"{target} holds {holds}, so it is fitted with ", setting, f"{ending}.")


def _check_target(data: TrainingTable, measure: Measure, loss: Any) -> None:
    """Refuse what the loss would, but by the column's name and before any fit."""
    target, tally = f"The target {quoted(data.target.name)}", data.tally
    if measure.power and tally.negative:
        fault = f"{target} is negative in {counted(tally.negative, 'row')}, and ", Setting("loss", loss)
        raise InputError("bad_target", fault, " needs 0 or more.")
    if measure.power == 2 and tally.zero:
        fault = f"{target} is 0 in {counted(tally.zero, 'row')}, and ", Setting("loss", loss)
        advice = " needs amounts above 0. Use ", Setting("loss", "tweedie"), ", or leave those rows out."
        raise InputError("bad_target", fault, advice)
