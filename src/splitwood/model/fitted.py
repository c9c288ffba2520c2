"""The fitted model: all that predicting, saving and explaining ever see."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.encoding import encode, refuse_fractions
from splitwood.data.lazy import by_partition
from splitwood.data.schema import Schema
from splitwood.data.source import open_source
from splitwood.data.targets import Target
from splitwood.methods import METHODS, Family, Task, method_names
from splitwood.model.decision import Decision, first_best, make_decision
from splitwood.model.ensemble import Ensemble
from splitwood.model.ensemble_predictor import EnsemblePredictor
from splitwood.model.provenance import Provenance
from splitwood.model.stack import Stack, StackPredictor
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import Rows, TreePredictor
from splitwood.threads import count_threads
from splitwood.wording import counted

# Below this, asking how many cores there are takes longer than it saves.
_FEWEST_WALKS_FOR_THREADS = 10_000
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))

Structure = Tree | Ensemble | Stack


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `load` returns, and what a fitted estimator holds as `model_`. It never changes."""

    method: str
    criterion: str
    schema: Schema
    targets: tuple[Target, ...]
    structure: Structure
    parameters: Mapping[str, Any]  # the estimator's, as JSON holds them
    effective_rows: float  # how many rows of equal weight its training was worth
    oob_importances: Floats | None = None  # by column, if a bagged model measured them
    decision: Decision = field(default_factory=Decision)
    class_factors: Floats | None = None  # what `class_weight` multiplied each class's rows by
    weight_name: str | None = None  # the column that weighed the rows, if it was fitted from a file
    provenance: Provenance | None = None
    # If cross-validation sized the tree: pairs of leaves and held-out loss, over that of the bare root.
    sizing_curve: Floats | None = None
    rows_per_copy: float = 1.0  # how many training rows, on average, were a given row or its copies
    # By column, the training rows of each of its categories. A report goes by them to withhold rare ones.
    category_rows: Mapping[int, Integers] = field(default_factory=dict)
    encoding: str | None = None  # that of its training file, if the user named one that isn't Unicode

    def __repr__(self) -> str:
        size = counted(len(self.trees), "tree") if self.is_ensemble else counted(self.get_n_leaves(), "leaf")
        return f"<splitwood.Model: {self.method}, {self.task}, {size}>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A notebook draws a single tree."""
        from splitwood.draw.svg import notebook_view

        return {"text/plain": repr(self)} | ({} if self.is_ensemble else notebook_view(self))

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @property
    def is_classifier(self) -> bool:
        return self.targets[0].classes is not None

    @property
    def task(self) -> Task:
        return "classification" if self.is_classifier else "regression"

    @property
    def family(self) -> Family:
        return METHODS[self.method].family

    @property
    def is_ensemble(self) -> bool:
        return not isinstance(self.structure, Tree)

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        return (self.structure,) if isinstance(self.structure, Tree) else self.structure.trees

    @property
    def tree_(self) -> Tree:
        if not isinstance(self.structure, Tree):
            raise AttributeError(
                f"The model has {counted(len(self.trees), 'tree')}. Take one from estimators_."
            )
        return self.structure

    @cached_property
    def estimators_(self) -> list["Model"]:
        """Each tree as a model of its own. A boosted one predicts what it adds to the scores."""
        if isinstance(self.structure, Stack):
            return [tree for member in self.structure.members for tree in member.estimators_]
        if isinstance(self.structure, Ensemble) and self.structure.combine == "sum":
            width = self.structure.shape[1]
            steps = (
                tuple(Target(f"step for {label}") for label in self.classes_[-width:])
                if self.is_classifier
                else (Target("step"),)
            )
            return [
                replace(
                    self,
                    targets=steps,
                    decision=Decision(),
                    class_factors=None,
                    structure=replace(tree, observed=(value := tree.value.transpose(0, 2, 1)), value=value),
                )
                for tree in self.trees
            ]
        return [replace(self, structure=tree, oob_importances=None) for tree in self.trees]

    @property
    def classes_(self) -> Any:
        """The classes; with several targets, a list of each one's."""
        if not self.is_classifier:
            raise AttributeError("A regression model has no classes or probabilities.")
        return _one_or_list([target.classes for target in self.targets])

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.columns)

    @property
    def feature_names_in_(self) -> Array:
        if not self.schema.named:
            raise AttributeError("The model was fitted on a table without column names.")
        return np.array(self.schema.names, dtype=object)

    @property
    def feature_importances_(self) -> Floats:
        return self.structure.importances(self.n_features_in_)

    @cached_property
    def used_features(self) -> list[int]:
        """The columns that the model tests. Predicting reads no others."""
        return self.predictor.features

    @cached_property
    def predictor(self) -> Any:
        """The layout for prediction."""
        if isinstance(self.structure, Stack):
            return StackPredictor(self.structure, self.schema)
        return (
            TreePredictor(self.structure, self.schema)
            if isinstance(self.structure, Tree)
            else EnsemblePredictor(self.structure, self.schema)
        )

    @cached_property
    def _node_predictions(self) -> Array:
        return self.decide(self.tree_.value)

    def choose(self, values: Floats) -> Integers:
        """Rows x outputs of places among the classes, from rows x outputs x classes."""
        return self.decision.choose(values[:, 0])[:, None] if len(self.targets) == 1 else first_best(values)

    def decide(self, values: Floats) -> Array:
        """Predictions from rows x outputs x classes, with a column per target if there are several."""
        chosen = self.choose(values) if self.is_classifier else values[:, :, 0]
        columns = [
            own if target.classes is None else target.classes[own]
            for own, target in zip(chosen.T, self.targets, strict=True)
        ]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)

    def training_figures(self) -> tuple[Floats, Floats]:
        """A tree's nodes' weights and observed values, without the class weights, which are only a device."""
        weights, observed = self.tree_.weighted_n_node_samples, self.tree_.observed
        if self.class_factors is None:
            return weights, observed
        amounts = observed / np.where(self.class_factors > 0, self.class_factors, 1)
        return weights * amounts.sum(axis=(1, 2)), amounts / amounts.sum(axis=2, keepdims=True)

    def suffix(self, output: int) -> str:
        """What tells one target's columns from another's in a table of predictions."""
        return "" if len(self.targets) == 1 else f"_{self.targets[output].name or output}"

    def get_n_leaves(self) -> int:
        return sum(tree.n_leaves for tree in self.trees)

    def get_depth(self) -> int:
        return max(tree.max_depth for tree in self.trees)

    @cached_property
    def _matrix_row(self) -> tuple[int] | None:
        """The shape of a row, if a matrix of floats needs no encoding."""
        is_plain = all(
            column.kind == "number" and not column.missing_numbers for column in self.schema.columns
        )
        return (self.n_features_in_,) if is_plain and not self.percent_features else None

    @cached_property
    def percent_features(self) -> list[int]:
        """Those that training wrote like 55%, and that it tests above 1%. Fractions there are a mistake."""
        return [
            feature
            for feature in self.used_features
            if self.schema.columns[feature].text_format.unit == "%"
            and any(
                ((tree.feature == feature) & (tree.threshold > 1) & (tree.threshold < np.inf)).any()
                for tree in self.trees
            )
        ]

    def encode(self, X: Any, n_jobs: int | None) -> Rows:
        table: Any = X
        if (
            type(X) is np.ndarray
            and X.shape[1:] == self._matrix_row
            and X.dtype in _FLOATS
            and X.flags.aligned
        ):
            rows = len(X)
        else:
            source = open_source(X)
            table, rows = encode(self.schema, source, self.used_features, keep_sparse=True), source.rows
            for feature in self.percent_features:
                refuse_fractions(self.schema, source, feature, table[self.used_features.index(feature)])
        return Rows(
            table, rows, count_threads(n_jobs) if rows * len(self.trees) >= _FEWEST_WALKS_FOR_THREADS else 1
        )

    @by_partition
    def apply(self, X: Any, *, n_jobs: int | None = None) -> Integers:
        """The node at which each row ends; for an ensemble, rows x trees.

        A row that is shared among branches follows the heaviest.
        """
        return self.predictor.find_leaves(self.encode(X, n_jobs))

    def predict_values(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """Rows x targets x classes (1 for regression): the probabilities or numbers."""
        return self.predictor.find_values(self.encode(X, n_jobs))

    @by_partition
    def predict(self, X: Any, *, n_jobs: int | None = None) -> Array:
        """For classes, the likeliest, unless the model has a threshold or costs."""
        if self.is_ensemble or self.tree_.shares_missing:
            return self.decide(self.predict_values(X, n_jobs=n_jobs))
        return self._node_predictions.take(self.apply(X, n_jobs=n_jobs), axis=0)

    @by_partition
    def predict_proba(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """Rows x classes; with several targets, a list of those."""
        return self.probabilities(self.predict_values(X, n_jobs=n_jobs))

    @by_partition
    def predict_margins(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """A boosted classifier's `decision_function`."""
        return margins(self.predictor.find_scores(self.encode(X, n_jobs)))

    def probabilities(self, values: Floats) -> Any:
        """Rows x outputs x classes in the form that `predict_proba` gives."""
        if len(self.targets) == 1 and self.targets[0].classes is not None:
            return values[:, 0]
        return [values[:, output, : len(labels)] for output, labels in enumerate(self.classes_)]

    @by_partition
    def predict_quantiles(
        self, X: Any, quantiles: Any = (0.05, 0.5, 0.95), *, n_jobs: int | None = None
    ) -> Floats:
        """Rows x quantiles of the target, given the row. Several targets add an axis before the last, and a
        single number for `quantiles` takes the last away.
        """
        if self.is_classifier or not self.is_ensemble or self.family != "bagged":
            raise ValueError("Quantiles come from a forest or from bagging that predicts numbers.")
        tree = self.parameters.get("estimator") or {"parameters": self.parameters}
        if tree["parameters"].get("monotonic_cst"):
            raise ValueError(
                "A bagged model's quantiles can't obey monotonic_cst. Fit it without, or use "
                "GradientBoostingRegressor(loss='quantile'), whose quantile does."
            )
        shares = np.asarray(quantiles)
        if (
            shares.dtype.kind not in "iuf"
            or shares.ndim > 1
            or not shares.size
            or not np.all((shares >= 0) & (shares <= 1))
        ):
            raise ValueError(
                f"quantiles must be numbers from 0 to 1, such as [0.05, 0.95], not {quantiles!r}."
            )
        found = self.predictor.find_quantiles(self.encode(X, n_jobs), shares.ravel().tolist())
        found = found if len(self.targets) > 1 else found[:, 0]
        return found if shares.ndim else found[..., 0]

    def decision_path(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """A sparse matrix of rows x nodes, with 1 where the row passes through the node.

        An ensemble's has every tree's nodes side by side, and comes with the column at which each starts.
        """
        from scipy.sparse import csr_matrix, hstack

        leaves, matrices = self.predictor.find_leaves(self.encode(X, n_jobs)), []
        for tree, ends in zip(self.trees, leaves.T if self.is_ensemble else [leaves], strict=True):
            path, bounds = tree.paths(ends)
            shape = (len(bounds) - 1, tree.node_count)
            matrices.append(csr_matrix((np.ones(len(path), dtype=np.int64), path, bounds), shape=shape))
        if not self.is_ensemble:
            return matrices[0]
        return hstack(matrices, format="csr"), np.cumsum([0, *(tree.node_count for tree in self.trees)])


def margins(scores: Floats) -> Floats:
    if scores.shape[2] == 1:
        return scores[:, 0, 0]
    return scores[:, 0, 1] - scores[:, 0, 0] if scores.shape[2] == 2 else scores[:, 0]


def _one_or_list(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def model_of(model: Any) -> Model:
    """The model itself, given it or a fitted estimator."""
    if isinstance(model, Model):
        return model
    if not hasattr(type(model), "_fitted_model"):
        raise TypeError(f"Expected a Splitwood estimator or a loaded model, not {type(model).__name__}.")
    return model._fitted_model()


def with_decision(model: Any, *, positive: Any = None, threshold: Any = None, costs: Any = None) -> Model:
    """A copy that decides by this threshold or these costs. Its probabilities are the same.

    Given `positive` alone, it names another event and predicts as before.
    """
    fitted = model_of(model)
    if not fitted.is_classifier or len(fitted.targets) > 1:
        raise ValueError("A positive class, a threshold and costs are for one target that has classes.")
    old = fitted.decision
    new = make_decision(fitted.classes_, old.positive, positive, threshold, costs)
    if threshold is None and costs is None:
        if old.threshold is not None and new.positive != old.positive:
            raise ValueError(
                "The model's threshold is for the other class. Give a threshold for this one too."
            )
        new = replace(old, positive=new.positive)
    return replace(fitted, decision=new)


def tree_of(model: Any, number: int | None, how_to_choose: str = "tree=0") -> Model:
    """A single tree, or the one that is asked for from an ensemble."""
    fitted = model_of(model)
    count = len(fitted.trees)
    if number is None and fitted.is_ensemble:
        raise ValueError(f"The model has {counted(count, 'tree')}. Say which, such as {how_to_choose}.")
    if number is not None and (not isinstance(number, int | np.integer) or not 0 <= number < count):
        raise ValueError(f"There is no tree {number!r}. The model's trees are 0 to {count - 1}.")
    return fitted if number is None else fitted.estimators_[number]


def grown_alone(model: Any, purpose: str) -> Model:
    """For what needs a tree that was grown on the whole table."""
    fitted = model_of(model)
    if fitted.family != "tree":
        raise ValueError(
            f"{purpose} is for a single tree ({', '.join(method_names('tree'))}), not for {fitted.method}."
        )
    return fitted


def require_leaves(model: Model) -> None:
    if model.is_ensemble:
        raise ValueError(
            f"Segments are the leaves of a single tree, and this model has {len(model.trees):,} trees. "
            "Fit a cart or chaid model for them."
        )
