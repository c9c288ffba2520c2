"""The fitted model: all that predicting, saving and explaining ever see."""

import math
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.caching import cached_property
from splitwood.criteria import Criterion, find_criterion
from splitwood.data.exposure import check_offset_width
from splitwood.data.lazy import by_partition
from splitwood.data.origins import XGBOOST
from splitwood.data.schema import Schema
from splitwood.data.targets import Target, central_quantile, step_target
from splitwood.data.training_set import FEWEST_ROWS_TO_VALIDATE
from splitwood.methods import METHODS, Family, Task
from splitwood.model.additive import Points, TermDetails
from splitwood.model.class_shares import in_batches
from splitwood.model.decision import Decision, first_best
from splitwood.model.deriving_predictor import DerivingPredictor
from splitwood.model.ensemble import Ensemble
from splitwood.model.ensemble_predictor import EnsemblePredictor
from splitwood.model.exposure import exposure_for, offset_for
from splitwood.model.intervals import USUAL_COVERAGE, Intervals
from splitwood.model.paths import joined_path_matrices, path_matrix
from splitwood.model.provenance import Provenance
from splitwood.model.public_tree import PublicTree
from splitwood.model.quantiles import read_quantiles
from splitwood.model.stack import Stack, StackPredictor
from splitwood.model.table_encoder import TableEncoder
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import Rows, TreePredictor
from splitwood.notices import InputError, Option, Setting
from splitwood.wording import counted

# The criterion of one tree that is taken from a booster, whose own criterion is the name of its loss.
_STEP = "boosting step"

Structure = Tree | Ensemble | Stack


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model, which never changes and needs no scikit-learn.

    `load` returns one, and a fitted estimator holds one as `model_`. Wherever a method takes `X`, that may
    be an array, a sparse matrix, a frame, a dict of columns, a record (a dict of one row's values) or a
    list of records. Named columns match by name, and those that the model doesn't test may be absent.

    Attributes
    ----------
    method : str
        The method's name, such as "cart" or "boosting".
    family : {"tree", "bagged", "boosted", "stacked"}
        The kind of method.
    task : {"classification", "regression"}
        What it predicts.
    criterion : str
        What chose the splits; for gradient boosting, the name of the loss.
    origin : {"scikit-learn", "LightGBM", "XGBoost"} or None
        The library that fitted it, if it was imported.
    parameters : dict
        The estimator's parameters, as JSON holds them.
    classes_ : ndarray of shape (n_classes,)
        A classifier's classes. With several targets, a list of such arrays.
    n_features_in_ : int
        The number of columns in training.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the total drop in impurity.
    used_features : list of int
        The positions of the columns that the model tests, or derives a tested column from.
    derived_features_ : list of str
        The names of its derived columns. In a tree's `feature`, their numbers follow the table's own.
    tree_ : PublicTree
        A single tree's arrays, under scikit-learn's names. They are read-only; `TreeEditor` changes a tree.
    estimators_ : list of Model
        Each tree as a model of its own.

    Examples
    --------
    >>> import splitwood as sw
    >>> X = [{"age": 20, "plan": "basic"}, {"age": 60, "plan": "basic"}]
    >>> model = sw.DecisionTreeClassifier(prune=None).fit(X, ["no", "yes"]).model_
    >>> model
    <splitwood.Model: cart, classification, 2 leaves>
    >>> model.predict_proba({"age": 55}).tolist()
    [[0.0, 1.0]]
    """

    method: str
    criterion: str
    schema: Schema
    targets: tuple[Target, ...]
    structure: Structure
    parameters: Mapping[str, Any]  # the estimator's, as JSON holds them
    effective_rows: float  # how many rows of equal weight its training was worth
    # (n_features,), if an ensemble's fit measured them, out of bag or with its refits on held-out rows.
    permutation_importances: Floats | None = None
    decision: Decision = field(default_factory=Decision)
    class_factors: Floats | None = None  # what `class_weight` multiplied each class's rows by
    weight_name: str | None = None  # the column of sample weights, if it was fitted from a file
    provenance: Provenance | None = None
    # If cross-validation sized the tree: pairs of a leaf count and its loss relative to the root's.
    sizing_curve: Floats | None = None
    rows_per_copy: float = (
        1.0  # how many training rows, on average, were duplicates of a given row, itself included
    )
    # By column, the training rows of each of its categories. A report uses them to withhold rare ones.
    category_rows: Mapping[int, Integers] = field(default_factory=dict)
    encoding: str | None = None  # that of its training file, if the user named one that isn't Unicode
    held_out_scores: Mapping[str, Any] | None = None  # those that `fit` or `compare` found for it
    forward_scores: Mapping[str, Any] | None = None  # the same on later rows, if it relies on a date
    intervals: tuple[Intervals, ...] = ()  # one for each target, if it has prediction intervals
    glm: Any = None  # the LinearModel that its scores have as a baseline, if they have one
    is_edited: bool = False  # whether a TreeEditor changed it, so that its method didn't choose every split
    term_details: TermDetails | None = None  # if it is an additive model, whose trees are its terms

    def __repr__(self) -> str:
        return f"<splitwood.Model: {self.method}, {self.task}, {self.size_text}>"

    @property
    def size_text(self) -> str:
        """Its count of terms, trees or leaves, in words."""
        if self.term_details:
            return counted(self.tree_count * bool(self.used_features), "term")
        return counted(self.tree_count, "tree") if self.is_ensemble else counted(self.get_n_leaves(), "leaf")

    @property
    def points_scale(self) -> Points | None:
        """How its points stand for odds, if it is a scorecard."""
        return self.term_details.points if self.term_details else None

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Return what a notebook shows, which for a single tree or an additive model is its picture."""
        if self.is_ensemble and not (self.term_details and self.used_features):
            return {"text/plain": repr(self)}
        # Looked up by name, since the drawing package is a layer above this one.
        return {"text/plain": repr(self)} | pkgutil.resolve_name("splitwood.draw.svg:notebook_view")(self)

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
    def origin(self) -> str | None:
        return self.schema.origin

    @property
    def counts_rows(self) -> bool:
        """Whether its nodes' sizes are rows. XGBoost keeps only their cover, the sum of their hessians."""
        return self.origin != XGBOOST

    @property
    def title(self) -> str:
        """What to call its method in a heading."""
        if self.is_edited:
            return "Edited tree"
        if self.points_scale:
            return "Scorecard"
        return METHODS[self.method].title + f" from {self.origin}" * bool(self.origin)

    @property
    def is_ensemble(self) -> bool:
        return not isinstance(self.structure, Tree)

    @property
    def has_raw_score_leaves(self) -> bool:
        """Whether its nodes hold what gradient boosting adds to the raw scores, rather than predictions."""
        return self.criterion == _STEP or (
            isinstance(self.structure, Ensemble) and self.structure.combine == "sum"
        )

    @property
    def node_criterion(self) -> Criterion | None:
        """The traits of the criterion that measured its nodes; None for steps, or for a method's own."""
        try:
            return None if self.has_raw_score_leaves else find_criterion(self.criterion)
        except KeyError:
            return None

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        return (self.structure,) if isinstance(self.structure, Tree) else tuple(self.structure.trees)

    @property
    def tree_count(self) -> int:
        """The length of `trees`, which a loaded model knows without making them."""
        if isinstance(self.structure, Stack):
            return sum(member.tree_count for member in self.structure.members)
        return 1 if isinstance(self.structure, Tree) else len(self.structure.trees)

    @cached_property
    def tree(self) -> Tree:
        """A single tree's nodes, with a value for every class."""
        if not isinstance(self.structure, Tree):
            raise AttributeError(
                f"The model has {counted(self.tree_count, 'tree')}. Take one from estimators_."
            )
        return self.structure.in_full()

    @cached_property
    def tree_(self) -> PublicTree:
        # It gets a copy, since a cycle would keep a dropped model's memory until the next collection.
        return PublicTree.of(self.tree, replace(self))

    @cached_property
    def estimators_(self) -> list["Model"]:
        """Each tree as a model of its own. A boosted one predicts what it adds to the scores."""
        if isinstance(self.structure, Stack):
            return [tree for member in self.structure.members for tree in member.estimators_]
        # What was measured of an ensemble isn't true of one of its trees.
        bare = replace(
            self,
            permutation_importances=None,
            held_out_scores=None,
            forward_scores=None,
            intervals=(),
            glm=None,
            term_details=None,
        )
        if isinstance(self.structure, Ensemble) and self.structure.combine == "sum":
            width = self.structure.shape[1]
            steps = (
                tuple(map(step_target, self.classes_[-width:]))
                if self.is_classifier
                else tuple(Target(f"step{suffix}") for suffix in self.number_suffixes)
            )
            scores = self.structure.tree_scores
            return [
                replace(
                    bare,
                    criterion=_STEP,
                    targets=steps if scores is None else (steps[scores[place]],),
                    decision=Decision(),
                    class_factors=None,
                    structure=replace(
                        tree, observed=(value := tree.value.reshape(tree.node_count, -1, 1)), value=value
                    ),
                )
                for place, tree in enumerate(self.trees)
            ]
        return [replace(bare, structure=tree) for tree in self.trees]

    @property
    def classes_(self) -> Any:
        """The classes; with several targets, a list of each one's."""
        if not self.is_classifier:
            raise AttributeError("A regression model has no classes or probabilities.")
        return _one_or_list([target.classes for target in self.targets])

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.given)

    @property
    def feature_names_in_(self) -> Array:
        if not self.schema.named:
            raise AttributeError("The model was fitted on a table without column names.")
        return np.array(self.schema.names, dtype=object)

    @property
    def derived_features_(self) -> list[str]:
        return [column.name for column in self.schema.columns[self.n_features_in_ :]]

    @property
    def feature_importances_(self) -> Floats:
        return self.schema.credited(self.structure.importances(len(self.schema.columns)))

    @cached_property
    def used_features(self) -> list[int]:
        """The table's columns that the model needs. Predicting reads no others."""
        return self.predictor.features

    @cached_property
    def predictor(self) -> Any:
        """The object that predicts encoded rows, built on first use."""
        if isinstance(self.structure, Stack):
            return StackPredictor(self.structure, self.schema)
        predictor = (
            TreePredictor(self.structure, self.schema)
            if isinstance(self.structure, Tree)
            else EnsemblePredictor(self.structure, self.schema)
        )
        tests_derived = max(predictor.features, default=0) >= self.n_features_in_
        return DerivingPredictor(predictor, self.schema) if tests_derived else predictor

    def tested_rows(self, rows: Rows) -> tuple[list[int], Rows]:
        """Return the features that the trees test, derived ones too, and the encoded rows with just those."""
        if isinstance(predictor := self.predictor, DerivingPredictor):
            return predictor.inner.features, predictor.tested_rows(rows)
        return self.used_features, rows

    @property
    def decided_classes(self) -> Floats | None:
        """By node, the class that a leaf was told to predict, or NaN. It is None if no leaf was."""
        tree = self.structure
        has_any = isinstance(tree, Tree) and self.is_classifier and tree.is_decided.any()
        return self.trees[0].decisions if has_any else None

    def decided_for(self, X: Any) -> Floats | None:
        """Return the `decided_classes` of the rows' leaves."""
        return None if (by_node := self.decided_classes) is None else by_node[self.apply(X)]

    @cached_property
    def node_classes(self) -> Integers:
        """The index of the class that each node of a single tree predicts: (n_nodes, n_outputs)."""
        if self.decided_classes is not None:
            return self.choose(self.tree.value, self.decided_classes)
        return np.concatenate([*map(self.choose, in_batches(self.trees[0].value))])

    @cached_property
    def node_predictions(self) -> Array:
        """What each node of a single tree predicts, as `predict` gives it."""
        return self._labels(self.node_classes) if self.is_classifier else self.decide(self.trees[0].value)

    def choose(self, values: Floats, decided: Floats | None = None) -> Integers:
        """Return class indices (n_rows, n_outputs), from probabilities (n_rows, n_outputs, n_classes).

        `decided` is what `decided_for` gives for the same rows.
        """
        if len(self.targets) > 1:
            return first_best(values)
        return self.decision.choose(values[:, 0], decided)[:, None]

    def classes_for(self, X: Any, values: Floats) -> Integers:
        """Return the class indices that some rows get, given their `predict_values`."""
        return self.choose(values, self.decided_for(X))

    def decide(self, values: Floats) -> Array:
        """Turn the result of `predict_values` into that of `predict`, if no class is set by hand."""
        if self.targets[0].quantiles:
            return values[:, 0]
        return self._labels(self.choose(values) if self.is_classifier else values[:, :, 0])

    def _labels(self, chosen: Array) -> Array:
        columns = [
            own if target.classes is None else target.classes[own]
            for own, target in zip(chosen.T, self.targets, strict=True)
        ]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)

    def central_predictions(self, predicted: Array) -> Array:
        """Return the result of `predict`, with only the nearest to the median of several quantiles."""
        quantiles = self.targets[0].quantiles
        return predicted[:, central_quantile(quantiles)] if quantiles else predicted

    def training_statistics(self) -> tuple[Floats, Floats]:
        """Return a tree's node weights and observed values, with any class weights undone."""
        weights, observed = self.tree.weighted_n_node_samples, self.tree.observed
        if self.class_factors is None:
            return weights, observed
        amounts = observed / np.where(self.class_factors > 0, self.class_factors, 1)
        return weights * amounts.sum(axis=(1, 2)), amounts / amounts.sum(axis=2, keepdims=True)

    def suffix(self, output: int) -> str:
        """Return the suffix that tells one target's columns from another's in a table of predictions."""
        return "" if len(self.targets) == 1 else f"_{self.targets[output].name or output}"

    @property
    def number_suffixes(self) -> list[str]:
        """The suffix of each number that a regression predicts: one for each target, or for each quantile."""
        by_quantile = [f"_{quantile}" for quantile in self.targets[0].quantiles]
        return by_quantile or [*map(self.suffix, range(len(self.targets)))]

    def get_n_leaves(self) -> int:
        """Return the number of leaves in all the trees."""
        return sum(tree.n_leaves for tree in self.trees)

    def get_depth(self) -> int:
        """Return the depth of the deepest tree."""
        return max(tree.max_depth for tree in self.trees)

    @cached_property
    def _encoder(self) -> TableEncoder:
        return TableEncoder(self.schema, self.used_features, self.tree_count, lambda: self.trees)

    @property
    def percent_features(self) -> list[int]:
        """The features that training wrote like 55% and that can't be fractions."""
        return self._encoder.percent_features

    def encode(self, X: Any, n_jobs: int | None) -> Rows:
        """Encode the columns of X that the model tests."""
        return self._encoder.encode(X, n_jobs)

    def values_for(self, rows: Rows, offset: Floats | None) -> Floats:
        """Return what `predict_values` does, for encoded rows and the offsets that `offset_for` gives."""
        if offset is None:
            return self.predictor.find_values(rows)
        assert isinstance(self.structure, Ensemble)
        return self.structure.predictions(self.predictor.find_scores(rows) + self.as_scores(offset), 1)

    def as_scores(self, offset: Floats | None) -> Floats | float:
        """Return offsets in a shape that adds to a booster's raw scores, or 0 if there are none."""
        if offset is None or not isinstance(ensemble := self.structure, Ensemble):
            return 0
        check_offset_width(offset, math.prod(ensemble.shape), ensemble.link == "softmax")
        return offset.reshape(len(offset), *(ensemble.shape if offset.shape[1] > 1 else (1, 1)))

    @by_partition
    def apply(self, X: Any, *, n_jobs: int | None = None) -> Integers:
        """Return the node at which each row ends. A row that is shared among branches follows the heaviest.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        ndarray of shape (n_rows,), or (n_rows, n_trees) for an ensemble
            The nodes' numbers.
        """
        return self.predictor.find_leaves(self._encoder.for_prediction(X, n_jobs))

    def predict_values(self, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> Floats:
        """Return the probabilities or numbers, in one shape for every kind of model.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        offset : array-like, float or str, default=None
            For a model that was fitted with one: each row's offset, or the name of its column in `X`.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        ndarray of shape (n_rows, n_targets, n_classes)
            For regression the last axis has length 1, or an entry for each of a booster's quantiles.
        """
        if offset is not None and self.origin and self.targets[0].offset is None:
            raise InputError("bad_option", "Import the model with ", Option("offset"), " to give it one.")
        rows = self._encoder.for_prediction(X, n_jobs)
        return self.values_for(rows, offset_for(self.targets[0], X, offset, rows.size))

    @by_partition
    def predict(
        self, X: Any, *, offset: Any = None, exposure: Any = None, n_jobs: int | None = None
    ) -> Array:
        """Return each row's number or class: the likeliest, unless the model has a threshold or costs.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        offset : array-like, float or str, default=None
            For a model that was fitted with one: each row's offset, or the name of its column in `X`.
        exposure : array-like, float or str, default=None
            For a model that was fitted with one: each row's exposure, or the name of its column in `X`. None
            gives the rate, for one unit.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        ndarray of shape (n_rows,), (n_rows, n_targets) or (n_rows, n_quantiles)
            The predictions.
        """
        if exposure is not None:
            rates = self.predict(X, offset=offset, n_jobs=n_jobs)
            return (rates.T * exposure_for(self.targets[0], X, exposure, len(rates))).T
        if self.is_ensemble or self.trees[0].shares_missing or offset is not None:
            return self.decide(self.predict_values(X, offset=offset, n_jobs=n_jobs))
        return self.node_predictions.take(self.apply(X, n_jobs=n_jobs), axis=0)

    @by_partition
    def predict_proba(self, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> Any:
        """Return the probability of each class.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        offset : array-like, float or str, default=None
            For a model that was fitted with one: each row's offset, or the name of its column in `X`.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. With several targets, a list of such arrays.
        """
        return self.probabilities(self.predict_values(X, offset=offset, n_jobs=n_jobs))

    @by_partition
    def decision_function(self, X: Any, *, offset: Any = None, n_jobs: int | None = None) -> Floats:
        """Return a boosted classifier's raw scores.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        offset : array-like, float or str, default=None
            For a model that was fitted with one: each row's offset, or the name of its column in `X`.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The second of two classes' log odds, or else scores whose softmax is the probabilities.
        """
        if not self.is_classifier or self.family != "boosted":
            raise ValueError("decision_function is for a boosted classifier. Use predict_proba or predict.")
        rows = self._encoder.for_prediction(X, n_jobs)
        added = self.as_scores(offset_for(self.targets[0], X, offset, rows.size))
        return margins(self.predictor.find_scores(rows) + added)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        n_jobs: int | None = None,
    ) -> float:
        """Return the accuracy or the R² of the predictions. `splitwood.evaluate` has the other scores.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The true target, with no missing values.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in the score.
        offset : array-like, float or str, default=None
            For a model that was fitted with one: each row's offset, or the name of its column in `X`.
        exposure : array-like, float or str, default=None
            For a model that was fitted with one: each row's exposure, or the name of its column in `X`.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        float
            What the estimator's `score` gives.
        """
        # Looked up by name, since it needs scikit-learn, which predicting does without.
        plain_score = pkgutil.resolve_name("splitwood.evaluation.plain_score:plain_score")
        return plain_score(self, X, y, sample_weight, offset, exposure, n_jobs)

    def probabilities(self, values: Floats) -> Any:
        """Turn the result of `predict_values` into that of `predict_proba`."""
        if len(self.targets) == 1 and self.targets[0].classes is not None:
            return values[:, 0]
        return [values[:, output, : len(labels)] for output, labels in enumerate(self.classes_)]

    @by_partition
    def predict_quantiles(
        self, X: Any, quantiles: Any = (0.05, 0.5, 0.95), *, n_jobs: int | None = None
    ) -> Floats:
        """Return quantiles of the target given each row, from a forest or bagging for regression.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        quantiles : float or list of float, default=(0.05, 0.5, 0.95)
            Each from 0 to 1.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles) or (n_rows, n_targets, n_quantiles)
            A single number for `quantiles` drops the last axis.
        """
        if self.is_classifier or not self.is_ensemble or self.family != "bagged":
            raise ValueError("Quantiles come from a forest or from bagging that predicts numbers.")
        if self.origin:
            raise ValueError("Quantiles need the leaves' training targets, which an imported forest lacks.")
        tree = self.parameters.get("estimator") or {"parameters": self.parameters}
        if tree["parameters"].get("monotonic_cst"):
            raise ValueError(
                "A bagged model's quantiles can't obey monotonic_cst. Fit it without, or use "
                "GradientBoostingRegressor(loss='quantile'), whose quantile does."
            )
        shares = read_quantiles(quantiles)
        found = self.predictor.find_quantiles(
            self._encoder.for_prediction(X, n_jobs), shares.ravel().tolist()
        )
        found = found if len(self.targets) > 1 else found[:, 0]
        return found if shares.ndim else found[..., 0]

    @by_partition
    def predict_interval(
        self,
        X: Any,
        coverage: float = USUAL_COVERAGE,
        *,
        offset: Any = None,
        exposure: Any = None,
        n_jobs: int | None = None,
    ) -> Floats:
        """Return an interval for each row's target, from a regression that was fitted with intervals.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows. The intervals may need columns that `predict` doesn't.
        coverage : float, default=0.9
            The share of new rows whose target should lie within its interval.
        offset : array-like, float or str, default=None
            For a model that was fitted with one: each row's offset, or the name of its column in `X`.
        exposure : array-like, float or str, default=None
            For a model that was fitted with one: each row's exposure, or the name of its column in `X`. None
            gives the rate, for one unit.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        ndarray of shape (n_rows, 2) or (n_rows, n_targets, 2)
            The lower and upper ends.
        """
        self.require_intervals()
        predicted = self.predict(X, offset=offset, n_jobs=n_jobs)
        by_output = predicted if predicted.ndim > 1 else predicted[:, None]
        exposure, bounds = exposure_for(self.targets[0], X, exposure, len(predicted)), []
        for own in self.intervals:
            totals = by_output[:, own.output] * (1 if exposure is None else exposure)
            spreads = own.spread.predict(X, n_jobs=n_jobs) if own.spread else 1
            bounds.append(own.bounds(totals, spreads * own.exposure_factors(exposure), coverage))
        return bounds[0] if len(bounds) == 1 else np.stack(bounds, axis=1)

    def require_intervals(self) -> None:
        """Raise a ValueError that says why, if the model has no prediction intervals."""
        if self.is_classifier:
            raise ValueError("Prediction intervals are for a regression, and this model predicts classes.")
        if not self.intervals:
            raise InputError(
                "no_intervals",
                "The model has no prediction intervals. Fit it with ",
                Setting("intervals", True),
                f", on at least {FEWEST_ROWS_TO_VALIDATE} rows.",
            )

    def decision_path(self, X: Any, *, n_jobs: int | None = None) -> Any:
        """Return the nodes that each row passes through.

        Parameters
        ----------
        X : table, dict or list of dicts
            The rows.
        n_jobs : int, default=None
            The number of threads. None uses every core.

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, n_nodes)
            1 where the row passes through the node. An ensemble's trees are side by side.
        n_nodes_ptr : ndarray of shape (n_trees + 1,)
            Only for an ensemble: the column at which each tree starts.
        """
        leaves = self.predictor.find_leaves(self._encoder.for_prediction(X, n_jobs))
        return (
            joined_path_matrices(self.trees, leaves)
            if self.is_ensemble
            else path_matrix(self.trees[0], leaves)
        )


def margins(scores: Floats) -> Floats:
    """Turn raw scores of shape (n_rows, 1, n_scores) into the form that `decision_function` returns."""
    if scores.shape[2] == 1:
        return scores[:, 0, 0]
    return scores[:, 0, 1] - scores[:, 0, 0] if scores.shape[2] == 2 else scores[:, 0]


def _one_or_list(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
