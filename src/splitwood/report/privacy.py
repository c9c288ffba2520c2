"""Decides which categories and classes a page may name. It is meant to be sent, so it names nobody."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data.encoding import encode
from splitwood.data.schema import Column
from splitwood.data.source import open_source
from splitwood.data.targets import Target
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.conditions import UNNAMED
from splitwood.model.ensemble import Ensemble
from splitwood.model.fitted import Model
from splitwood.model.splits import AnySplits, Splits
from splitwood.model.stack import Stack
from splitwood.model.tree import Tree
from splitwood.report.identifiers import categories_identify, numbers_identify
from splitwood.report.suppression import Folded, node_rows

MIN_ROWS = 5


@dataclass(frozen=True, eq=False)
class Privacy:
    """The facts that decide what a page withholds."""

    min_rows: int
    id_features: set[int]  # the columns of names or ids, among those that the model tests
    training_rows: int
    cases: Floats | None  # (n_rows,), if there is a table: what each row counts for towards `min_rows`
    counts: dict[int, Floats]  # by tested column: each category's rows in training, or in the table if more


def rows_per_case(model: Model) -> float:
    """Return the training rows per person. Duplicates are one person, unless they came from counts."""
    return 1.0 if model.parameters.get("weight_type") == "frequency" else model.rows_per_copy


def assess(model: Model, X: Any, truth: TrueLabels | None, min_rows: int) -> Privacy:
    """Find the columns of ids, and count each category's rows."""
    rows = int(model.trees[0].n_node_samples[0])
    columns = model.schema.columns
    ids = {feature for feature in model.used_features if identifies(model, feature, columns[feature])}
    derived = range(model.n_features_in_, len(columns))
    ids |= {feature for feature in derived if ids & {*model.schema.sources_of([feature])}}
    counts = {
        feature: np.zeros(len(columns[feature].categories)) for feature in [*model.used_features, *derived]
    }
    counts |= {feature: np.round(own * rows_per_case(model)) for feature, own in model.category_rows.items()}
    if X is None:
        return Privacy(min_rows, ids, rows, None, counts)
    source = open_source(X)
    cases = np.ones(source.rows)
    if truth is not None and truth.weights is not None:
        cases = truth.weights if truth.are_counts else cases * (truth.weights > 0)
    listed = [feature for feature in model.used_features if columns[feature].has_categories]
    for feature, codes in zip(listed, encode(model.schema, source, listed), strict=True):
        in_table = count_codes(codes, cases)
        counts[feature][: len(in_table)] = np.maximum(counts[feature][: len(in_table)], in_table)
    return Privacy(min_rows, ids, rows, cases, counts)


def count_codes(codes: Any, cases: Floats) -> Floats:
    return np.bincount(codes[codes >= 0].astype(np.intp), cases[codes >= 0]).astype(float)


def identifies(model: Model, feature: int, column: Column) -> bool:
    """Return whether the column holds names or ids."""
    if column.has_categories:
        categories = [category for category in column.categories if category != column.unseen_category]
        return categories_identify(column.name, categories, model.trees[0].n_node_samples[0])
    cuts = (cut for tree in model.trees for cut in _cuts(tree, feature).tolist())
    return column.kind == "number" and numbers_identify(column.name, cuts)


def _cuts(splits: Splits, feature: int) -> Floats:
    cuts = np.r_[splits.threshold[splits.feature == feature], splits.keys[splits.is_key_of(feature)]]
    return cuts[np.isfinite(cuts)]


def for_showing(model: Model, folded: Folded, privacy: Privacy) -> Model:
    """Return the folded tree as a model, in which whatever mustn't be named is UNNAMED."""
    tree = folded.routes
    columns = list(model.schema.columns)
    for feature in tree.tested_features():
        column = columns[feature]
        if not column.has_categories and feature in privacy.id_features:
            tree, columns[feature] = _with_ranks(tree, feature, column)
        elif column.has_categories:
            is_named = _common_categories(folded, feature, column, privacy)
            columns[feature] = _naming_only(column, is_named & (feature not in privacy.id_features))
    return replace(model, structure=tree, schema=replace(model.schema, columns=tuple(columns)))


def with_public_categories(model: Model, privacy: Privacy) -> Model:
    """Return an ensemble in which the rare categories are UNNAMED."""
    columns = list(model.schema.columns)
    for feature, counts in privacy.counts.items():
        if columns[feature].categories and privacy.min_rows > 1:
            columns[feature] = _naming_only(columns[feature], counts >= privacy.min_rows)
    return replace(model, schema=replace(model.schema, columns=tuple(columns)))


def _naming_only(column: Column, is_named: Mask) -> Column:
    categories = tuple(
        category if named or category == column.unseen_category else UNNAMED
        for category, named in zip(column.categories, is_named.tolist(), strict=True)
    )
    return replace(column, categories=categories)


def _with_ranks(tree: Tree, feature: int, column: Column) -> tuple[Tree, Column]:
    """Replace a column's thresholds by their ranks, since a threshold on an id is an id."""
    every = [tree, tree.surrogates.splits] if tree.surrogates else [tree]
    cuts = np.unique(np.concatenate([_cuts(splits, feature) for splits in every]))

    def ranked(splits: AnySplits) -> AnySplits:
        threshold, keys = (
            np.where(is_own & np.isfinite(values), cuts.searchsorted(values), values)
            for values, is_own in (
                (splits.threshold, splits.feature == feature),
                (splits.keys, splits.is_key_of(feature)),
            )
        )
        return replace(splits, threshold=threshold, keys=keys)

    surrogates = tree.surrogates and replace(tree.surrogates, splits=ranked(tree.surrogates.splits))
    unnamed = Column(column.name, "ordered", (UNNAMED,) * (len(cuts) + 1), unseen_category=UNNAMED)
    return replace(ranked(tree), surrogates=surrogates), unnamed


def _common_categories(folded: Folded, feature: int, column: Column, privacy: Privacy) -> Mask:
    """Return which categories have `min_rows`, by their count or by a branch that is theirs alone."""
    tree = folded.routes
    least = privacy.min_rows
    is_common = (privacy.counts[feature] >= least) | (least == 1)
    if column.kind != "ordered":
        is_own = tree.is_key_of(feature)
        branches = (np.repeat(tree.first_child, tree.key_count) + tree.key_branches)[is_own]
        is_alone = (node_rows(tree)[branches] >= least) & (np.bincount(branches)[branches] == 1)
        is_common[tree.keys[is_own][is_alone].astype(np.intp)] = True
    return is_common


def with_public_classes(
    model: Model, truth: TrueLabels | None, privacy: Privacy, names: list[str] | None = None
) -> tuple[Model, TrueLabels | None]:
    """Replace by numbers the classes that are names or ids, or that too few rows have.

    The others take the `names`, if there are any, but are judged by their own.
    """
    if not model.is_classifier:
        return model, truth
    targets = list(model.targets)
    for output, (target, trained) in enumerate(zip(model.targets, _class_rows(model), strict=False)):
        known = len(np.asarray(target.classes))
        labels = np.asarray(target.classes).tolist() if truth is None else truth.labels
        rows = np.r_[trained[:known], np.zeros(len(labels) - known)]
        if truth is not None:
            rows = np.maximum(rows, np.bincount(truth.values, privacy.cases, len(labels)))
        is_named: Any = np.round(rows) >= privacy.min_rows
        is_named[:known] |= known <= 2 or privacy.min_rows == 1  # of two classes, one implies the other
        is_named &= not categories_identify(target.name or "", [*map(str, labels)], np.inf)
        if is_named.all() and names is None:
            continue
        labels = labels if names is None else [*names, *labels[known:]]
        numbers = (~is_named).cumsum()
        labels = [one if is_named[at] else f"(unnamed {numbers[at]})" for at, one in enumerate(labels)]
        targets[output] = replace(target, classes=np.array(labels[:known], dtype=object))
        truth = truth and truth._replace(labels=labels)
    return (model if tuple(targets) == model.targets else _with_targets(model, tuple(targets))), truth


def _with_targets(model: Model, targets: tuple[Target, ...]) -> Model:
    if isinstance(stack := model.structure, Stack):  # whose trees take their classes from its members
        members = tuple(_with_targets(member, targets) for member in stack.members)
        model = replace(model, structure=replace(stack, members=members))
    return replace(model, targets=targets)


def _class_rows(model: Model) -> Floats:
    """Estimate the training rows of each class: (n_targets, n_classes)."""
    if isinstance(structure := model.structure, Stack):
        return _class_rows(structure.members[0])
    if model.origin and model.has_raw_score_leaves:  # whose start needn't be the classes' shares
        return np.zeros((1, len(model.classes_)))
    if isinstance(structure, Ensemble) and structure.start is not None:
        shares = structure.predictions(structure.start.reshape(1, *structure.shape), 1)[0]
    else:
        trees = model.trees if model.family == "bagged" else model.trees[:1]
        shares = np.mean([tree.observed[0] for tree in trees], axis=0)
    if model.class_factors is not None:
        shares = shares / np.where(model.class_factors > 0, model.class_factors, 1)
    rows = max(model.trees[0].n_node_samples[0], model.effective_rows)
    return rows * shares / shares.sum(axis=1, keepdims=True)


def pool(counts: Array, least: float) -> Integers:
    """Join neighbouring bins until each run has `least` rows, and return each bin's run."""
    reached = np.cumsum(counts)
    ends = list[int]()
    while (end := int(reached.searchsorted(least + (reached[ends[-1]] if ends else 0)))) < len(counts):
        ends.append(end)
    return np.searchsorted(ends[:-1], np.arange(len(counts)))  # what is left over joins the last run
