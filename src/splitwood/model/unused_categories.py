"""Drops the categories that a model has no use for, so that it doesn't carry names and ids."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.data.schema import Column, Schema
from splitwood.model.ensemble import Ensemble
from splitwood.model.splits import AnySplits
from splitwood.model.stack import Stack
from splitwood.model.tree import Tree, tested_by


def without_untested_columns(
    schema: Schema, structure: Tree | Ensemble | Stack, rare: Mapping[int, Mask]
) -> Schema:
    """Drop the categories of columns that no tree needs, except ordered ones with none that are `rare`."""
    columns = list(schema.columns)
    private = {feature for feature, column in enumerate(columns) if _may_name_people(column, feature in rare)}
    if isinstance(structure, Stack):
        private -= {feature for member in structure.members for feature in member.used_features}
    else:
        trees = [structure] if isinstance(structure, Tree) else structure.trees
        for some in trees[:1], trees:  # the first tree often saves reading a forest's others
            private = private and private - {*(tested := tested_by(some)), *schema.sources_of(tested)}
    for feature in private:
        column = columns[feature]
        if column.derivation:
            columns[feature] = replace(column, derivation=replace(column.derivation, keys=(), values=()))
        else:
            columns[feature] = replace(column, kind="category", categories=(), unseen_category=None)
    return replace(schema, columns=tuple(columns)) if private else schema


def _may_name_people(column: Column, has_rare: bool) -> bool:
    if column.derivation:
        return column.derivation.is_lookup
    return column.kind == "category" or column.unseen_category is not None or has_rare


def without_unlisted_categories(schema: Schema, tree: Tree, rare: Mapping[int, Mask]) -> tuple[Schema, Tree]:
    """Drop the `rare` categories that no split lists. They already go the way that unseen ones do."""
    columns = list(schema.columns)
    for feature, is_rare in rare.items():
        if (column := columns[feature]).kind != "category" or not column.categories or column.derivation:
            continue
        is_kept = ~is_rare
        for splits in (tree, tree.surrogates.splits) if tree.surrogates else (tree,):
            is_kept[splits.keys[splits.is_key_of(feature)].astype(np.intp)] = True
        if column.unseen_category is not None or is_kept.all():
            continue
        columns[feature] = replace(
            column, categories=tuple(np.array(column.categories, dtype=object)[is_kept])
        )
        surrogates = tree.surrogates and replace(
            tree.surrogates, splits=_renumbered(tree.surrogates.splits, feature, is_kept)
        )
        tree = replace(_renumbered(tree, feature, is_kept), surrogates=surrogates)
    return replace(schema, columns=tuple(columns)), tree


def counts_for(kept: Schema, schema: Schema, counts: Mapping[int, Integers]) -> dict[int, Integers]:
    """Return the row counts of the `kept` categories, from the `counts` of those in `schema`."""
    found = {}
    for feature, (column, old) in enumerate(zip(kept.columns, schema.columns, strict=True)):
        if column.categories and feature in counts:
            found[feature] = counts[feature]
            if column.categories != old.categories:
                by_name = dict(zip(old.categories, counts[feature].tolist(), strict=True))
                found[feature] = np.array([by_name.get(category, 0) for category in column.categories])
    return found


def _renumbered(splits: AnySplits, feature: int, is_kept: Mask) -> AnySplits:
    keys, own = splits.keys.copy(), splits.is_key_of(feature)
    keys[own] = (is_kept.cumsum() - 1)[keys[own].astype(np.intp)]
    return replace(splits, keys=keys)
