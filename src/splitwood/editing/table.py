"""The rows that an editor works on, encoded once, and the models that are made from its drafts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.caching import cached_property
from splitwood.data.dataset import Dataset
from splitwood.data.schema import Column, Schema
from splitwood.data.training_set import TrainingSet
from splitwood.editing.draft import Draft
from splitwood.editing.labelled_rows import LabelledRows
from splitwood.evaluation.file_details import with_file_details
from splitwood.evaluation.training_table import TrainingTable
from splitwood.learn.finishing import balanced
from splitwood.learn.growth import monotonic
from splitwood.learn.growth.params import TreeParams
from splitwood.learn.setting_values import read_monotonic_cst
from splitwood.learn.tree.base import TreeLearner
from splitwood.model.decision import Decision
from splitwood.model.fitted import Model
from splitwood.model.tree import Tree
from splitwood.wording import quoted, suggestion

OPTIMISTIC = "validation rows that guided the edits, so expect worse on new rows"


@dataclass(frozen=True, eq=False)
class EditingTable:
    """What stays the same through an editor's edits."""

    learner: TreeLearner  # the start's, or CART
    dataset: Dataset
    data: TrainingSet  # the dataset, as the learner prepared it
    decision: Decision
    training: LabelledRows
    validation: LabelledRows | None
    start: Model | None
    absent: frozenset[int]  # the features that the start knows and the table lacks
    file: TrainingTable | None = None  # if `from_table` read the rows
    validation_text: str = OPTIMISTIC  # says what the validation rows are, wherever their scores go

    @cached_property
    def params(self) -> TreeParams:
        """The rules by which the learner ranks a node's splits."""
        data = self.data
        return self.learner.tree_params(data).for_tree(len(data.rows), data.weight_of(data.rows))

    @cached_property
    def monotonic_cst(self) -> tuple[int, ...]:
        return read_monotonic_cst(self.learner.setting("monotonic_cst"), self.data)

    @cached_property
    def names(self) -> list[str]:
        """The name of each feature, derived ones too."""
        return [column.name for column in self.data.schema.columns]

    @cached_property
    def _features(self) -> Mapping[str, int]:
        return {name: feature for feature, name in enumerate(self.names) if feature not in self.absent}

    def with_column(self, feature: int, column: Column) -> "EditingTable":
        """Return the table with a column that has gained categories. The known ones keep their codes."""
        columns = list(self.data.schema.columns)
        if columns[feature] is column:
            return self
        columns[feature] = column
        schema = replace(self.data.schema, columns=tuple(columns))
        return replace(
            self,
            dataset=replace(self.dataset, schema=schema),
            data=replace(self.data, schema=schema),
            validation=self.validation and self.validation.with_column(schema, feature),
        )

    @property
    def leaf_limit_text(self) -> str:
        """The end of a sentence on why a node has no candidate splits."""
        fewest = self.params.min_leaf_rows
        return f" and leaves {fewest:,} rows in each branch, as the starting tree must" * (fewest > 1)

    def breaks_constraint(self, tree: Tree) -> bool:
        """Return whether the rows of the root's branches go against `monotonic_cst`."""
        if not self.monotonic_cst or tree.node_count == 1 or not np.isfinite(tree.threshold[0]):
            return False
        return self.monotonic_cst[tree.feature[0]] * (tree.observed[2, 0, -1] - tree.observed[1, 0, -1]) < 0

    def find_feature(self, column: Any) -> int:
        """Return the position of a column that is given by name, or by position if it has no such name."""
        if str(column) in self._features:
            return self._features[str(column)]
        if isinstance(column, int | np.integer) and column in self._features.values():
            return int(column)
        whose = "that both the table and the starting tree have" if self.start else "to split on"
        raise ValueError(
            f"There is no column {quoted(column)} {whose}. {suggestion(str(column), self._features)}"
        )

    def values_of(self, feature: int, rows: Integers) -> Array:
        return self.data.columns[feature][rows]

    def sample_of(self, rows: Integers, features: Sequence[int] | None = None) -> TrainingSet:
        """Return the training set in which only these rows have weight. It shares the sorted columns."""
        data = self.data
        if len(rows) < data.row_count:
            weights = np.zeros(len(data.targets))
            weights[rows] = 1 if data.weights is None else data.weights[rows]
            data = data.reweighted(weights)
        return data if features is None else replace(data, features=np.array(features))

    def model_of(self, draft: Draft, is_edited: bool) -> Model:
        """Return the draft as an ordinary model, with the same node numbers."""
        data, learner, start = self.data, self.learner, self.start
        tree = monotonic.enforced(draft.tree, data.schema, self.monotonic_cst)
        if np.array_equal(tree.value, tree.observed):
            tree = replace(tree, value=tree.observed)
        schema = _without_unused_unseen_categories(data.schema, tree)
        model = learner.make_model(
            tree, learner.criterion_name(self.params), data, self.dataset.targets, schema
        )
        if model.targets[0].exposure and tree.value is not tree.observed:
            model = balanced(model, *_totals(tree, data))
        is_edited = is_edited or bool(start and start.is_edited)
        structure = _with_decisions(model.trees[0], draft.decisions, model.is_classifier)
        model = replace(model, structure=structure, decision=self.decision, is_edited=is_edited)
        if start:
            return replace(model, weight_name=start.weight_name, encoding=start.encoding)
        return model if self.file is None else with_file_details(model, self.file)


def _without_unused_unseen_categories(schema: Schema, tree: Tree) -> Schema:
    """Make an ordinary category of each unseen one that no split lists, so that the model drops it."""
    columns = list(schema.columns)
    for feature, column in enumerate(columns):
        if column.unseen_category is not None and column.new_code not in tree.keys[tree.is_key_of(feature)]:
            columns[feature] = replace(column, unseen_category=None)
    return replace(schema, columns=tuple(columns))


def _totals(tree: Tree, data: TrainingSet) -> Floats:
    """Return what `find_totals` does, from the tree's leaves."""
    weights = tree.weighted_n_node_samples * tree.is_leaf
    return np.array(
        [weights @ tree.observed[:, :, 0], weights @ tree.value[:, :, 0], (data.targets < 0).sum(0)]
    )


def _with_decisions(tree: Tree, decisions: Floats, is_classifier: bool) -> Tree:
    if (is_free := np.isnan(decisions)).all():
        return tree
    if is_classifier:
        return replace(tree, decisions=decisions)
    value = np.where(is_free[:, None, None], tree.value, decisions[:, None, None])
    return replace(tree, decisions=decisions, value=value)
