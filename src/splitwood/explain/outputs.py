"""Names what a model predicts: its classes, targets or quantiles, and its exposure and offset."""

from splitwood.model.fitted import Model
from splitwood.wording import listed, printable


def output_names(model: Model) -> list[str]:
    """Return a name for each of one target's classes or quantiles, or else for each target."""
    if model.is_classifier:
        return [*map(str, model.classes_.tolist())]
    by_target = [target.name or f"target {output}" for output, target in enumerate(model.targets)]
    return [*map(quantile_name, model.targets[0].quantiles)] or by_target


def quantile_name(quantile: float) -> str:
    return f"quantile {quantile}"


def has_exposure(model: Model) -> bool:
    """Return whether it predicts a rate, in which case its nodes' weights are their exposure."""
    return model.targets[0].exposure is not None


def size_noun(model: Model) -> str:
    return "exposure" if has_exposure(model) else "rows" if model.counts_rows else "cover"


def weight_noun(model: Model) -> str:
    return "exposure" if has_exposure(model) else "weight"


def per_unit(model: Model) -> str:
    """Return the words that make a target's name or value a rate, or nothing if it is none."""
    exposure = model.targets[0].exposure
    return "" if exposure is None else f" per unit of {printable(exposure.name)}"


def quantity_text(model: Model) -> str:
    """Name the number that a regression predicts."""
    name = printable(model.targets[0].name or "")
    return (f"rate of {name}" if name else "rate") if has_exposure(model) else name or "value"


def offset_name(model: Model) -> str:
    """Return a name for the offset that none of the model's columns has."""
    offset = model.targets[0].offset
    assert offset is not None
    return (
        "offset"
        if offset.name == "offset" and "offset" not in model.schema.names
        else f"{offset.name} (offset)"
    )


def outputs_sentence(model: Model) -> str:
    """Say what it predicts, if that is a rate or a list of quantiles, or if it starts from an offset."""
    target = model.targets[0]
    if not (target.quantiles or target.exposure or target.offset):
        return ""
    what = listed([printable(one.name) for one in model.targets if one.name] or ["the target"])
    if quantiles := [*map(str, target.quantiles)]:
        what = f"the quantile{'s' * (len(quantiles) > 1)} {listed(quantiles)} of {what}"
    start = f", starting from the offset in {printable(target.offset.name)}" if target.offset else ""
    return f"It predicts {what}{per_unit(model)}{start.removesuffix(' in offset')}."
