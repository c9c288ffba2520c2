"""How the leading columns' values move an ensemble's predictions, with the rows pooled for privacy."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.data.targets import central_quantile
from splitwood.draw.ticks import percents, plain
from splitwood.evaluation.row_sample import RowSample
from splitwood.explain.outputs import has_exposure, output_names
from splitwood.explain.rates import class_text
from splitwood.explain.shap import contributions, units, why_not_additive
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.stack import Stack
from splitwood.report.charts import (
    Axis,
    figure,
)
from splitwood.report.privacy import Privacy
from splitwood.report.strip_plot import strip_plot
from splitwood.report.suppression import without_small_leaves
from splitwood.report.value_groups import value_groups
from splitwood.wording import printable

_FEWEST_ROWS = 100
_USUAL_ROWS = 300
_MOST_ROWS = 1000
_FEWEST_TREES = 5
# In rows x nodes, which takes about a second; and in rows x columns x classes, which bounds the memory.
_MOST_WORK = 60_000_000
_MOST_VALUES = 20_000_000
_LEAST_SHARE = 0.02  # of the rows, for a dot of their own


def shap_figures(model: Model, many: RowSample, privacy: Privacy, names: Mapping[int, str]) -> Iterator[str]:
    """Yield the summary of the named features, if the model has SHAP values to give."""
    if why_not_additive(model) or privacy.cases is None:
        return
    small = _thinned(model, _MOST_WORK / _USUAL_ROWS / _work_per_row(model))
    width = len(output_names(model))
    count = int(
        min(_MOST_WORK / _work_per_row(small), _MOST_VALUES / model.n_features_in_ / width, _MOST_ROWS)
    )
    if count < _FEWEST_ROWS / 4:  # even the fewest rows would take several seconds
        return
    sample = many.first(max(count, _FEWEST_ROWS))
    small = without_small_leaves(small, privacy.min_rows)
    with progress.unreported():
        values = contributions(small, sample.rows.narrowed(model.used_features, small.used_features))[0]
    cases = privacy.cases[sample.indices]
    least = max(privacy.min_rows, _LEAST_SHARE * cases.sum())
    central = central_quantile(model.targets[0].quantiles)
    strips = []
    for feature, name in names.items():
        cells = sample.columns[model.used_features.index(feature)]
        if len(groups := value_groups(cells, cases, model.schema.columns[feature], least)) < 2:
            continue
        means = np.array(
            [np.average(values[one.rows, feature], 0, sample.weights[one.rows]) for one in groups]
        )
        output = model.decision.positive if model.is_classifier else central
        output = int(np.ptp(means, axis=0).argmax()) if output is None else output
        about = f", for {class_text(model, output)}" if _has_no_event(model) else ""
        strips.append((name + about, groups, means[:, output]))
    if strips:
        note = "A dot is the mean contribution to the predictions of the rows with such values."
        note += " Each column is shown for the class that it moves most." * _has_no_event(model)
        if model.targets[0].quantiles:
            note += f" They are for {output_names(model)[central]}, before the quantiles are sorted."
        yield figure("SHAP summary", strip_plot(strips, _axis(model)), note)


def _has_no_event(model: Model) -> bool:
    return model.is_classifier and model.decision.positive is None


def _work_per_row(model: Model) -> float:
    # A leaf's classes are added in one pass, so each costs much less than the walk to it.
    return sum(tree.node_count * (1 + tree.value[0].size / 8) for tree in model.trees)


def _thinned(model: Model, share: float) -> Model:
    """Keep a share of any bagged trees. They are drawn alike, so a few give the same means as all."""
    structure = model.structure
    if isinstance(structure, Stack):
        members = tuple(_thinned(member, share) for member in structure.members)
        return replace(model, structure=replace(structure, members=members))
    if model.family != "bagged" or share >= 1 or not isinstance(structure, Ensemble):
        return model
    count = max(int(share * len(structure.trees)), _FEWEST_TREES)
    kept = replace(structure, trees=structure.trees[:count], weights=structure.weights[:count])
    return replace(model, structure=kept)


def _axis(model: Model) -> Axis:
    unit = units(model)
    target = printable(model.targets[0].name or "the prediction")
    if (event := model.decision.positive) is not None:
        unit += f" of {class_text(model, event)}"
    elif not model.is_classifier:
        target = "the rate" if has_exposure(model) else target
        unit = target if unit == "prediction" else f"the log of {target}"

    def signed(ticks: Floats) -> list[str]:
        texts = (percents if units(model) == "probability" else plain)(ticks)
        return ["+" * bool(tick > 0) + text for tick, text in zip(ticks, texts, strict=True)]

    return Axis(f"change in {unit}", signed)
