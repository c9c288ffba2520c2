"""An additive model's terms: each as a table of steps, and what each adds for given rows."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.caching import cached_property
from splitwood.data.source import open_source
from splitwood.explain.conditions import region_condition
from splitwood.explain.naming import Names, with_names
from splitwood.explain.outputs import offset_name, output_names, per_unit, quantity_text
from splitwood.explain.rates import class_text
from splitwood.explain.shap import offset_terms, units
from splitwood.model.ensemble import Ensemble
from splitwood.model.exposure import offset_for
from splitwood.model.fitted import Model
from splitwood.model.regions import Region, leaf_regions
from splitwood.model.selecting import additive_model_of
from splitwood.model.tree_predictor import Rows
from splitwood.records import Records
from splitwood.wording import quoted, suggestion


class Step(NamedTuple):
    """A leaf of a term's tree."""

    regions: tuple[Region, ...]  # for each of the term's features
    values: Floats  # (n_scores,); with two classes, for the positive one, or a scorecard's points
    half_widths: Floats  # how far the band reaches each way, or NaN
    rows: int
    weight: float


@dataclass(frozen=True, eq=False)
class Term:
    """One curve or pair of an additive model.

    Attributes
    ----------
    name : str
        Its column's name, or the two of a pair with "&" between.
    columns : tuple of str
        The names of its one or two columns.
    importance : float
        Its variance over the training rows, as a share of the sum of all the terms'.
    units : str
        What it adds to, such as "log odds of yes".
    table : Records
        A row for each step, with its `condition`, its `value`, the `lower` and `upper` ends of that value's
        band, and its training `rows`. A curve on numbers also has the step's ends, `above` and `up_to`. With
        more than two classes or a list of quantiles, the value and the band have an entry for each.
    """

    name: str
    columns: tuple[str, ...]
    importance: float
    units: str
    model: Model = field(repr=False)
    number: int = field(repr=False)  # that of its tree
    features: tuple[int, ...] = field(repr=False)

    @cached_property
    def steps(self) -> list[Step]:
        """Its leaves from left to right, which for a curve on numbers is from the lowest values up."""
        model, details = self.model, self.model.term_details
        tree = model.trees[self.number]
        values = _shown(model, tree.value.reshape(tree.node_count, -1))
        half_widths = np.full(values.shape, np.nan)
        if details and details.half_widths:
            half_widths[tree.is_leaf] = details.half_widths[self.number]
        return [
            Step(
                tuple(self._region(path, feature) for feature in self.features),
                values[node],
                half_widths[node],
                int(tree.n_node_samples[node]),
                float(tree.weighted_n_node_samples[node]),
            )
            for node, path in leaf_regions(tree, model.schema)
        ]

    def _region(self, path: dict[int, Region], feature: int) -> Region:
        return path.get(feature) or Region.everything(self.model.schema.columns[feature])

    def condition(self, step: Step, most_categories: int | None = None, in_full: bool = True) -> str:
        """Spell the values that take a step. Only `in_full` names those that training never had."""
        columns, rows = self.model.schema.columns, self.model.category_rows
        return " and ".join(
            text if len(self.features) == 1 or " or " not in text else f"({text})"
            for feature, region in zip(self.features, step.regions, strict=True)
            if region != Region.everything(columns[feature])
            for condition in [
                region_condition(region, columns[feature], most_categories, rows.get(feature), in_full)
            ]
            for text in [condition.text(most_categories)]
        )

    @cached_property
    def table(self) -> Records[dict[str, Any]]:
        names = score_names(self.model)
        is_on_numbers = [self.model.schema.columns[feature].kind for feature in self.features] == ["number"]

        def by_score(values: Floats) -> Any:
            numbers = [None if np.isnan(value) else float(f"{value:.12g}") for value in values]
            return dict(zip(names, numbers, strict=True)) if len(names) > 1 else numbers[0]

        def ends(region: Region) -> dict[str, float | None]:
            found = {"above": region.low, "up_to": region.high}
            return {
                name: end if region.has_interval else None for name, end in found.items() if is_on_numbers
            }

        return Records(
            {"condition": self.condition(step)}
            | ends(step.regions[0])
            | {
                "value": by_score(step.values),
                "lower": by_score(step.values - step.half_widths),
                "upper": by_score(step.values + step.half_widths),
                "rows": step.rows,
            }
            for step in self.steps
        )

    def as_row(self) -> dict[str, Any]:
        tree = self.model.trees[self.number]
        values = _shown(self.model, tree.value[tree.is_leaf])
        extremes = {"lowest": float(values.min()), "highest": float(values.max())}
        return {"term": self.name, "importance": self.importance, "steps": tree.n_leaves} | extremes

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


class Terms(Records[Term]):
    """A list of terms, in which one can also be looked up by its name."""

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, str):
            return super().__getitem__(index)
        names = [term.name for term in self]
        if index not in names:
            raise KeyError(f"The model has no term {quoted(index)}. {suggestion(index, names)}")
        return super().__getitem__(names.index(index))


def terms(model: Any, *, feature_names: Names = None, class_names: Names = None) -> Terms:
    """Return an additive model's terms: the curves and then the pairs, each with the largest first.

    A row's raw score is the model's base value plus one step of each term. Each term's mean over the training
    rows is 0.

    Parameters
    ----------
    model : fitted estimator or Model
        An additive model or a scorecard.
    feature_names : list or dict, default=None
        Names to show for the columns: one for each in order, or a dict from some of their own.
    class_names : list or dict, default=None
        The same for the classes.

    Returns
    -------
    Records of Term
        Each has a `name`, its `columns`, its `importance` and a `table` of its steps. A name finds one too.

    Examples
    --------
    >>> import splitwood as sw
    >>> X, y = {"age": range(20, 60), "plan": ["a", "b"] * 20}, [100, 140] * 20
    >>> found = sw.terms(sw.AdditiveRegressor().fit(X, y))
    >>> [term.name for term in found]
    ['plan']
    >>> [(step["condition"], step["value"]) for step in found["plan"].table]
    [('plan = a or new or missing', -20.0), ('plan = b', 20.0)]
    """
    fitted = with_names(additive_model_of(model), feature_names, class_names)
    total, found = sum(float(tree.impurity[0]) for tree in fitted.trees) or 1, Terms()
    for number, features in enumerate(term_features(fitted)):
        columns = tuple(fitted.schema.columns[feature].name for feature in features)
        share = float(fitted.trees[number].impurity[0]) / total
        found.append(Term(" & ".join(columns), columns, share, units_text(fitted), fitted, number, features))
    return found


def term_features(model: Model) -> list[tuple[int, ...]]:
    """Return the one or two features of each term. A model of no terms has one tree, which is a leaf."""
    return [tuple(sorted(tree.tested_features())) for tree in model.trees if tree.node_count > 1]


def base_scores(model: Model) -> Floats:
    """Return the raw scores before any term."""
    assert isinstance(model.structure, Ensemble)
    assert model.structure.start is not None
    return model.structure.start


def score_factor(model: Model) -> float:
    """Return what turns raw scores into a scorecard's points, or else into the positive class's log odds."""
    if model.points_scale:
        return model.points_scale.factor
    return -1 if units(model) == "log odds" and model.decision.positive == 0 else 1


def _shown(model: Model, values: Floats) -> Floats:
    return model.points_scale.of_values(values) if model.points_scale else values * score_factor(model) + 0


def score_names(model: Model) -> list[str]:
    """Return a name for each of the values of a step."""
    return (
        [class_text(model, int(score_factor(model) > 0))]
        if units(model) == "log odds"
        else output_names(model)
    )


def units_text(model: Model) -> str:
    """Name what the terms add to."""
    if model.points_scale:
        return "points"
    if model.is_classifier:
        return f"log odds of {score_names(model)[0]}" if units(model) == "log odds" else "score of each class"
    return "log of " * (units(model) != "prediction") + quantity_text(model) + per_unit(model)


def term_contributions(model: Model, rows: Rows, output: int | None = None) -> tuple[Floats, Floats]:
    """Do as `shap.contributions` does, with a term in place of each feature."""
    base = base_scores(model)
    leaves, count = model.predictor.find_leaves(rows), len(term_features(model))
    values = np.zeros((rows.size, count, len(base)))
    for number, tree in enumerate(model.trees[:count]):
        values[:, number] = tree.value.reshape(tree.node_count, -1)[leaves[:, number]]
    if units(model) == "log odds":
        values, base = np.concatenate([0 - values, values], axis=2), np.r_[-base, base]
    outputs = slice(None) if output is None else slice(output, output + 1)
    return values[:, :, outputs], base[outputs]


@dataclass(frozen=True, eq=False)
class TermValues:
    """What each term adds for each row. A row's add up, with its base value, to its raw score.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_terms) or (n_rows, n_terms, n_outputs)
        The last axis is for a classifier's classes, or for a list of quantiles before they are sorted. A
        model's offset is one more term, after the others.
    base_values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        The raw score of an average training row.
    units : {"prediction", "log odds", "log of the prediction", "score"}
        The scale on which they add up.
    term_names : list of str
        The terms' names, and the offset's.
    output_names : list of str or None
        The classes or quantiles of the last axis, if there is one.
    """

    values: Floats
    base_values: Floats
    units: str
    term_names: list[str]
    output_names: list[str] | None


def term_values(model: Any, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> TermValues:
    """Return what each of an additive model's terms adds to each row's prediction.

    These are the model's own steps, so nothing is estimated. `shap_values` instead divides a pair between
    its two columns.

    Parameters
    ----------
    model : fitted estimator or Model
        An additive model or a scorecard.
    X : table, dict or list of dicts
        The rows to explain.
    offset : array-like, float or str, default=None
        For a model that was fitted with one: each row's offset, or the name of its column in `X`.
    n_jobs : int, default=None
        The number of threads. None uses every core.

    Returns
    -------
    TermValues
        The values, the base values and their units, in the shapes that `shap_values` has.

    Examples
    --------
    >>> import splitwood as sw
    >>> X, y = {"plan": ["a", "b"] * 20}, [100, 140] * 20
    >>> found = sw.term_values(sw.AdditiveRegressor().fit(X, y), {"plan": "b"})
    >>> found.term_names, found.base_values.round().tolist(), found.values.tolist()
    (['plan'], [120.0], [[20.0]])
    """
    fitted, source = additive_model_of(model), open_source(X)
    names, outputs = [term.name for term in terms(fitted)], output_names(fitted)
    values, base = term_contributions(fitted, fitted.encode(source, n_jobs))
    if (offset := offset_for(fitted.targets[0], X, offset, source.rows)) is not None:
        values = np.concatenate([values, offset_terms(fitted, offset)[:, None]], axis=1)
        names.append(offset_name(fitted))
    bases = np.tile(base, (source.rows, 1))
    if fitted.is_classifier or fitted.targets[0].quantiles:
        return TermValues(values, bases, units(fitted), names, outputs)
    return TermValues(values[..., 0], bases[:, 0], units(fitted), names, None)
