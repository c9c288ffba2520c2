"""The base of every method: frozen settings, with a `fit` that turns a Dataset into a Model."""

import numbers
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from splitwood import progress
from splitwood.arrays import Array, Integers, is_whole
from splitwood.data.dataset import Dataset
from splitwood.data.derivation import Derivation
from splitwood.data.derived_columns import with_pairs_as_numbers
from splitwood.data.encoding import learn_schema
from splitwood.data.frequency import as_cases
from splitwood.data.rare_categories import FEWEST_ROWS, count_categories, find_rare, pooled
from splitwood.data.schema import Schema, recoded
from splitwood.data.source import open_source
from splitwood.data.sparse import as_dense, repeated
from splitwood.data.targets import Target, count_classes, read_targets, rows_that_count, weigh_classes
from splitwood.data.time_split import TimeSplit
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.losses import find_loss
from splitwood.learn.deriving.date_parts import find_date_parts
from splitwood.learn.deriving.sample import Sample, sample_places
from splitwood.learn.finishing import InMemory, finished
from splitwood.learn.held_out import HeldOut
from splitwood.learn.refits import predict_by_refits
from splitwood.learn.requirements import NeedsWholeTable, Requirements
from splitwood.learn.setting_values import interaction_groups, monotonic_signs, read_monotonic_cst
from splitwood.learn.settings import Settings, only_for, plain
from splitwood.methods import METHODS, Task, method_of
from splitwood.model.decision import Decision, make_decision, usual_event
from splitwood.model.fitted import Model, Structure
from splitwood.model.provenance import Provenance, checksum, checksum_features
from splitwood.model.stack import Stack
from splitwood.model.tree import Tree
from splitwood.model.unused_categories import (
    counts_for,
    without_unlisted_categories,
    without_untested_columns,
)
from splitwood.threads import count_threads

_FEWEST_ROWS_TO_DERIVE, _MOST_TARGETS_TO_DERIVE = 50, 4
# A model doesn't list the settings that concern one call or one machine, or that it holds in another form.
_NOT_SAVED = {
    "cv",
    "n_jobs",
    "verbose",
    "warm_start",
    "categorical_features",
    "missing_values",
    "positive",
    "threshold",
    "costs",
    "estimator",
    "estimators",
}


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, with the details of its fit."""

    model: Model
    # Results such as the loss after each round. An estimator exposes each with a trailing underscore.
    details: Mapping[str, Any] = field(default_factory=dict)
    warm_state: Any = None  # what a warm start needs besides the model
    held_out: HeldOut | None = None  # if intervals were asked for, and the fit held rows out anyway
    tree_learner: Any = None  # of an ensemble: the single tree whose settings its own trees have
    tree_seeds: Sequence[int] | None = None  # AdaBoost's. Bagging's are in its `warm_state`.


class DrawnSeed(int):
    """A `random_state` that an ensemble drew for one of its trees, and that is used as it is."""

    def __repr__(self) -> str:
        return f"DrawnSeed({int(self)})"


@dataclass(frozen=True, kw_only=True, eq=False)
class Learner(Settings):
    """The base class of the methods. A subclass adds its settings as fields, and implements `fit_model`."""

    several_targets: ClassVar[tuple[Task, ...]] = ("classification", "regression")  # the tasks that take them
    takes_offset: ClassVar[bool] = False
    takes_exposure: ClassVar[bool] = True
    counts_cases: ClassVar[bool] = False  # whether its formulas take a sum of weights for a number of rows

    positive: Any = only_for("classification")
    threshold: float | None = only_for("classification")
    costs: Any = only_for("classification")
    intervals: bool = only_for("regression", False)
    weight_type: str = "sampling"
    derive_columns: bool = True
    categorical_features: Any = None
    missing_values: Any = None
    n_jobs: int | None = None
    random_state: Any = 0

    def __post_init__(self) -> None:
        if self.task not in (method := method_of(type(self))).tasks:
            able = ", ".join(one.name for one in METHODS.values() if self.task in one.tasks)
            advice = (
                f"These methods can: {able}." if able else 'The task is "classification" or "regression".'
            )
            raise ValueError(f"{method.name} can't do {self.task}. {advice}")
        super().__post_init__()

    @property
    def method(self) -> str:
        """The method's name in the registry."""
        return method_of(type(self)).name

    @property
    def takes_several_targets(self) -> bool:
        return self.task in self.several_targets

    def fit(self, dataset: Dataset) -> Model:
        """Fit the method to a dataset, such as `read` gives."""
        return self.train(dataset).model

    def train(self, dataset: Dataset) -> Trained:
        """Fit the method, and return the model together with the details of the fit.

        On a shard the steps that need the table's own values are left to splitwood.distributed.fitting.
        """
        self.check_roles(dataset.targets[0])
        trained = self.fit_model(dataset)
        if self.intervals and trained.held_out is None and dataset.validation is None:
            trained = replace(trained, held_out=predict_by_refits(self, dataset))
        if dataset.is_shard or self.task == "classification":
            return trained
        table = InMemory(dataset, self)
        held_out = trained.held_out
        if self.intervals and dataset.validation is not None:
            table, held_out = table.validation(trained.model)
        return replace(trained, model=finished(trained.model, held_out, table), held_out=None)

    def fit_model(self, dataset: Dataset) -> Trained:
        """Do the method's own part of `train`."""
        raise NotImplementedError

    def check_roles(self, target: Target) -> None:
        """Raise a ValueError if the method can't use the target's offset or exposure."""
        title = METHODS[self.method].title
        if target.offset and not self.takes_offset:
            raise ValueError(
                f"An offset is for boosting or an additive model. {title} has no raw score for it."
            )
        if target.exposure and not self.takes_exposure:
            raise ValueError(f"{title} takes no exposure. Use gradient boosting, a tree or a forest.")
        if target.exposure and self.weight_type == "frequency":
            raise ValueError(
                "An exposure can't go with weight_type='frequency'. Multiply the target and the exposure by "
                "the counts instead."
            )
        if earlier := self.setting("earlier"):
            before = earlier.model.targets[0]
            if (bool(before.offset), bool(before.exposure)) != (bool(target.offset), bool(target.exposure)):
                raise ValueError("A warm start needs an offset or an exposure just if the first fit had one.")

    def read(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> Dataset:
        """Encode the arguments of scikit-learn's `fit`, for a table that isn't partitioned."""
        dataset = self._read_table(X, y)
        if sample_weight is not None or groups is not None:
            dataset = dataset.with_weights_and_groups(sample_weight, groups)
        if offset is not None or exposure is not None:
            dataset = dataset.with_offset_and_exposure(offset, exposure)
        return dataset

    def _read_table(self, X: Any, y: Any) -> Dataset:
        source = open_source(X)
        schema, columns = learn_schema(
            source,
            self.setting("categorical_features"),
            self.setting("missing_values"),
            self.keeps_sparse(),
        )
        targets, encoded = read_targets(y, source.rows, self.task == "classification")
        return Dataset(schema, columns, targets, encoded)

    def setting(self, name: str) -> Any:
        """Return a setting, or None if this method doesn't have it."""
        return getattr(self, name, None)

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        """Return whether a sparse table is used as it is, rather than made dense."""
        return False

    def needs_duplicates(self) -> bool:
        """Return whether the fit must know which rows are duplicates, to keep them in one fold or sample."""
        return True

    def requirements(self) -> Requirements:
        """Return what a fit on partitions needs, or raise NeedsWholeTable if the method can't do one."""
        if self.setting("warm_start"):
            raise NeedsWholeTable("warm_start", "Leave it out")
        if self.weight_type == "frequency":
            raise NeedsWholeTable("weight_type='frequency'", "Repeat the rows instead")
        if not isinstance(self.setting("cv"), numbers.Integral | None):
            raise NeedsWholeTable(
                "A splitter as cv", "Pass a number of folds, and groups if some rows belong together"
            )
        return self._requirements()

    def _requirements(self) -> Requirements:
        raise NeedsWholeTable(METHODS[self.method].title)

    def in_time_order(self, times: Array, n_splits: int) -> Self:
        """Return a learner whose inner folds train on the past, unless it has a splitter of its own."""
        if "cv" not in self.settings() or not ((cv := self.setting("cv")) is None or is_whole(cv)):
            return self
        changes: dict[str, Any] = {"cv": TimeSplit(times, cv or n_splits)}
        return replace(self, **changes)

    def draw_seed(self) -> int:
        """Draw a seed from `random_state`, as scikit-learn does. None means NumPy's global generator."""
        state = self.random_state
        if isinstance(state, DrawnSeed):
            return int(state)
        return _first_draw(state) if is_whole(state) else _draw(np.random if state is None else state)

    def progress_bar(self, title: str = "Growing") -> AbstractContextManager[None]:
        """Return a context that shows a progress bar if the `verbose` setting asks for one."""
        return progress.bar(title, bool(self.setting("verbose")))

    def may_derive(self, schema: Schema, rows: int) -> bool:
        """Return whether `find_derivations` could find anything in such a table."""
        return (
            bool(self.setting("derive_columns"))
            and rows >= _FEWEST_ROWS_TO_DERIVE
            and bool(self._dates(schema))
        )

    def find_derivations(self, sample: Dataset) -> list[Derivation]:
        """Return the derived columns that help on held-out rows of a sample from `sample_places`."""
        data = pooled(self.prepare(sample), FEWEST_ROWS).with_mean_weight_one()
        seed, found = self.search_seed(), list[Derivation]()
        for output, target in enumerate(sample.targets[:_MOST_TARGETS_TO_DERIVE]):
            own = replace(data, targets=data.targets[:, [output]], classes=count_classes([target]))
            if own.classes != 1:
                loss = find_loss("squared_error", own.classes)
                found += find_date_parts(Sample.of(own, loss, seed), self._dates(data.schema))
        return list(dict.fromkeys(found))

    def search_seed(self) -> int:
        """Return a seed without advancing a generator, which a cluster's worker couldn't do either."""
        return replace(self, random_state=deepcopy(self.random_state)).draw_seed()

    def with_derived_columns(self, dataset: Dataset) -> Dataset:
        """Return the dataset with the useful derived columns. A shard has had them since it was packed."""
        if dataset.is_shard or self.setting("earlier") or not self.may_derive(dataset.schema, sys.maxsize):
            return dataset
        rows = rows_that_count(self.setting("class_weight"), dataset.targets, dataset.y, dataset.weights)
        if not self.may_derive(dataset.schema, len(rows)):
            return dataset
        with progress.unreported():
            return dataset.with_derivations(self.find_derivations(self._sample(dataset, rows)))

    def _sample(self, dataset: Dataset, rows: Integers) -> Dataset:
        return dataset.with_rows(rows[sample_places(0, len(rows), len(rows), len(dataset.columns))])

    def _constrained(self, schema: Schema) -> set[int]:
        """Return the columns under a monotonic constraint, which a column derived from one could break."""
        signs = monotonic_signs(self.setting("monotonic_cst"), schema)
        return {feature for feature, sign in enumerate(signs) if sign}

    def _dates(self, schema: Schema) -> list[int]:
        dates = [feature for feature, column in enumerate(schema.columns) if column.kind == "date"]
        return dates and sorted(set(dates) - self._constrained(schema))

    def prepare(self, dataset: Dataset) -> TrainingSet:
        """Apply this learner's frequency and class weights, and find duplicate rows if it needs them."""
        if len(dataset.targets) > 1 and not self.takes_several_targets:
            title = METHODS[self.method].title
            raise ValueError(
                f"{title} predicts one target. CART, ID3 and the forests take several, and gradient "
                "boosting takes several numbers."
            )
        if not self.keeps_sparse(dataset.is_nearly_dense):
            dataset = dataset.dense()
        columns, y, weights, groups = list(dataset.columns), dataset.y, dataset.weights, dataset.groups
        facts: dict[str, Any] = {"offset": dataset.offset, "is_rate": dataset.targets[0].exposure is not None}
        if weights is not None and self.weight_type == "frequency":
            origins, counts = as_cases(weights, len(columns))
            facts["offset"] = None if dataset.offset is None else dataset.offset[origins]
            facts |= {"origins": origins, "origin_count": len(weights), "cases": float(counts.sum())}
            columns, y, weights = [repeated(values, origins) for values in columns], y[origins], counts
            groups = None if groups is None else groups[origins]

        classes, comm = count_classes(dataset.targets), dataset.comm
        if (class_weight := self.setting("class_weight")) is not None:
            unweighted, weights = weights, weigh_classes(class_weight, dataset.targets, y, weights, comm)
            if len(dataset.targets) == 1:
                before, after = (comm.totals(y[:, 0], one, classes) for one in (unweighted, weights))
                facts["class_factors"] = after / np.where(before > 0, before, 1)
        data = TrainingSet.create(
            dataset.schema, columns, y, classes, weights, count_threads(self.n_jobs), comm
        )
        data = replace(data, groups=groups, cv_groups=groups, **facts)
        if self._has_decision_settings():
            # Making the decision now reports a wrong class name before the fit, not after it.
            event = self.decision_for(data, dataset.targets).positive
            data = replace(data, event_is_first=event == 0 and self.positive is not None)
        if dataset.is_shard:
            data = data.with_duplicates(dataset.duplicates.numbers if dataset.duplicates else None)
        elif self.needs_duplicates():
            data = data.with_duplicates_found()
        return self.rescale_weights(data if dataset.is_trained is None else data.only(dataset.is_trained))

    def rescale_weights(self, data: TrainingSet) -> TrainingSet:
        """Return the training set with its weights scaled as this method needs them."""
        return data.in_effective_rows() if self.counts_cases else data

    def saved_settings(self, data: TrainingSet) -> dict[str, Any]:
        """Return the settings as a model's file holds them."""
        settings = {name: value for name, value in self.settings().items() if name not in _NOT_SAVED}
        if "monotonic_cst" in settings:
            signs = read_monotonic_cst(settings["monotonic_cst"], data)
            settings["monotonic_cst"] = signs[: len(data.schema.given)] or None
        if not isinstance(groups := settings.get("interaction_cst"), str | None):
            settings["interaction_cst"] = interaction_groups(groups, data.schema)
        return plain(settings)

    def make_model(
        self,
        structure: Structure,
        criterion: str,
        data: TrainingSet,
        targets: tuple[Target, ...],
        schema: Schema | None = None,
    ) -> Model:
        """Wrap what was grown in a Model. `schema` is that of the trees, if it isn't the training set's."""
        first = structure if isinstance(structure, Tree) else structure.trees[0]
        rare = find_rare(counts := count_categories(data))
        schema = without_untested_columns(with_pairs_as_numbers(schema or data.schema), structure, rare)
        if isinstance(structure, Tree):
            schema, structure = without_unlisted_categories(schema, structure, rare)
        return Model(
            self.method,
            criterion,
            schema,
            targets,
            structure,
            self.saved_settings(data),
            data.effective_rows,
            decision=self.decision_for(data, targets),
            class_factors=data.class_factors,
            # A stack takes its first member's, whose trees may test columns that only it derives.
            provenance=None
            if isinstance(structure, Stack)
            else _provenance(data, checksum_features(first, schema), schema),
            rows_per_copy=data.rows_per_copy,
            category_rows=counts_for(schema, data.schema, counts),
        )

    def _has_decision_settings(self) -> bool:
        return not (self.positive is None and self.threshold is None and self.costs is None)

    def decision_for(self, data: TrainingSet, targets: tuple[Target, ...]) -> Decision:
        """Return how a model of these rows will turn its probabilities into a class."""
        if (classes := targets[0].classes) is None or len(targets) > 1:
            if self._has_decision_settings():
                raise ValueError("positive, threshold and costs are for one target that has classes.")
            return Decision()
        totals = data.class_totals
        if data.class_factors is not None:
            totals = totals / np.where(data.class_factors > 0, data.class_factors, 1)
        return make_decision(classes, usual_event(classes, totals), self.positive, self.threshold, self.costs)


def _draw(generator: Any) -> int:
    return int(generator.randint(np.iinfo(np.int32).max))


@lru_cache(maxsize=64)
def _first_draw(seed: int) -> int:
    """Seeding a generator takes a tenth of a small fit, so its draw is kept."""
    return _draw(np.random.RandomState(seed))


def _provenance(data: TrainingSet, features: tuple[int, ...], kept: Schema) -> Provenance:
    """Checksum the table in the codes of the model's schema, including rows of zero weight."""
    if data.is_binned:  # the values are gone, so splitwood.distributed.fitting reads them again
        return Provenance(features, 0)
    counts = None
    if data.cases is not None and data.cases > len(data.targets) and data.weights is not None:
        counts = data.weights * data.weight_unit
    columns = [data.targets[:, 0]]
    for feature in features:
        values, own, other = data.columns[feature], data.schema.columns[feature], kept.columns[feature]
        values = as_dense(values)
        columns.append(values if own.categories == other.categories else recoded(values, own.recoding(other)))
    return Provenance(features, checksum(columns, counts))
