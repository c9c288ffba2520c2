"""Each column's contribution to each prediction. core/predict/shap.hpp has the method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Array, Floats
from splitwood.data.encoding import encode
from splitwood.data.source import Source, open_source
from splitwood.explain.conditions import cell_texts
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.selecting import model_of
from splitwood.model.stack import Stack
from splitwood.model.tree_predictor import Rows, TreePredictor
from splitwood.threads import count_threads

MOST_VALUES = 1_000_000_000


@dataclass(frozen=True, eq=False)
class ShapValues:
    """SHAP values. A row's add up, with its base value, to what the model predicts in `units`.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features) or (n_rows, n_features, n_outputs)
        The last axis is for a classifier's classes, or for several targets.
    base_values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        The expected value in training.
    units : {"prediction", "probability", "log odds", "log of the prediction", "score"}
        The scale on which they add up.
    feature_names : list of str
        The columns' names.
    output_names : list of str or None
        The classes or targets of the last axis, if there is one.
    """

    values: Floats
    base_values: Floats
    units: str
    feature_names: list[str]
    output_names: list[str] | None
    _model: Model
    _table: Source

    def to_shap(self) -> Any:
        """Convert the values for the plots of the shap package, which must be installed.

        Returns
        -------
        shap.Explanation
            The values, with the rows that they explain.
        """
        import shap

        schema, features = self._model.schema, self._model.used_features
        data = np.full(self.values.shape[:2], np.nan)
        shown = np.full(data.shape, "", dtype=object)
        for feature, cells in zip(features, encode(schema, self._table, features), strict=True):
            data[:, feature] = cells
            shown[:, feature] = (
                cells
                if schema.columns[feature].kind == "number"
                else cell_texts(cells, schema.columns[feature])
            )
        return shap.Explanation(
            self.values,
            self.base_values,
            data,
            shown,
            feature_names=self.feature_names,
            output_names=self.output_names,
        )


def shap_values(model: Any, X: Any, *, n_jobs: int | None = None) -> ShapValues:
    """Return each column's contribution to each prediction, by exact TreeSHAP.

    A column that is left out follows a split's branches in their shares of the training weight. A derived
    column's contribution goes to its source, or in halves to its two sources.

    Parameters
    ----------
    model : fitted estimator or Model
        Any whose trees are added or averaged. A median of trees has no exact contributions.
    X : table, dict or list of dicts
        The rows to explain.
    n_jobs : int, default=None
        The number of threads. None uses every core.

    Returns
    -------
    ShapValues
        The contributions, the base values and their units.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeRegressor(prune=None).fit({"rooms": [1, 3]}, [100, 300])
    >>> found = sw.shap_values(tree, {"rooms": 3})
    >>> found.base_values.round().tolist(), found.values.round().tolist()
    ([200.0], [[100.0]])
    """
    fitted, source = model_of(model), open_source(X)
    if obstacle := why_not_additive(fitted):
        raise ValueError(obstacle)
    if fitted.is_classifier and len(fitted.targets) > 1:
        raise ValueError("SHAP values are for one target with classes, and the model has several.")
    names = fitted.classes_.tolist() if fitted.is_classifier else [target.name for target in fitted.targets]
    if source.rows * fitted.n_features_in_ * len(names) > MOST_VALUES:
        raise ValueError(f"That would be over {MOST_VALUES:,} SHAP values. Pass the rows in batches.")
    values, base = contributions(
        fitted, fitted.encode(source, n_jobs)._replace(threads=count_threads(n_jobs))
    )
    bases = np.tile(base, (source.rows, 1))
    if not fitted.is_classifier and len(names) == 1:
        return ShapValues(
            values[..., 0], bases[:, 0], units(fitted), fitted.schema.names, None, fitted, source
        )
    return ShapValues(values, bases, units(fitted), fitted.schema.names, [*map(str, names)], fitted, source)


def units(model: Model) -> str:
    """Name the scale on which the model's SHAP values add up."""
    link = model.structure.link if isinstance(model.structure, Ensemble) else "identity"
    plain = "probability" if model.is_classifier else "prediction"
    return {"logistic": "log odds", "softmax": "score", "exp": "log of the prediction"}.get(link, plain)


def why_not_additive(model: Model) -> str | None:
    """Return why the model has no exact SHAP values, or None if it has them."""
    structure = model.structure
    if isinstance(structure, Stack):
        if any(why_not_additive(member) or units(member) != units(model) for member in structure.members):
            return "This stack's members add up in different units. Explain one of `structure.members`."
    elif isinstance(structure, Ensemble) and (
        structure.combine == "median"
        or (structure.combine == "vote" and any(t.shares_missing for t in model.trees))
    ):
        return (
            f"The {structure.combine} of these trees isn't a sum, so it has no exact contributions. "
            "A forest or bagging that takes the mean has, and so has boosting."
        )
    return None


def contributions(model: Model, rows: Rows) -> tuple[Floats, Array]:
    """Return the SHAP values, (n_rows, n_features, n_classes or n_targets), and the base values."""
    structure = model.structure
    if isinstance(structure, Stack):
        parts = [contributions(member, own) for member, own in model.predictor.for_members(rows)]
        values, base = (
            np.average(side, axis=0, weights=structure.weights) for side in zip(*parts, strict=True)
        )
        return values, base
    ensemble = structure if isinstance(structure, Ensemble) else Ensemble((structure,), "mean", np.ones(1))
    width = model.trees[0].value[0].size
    values, base = np.zeros((rows.size, len(model.schema.columns), width)), np.zeros(width)
    tested, rows = model.tested_rows(rows)
    scale = 1 / ensemble.weights.sum() if ensemble.link == "identity" and ensemble.combine != "sum" else 1
    for place, tree in enumerate(ensemble.trees):
        predictor, addends = (
            TreePredictor(tree, model.schema),
            ensemble.addends(tree.value, place).reshape(-1, width),
        )
        base += predictor.add_shap_values(rows.narrowed(tested, predictor.features), addends * scale, values)
        progress.report((place + 1) / len(ensemble.trees))
    values = model.schema.credited(values, axis=1)
    base += 0 if ensemble.start is None else ensemble.start
    if ensemble.link == "logistic":  # each class's own log odds
        return np.concatenate([0 - values, values], axis=2), np.r_[-base, base]
    return values, base
