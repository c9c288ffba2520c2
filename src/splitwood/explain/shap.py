"""Each column's contribution to each prediction. core/predict/shap.hpp has the method."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from splitwood import _core, progress
from splitwood.arrays import Array, Floats
from splitwood.data.encoding import encode
from splitwood.data.source import Source, open_source
from splitwood.explain.conditions import cell_texts
from splitwood.explain.outputs import offset_name, output_names
from splitwood.model.decision import find_class
from splitwood.model.ensemble import Ensemble
from splitwood.model.exposure import offset_for
from splitwood.model.fitted import Model
from splitwood.model.selecting import model_of
from splitwood.model.stack import Stack
from splitwood.model.tree_predictor import Rows, TreePredictor
from splitwood.threads import count_threads

MOST_VALUES = 1_000_000_000
# These bound the memory of one call of the core. Fewer rows would share too little work.
_NODES_PER_CALL, _VALUES_PER_CALL = 100_000, 2_000_000
_SUMS_PER_CALL, _FEWEST_ROWS_PER_CALL = 10_000_000, 10_000
_WORK_PER_CALL = 10_000_000_000  # in rows x nodes, so that the progress bar moves
_PLAN_BYTES_PER_NODE, _MOST_BYTES_KEPT = 150, 100_000_000

# Some trees in the core's form, after the place at which they end.
_Group = tuple[int, _core.ShapTrees]
# By model, the outputs and trees with which a few rows were last explained.
_KEPT: WeakKeyDictionary[Model, tuple[slice, list[_Group]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ShapValues:
    """SHAP values. A row's add up, with its base value, to what the model predicts in `units`.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features) or (n_rows, n_features, n_outputs)
        The last axis is for a classifier's classes, or for several targets or quantiles. A model's offset is
        one more feature, after the others.
    base_values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        The expected value in training, before any offset.
    units : {"prediction", "probability", "log odds", "log of the prediction", "score"}
        The scale on which they add up.
    feature_names : list of str
        The columns' names, and the offset's.
    output_names : list of str or None
        The classes, targets or quantiles of the last axis, if there is one.
    """

    values: Floats
    base_values: Floats
    units: str
    feature_names: list[str]
    output_names: list[str] | None
    _model: Model
    _table: Source

    def to_shap(self, output: Any = None) -> Any:
        """Convert the values for the plots of the shap package, which must be installed.

        Parameters
        ----------
        output : class label, name or None, default=None
            The class, target or quantile to keep, since most plots show one. None keeps the positive one of
            two classes, and otherwise all.

        Returns
        -------
        shap.Explanation
            The values, with the rows that they explain.
        """
        import shap

        schema, features = self._model.schema, self._model.used_features
        # A column that the model doesn't test may be absent. The plots warn of one that is all NaN.
        data = np.zeros(self.values.shape[:2])
        shown = np.full(data.shape, "", dtype=object)
        for feature, cells in zip(features, encode(schema, self._table, features), strict=True):
            data[:, feature] = cells
            shown[:, feature] = (
                cells
                if schema.columns[feature].kind == "number"
                else cell_texts(cells, schema.columns[feature])
            )
        if self._model.targets[0].offset:
            data[:, -1] = shown[:, -1] = (
                self.values[:, -1] if self.values.ndim == 2 else self.values[:, -1, -1]
            )
        values, bases, names = self.values, self.base_values, self.output_names
        if (place := self._place_of(output)) is not None:
            values, bases, names = values[:, :, place], bases[:, place], None
        return shap.Explanation(
            values, bases, data, shown, feature_names=self.feature_names, output_names=names
        )

    def _place_of(self, output: Any) -> int | None:
        model = self._model
        if output is None:
            return model.decision.positive if model.is_classifier and len(model.classes_) == 2 else None
        if self.output_names is None:
            raise ValueError("The model has one output, so there is none to choose.")
        return find_class(
            model.classes_.tolist() if model.is_classifier else self.output_names, output, "The output"
        )


def shap_values(model: Any, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> ShapValues:
    """Return each column's contribution to each prediction, by exact TreeSHAP.

    A column that is left out follows a split's branches in their shares of the training weight. A derived
    column's contribution goes to its source, or in halves to its two sources. A model that was fitted
    with an exposure is explained by its rate. Where a row's quantiles were sorted so as not to cross, each
    has the contributions to the raw score that took its place.

    Parameters
    ----------
    model : fitted estimator or Model
        Any whose trees are added or averaged. A median of trees has no exact contributions.
    X : table, dict or list of dicts
        The rows to explain.
    offset : array-like, float or str, default=None
        For a model that was fitted with one: each row's offset, or the name of its column in `X`.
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
    names, features = output_names(fitted), fitted.schema.names
    if source.rows * fitted.n_features_in_ * len(names) > MOST_VALUES:
        raise ValueError(f"That would be over {MOST_VALUES:,} SHAP values. Pass the rows in batches.")
    offset = offset_for(fitted.targets[0], X, offset, source.rows)
    values, base = contributions(
        fitted, fitted.encode(source, n_jobs)._replace(threads=count_threads(n_jobs))
    )
    bases = np.tile(base, (source.rows, 1))
    if offset is not None:
        values = np.concatenate([values, offset_terms(fitted, offset)[:, None]], axis=1)
        features = [*features, offset_name(fitted)]
    if fitted.targets[0].quantiles:
        order = np.argsort(bases + values.sum(axis=1), axis=1, kind="stable")
        values, bases = np.take_along_axis(values, order[:, None], 2), np.take_along_axis(bases, order, 1)
    elif not fitted.is_classifier and len(names) == 1:
        return ShapValues(values[..., 0], bases[:, 0], units(fitted), features, None, fitted, source)
    return ShapValues(values, bases, units(fitted), features, names, fitted, source)


def offset_terms(model: Model, offset: Floats) -> Floats:
    """Return what each row's offset adds to each output, in the units of its SHAP values."""
    added = np.reshape(model.as_scores(offset), offset.shape)
    if units(model) == "log odds":
        return np.c_[-added, added]
    return np.broadcast_to(added, (len(added), len(output_names(model))))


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


def contributions(model: Model, rows: Rows, output: int | None = None) -> tuple[Floats, Array]:
    """Return the SHAP values, (n_rows, n_features, n_classes or n_targets), and the base values.

    With an `output`, the last axis has only that class or target. Both leave out any offset, and a list of
    quantiles is as it is before sorting.
    """
    structure = model.structure
    if isinstance(structure, Stack):
        parts = [contributions(member, own, output) for member, own in model.predictor.for_members(rows)]
        values, base = (
            np.average(side, axis=0, weights=structure.weights) for side in zip(*parts, strict=True)
        )
        return values, base
    ensemble = structure if isinstance(structure, Ensemble) else Ensemble((structure,), "mean", np.ones(1))
    outputs = slice(None) if output is None else slice(output, output + 1)
    is_logistic = ensemble.link == "logistic"
    if not is_logistic and not (units(model) == "probability" and ensemble.shape == (1, 2)):
        return _sum_over_trees(model, ensemble, rows, outputs)
    # Of two classes, the first loses what the second gains.
    values, base = _sum_over_trees(model, ensemble, rows, slice(-1, None))
    bases = np.r_[-base if is_logistic else 1 - base, base][outputs]
    sides = np.empty((*values.shape[:2], len(bases)))
    for place, operation in enumerate([np.subtract, np.add][outputs]):
        operation(0, values[..., 0], out=sides[..., place])
    return sides, bases


def _sum_over_trees(model: Model, ensemble: Ensemble, rows: Rows, outputs: slice) -> tuple[Floats, Floats]:
    width = math.prod(ensemble.shape)
    base = np.zeros(width)[outputs] + (0 if ensemble.start is None else ensemble.start[outputs])
    values = np.zeros((rows.size, len(model.schema.columns), len(base)))
    tested, rows = model.tested_rows(rows)
    most_rows = max(_SUMS_PER_CALL // (len(tested) * len(base) + 1), _FEWEST_ROWS_PER_CALL)
    for end, trees in _prepared(model, ensemble, rows, outputs):
        for begin in range(0, max(rows.size, 1), most_rows):
            span = slice(begin, min(begin + most_rows, rows.size))
            expected = trees.add_values(tested, *rows.within(span), _quadrature, values[span])
        base += expected
        progress.report(end / len(ensemble.trees))
    return model.schema.credited(values, axis=1), base


def _prepared(model: Model, ensemble: Ensemble, rows: Rows, outputs: slice) -> Iterable[_Group]:
    """Return the trees in the core's form. For a few rows that is most of the work, so it is kept."""
    is_few = rows.size < _core.FEWEST_ROWS_FOR_SHAP_TABLES
    if is_few and (kept := _KEPT.get(model)) and kept[0] == outputs:
        return kept[1]
    width = math.prod(ensemble.shape)
    scale = 1 / ensemble.weights.sum() if ensemble.link == "identity" and ensemble.combine != "sum" else 1

    def prepare(group: range) -> _Group:
        trees = [ensemble.trees[place] for place in group]
        addends = (ensemble.addends(ensemble.trees[place].value, place) for place in group)
        predictors = tuple(TreePredictor(tree, model.schema).kernel for tree in trees)
        weights = [tree.weighted_n_node_samples for tree in trees]
        scaled = [own.reshape(-1, width)[:, outputs] * scale for own in addends]
        return group.stop, _core.ShapTrees(predictors, weights, scaled, is_few, rows.threads)

    groups = map(prepare, _groups(ensemble, rows.size))
    bytes_per_node = _PLAN_BYTES_PER_NODE + 16 * len(range(width)[outputs])
    if not is_few or bytes_per_node * sum(tree.node_count for tree in ensemble.trees) > _MOST_BYTES_KEPT:
        return groups
    kept = _KEPT[model] = outputs, list(groups)
    return kept[1]


def _groups(ensemble: Ensemble, rows: int) -> Iterator[range]:
    """Yield the places of as many trees as one call of the core should have."""
    most_nodes = min(
        _NODES_PER_CALL, _VALUES_PER_CALL / math.prod(ensemble.shape), _WORK_PER_CALL / (rows + 1)
    )
    first = nodes = 0
    for end, tree in enumerate(ensemble.trees, 1):
        nodes += tree.node_count
        if nodes >= most_nodes or end == len(ensemble.trees):
            yield range(first, end)
            first, nodes = end, 0


@cache
def _quadrature(count: int) -> Floats:
    points, weights = np.polynomial.legendre.leggauss(count)
    return np.c_[(points + 1) / 2, weights / 2]
