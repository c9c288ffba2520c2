"""A weighted mean of other models' predictions."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.schema import Column, Schema, recoded
from splitwood.model.tree import Tree
from splitwood.model.tree_predictor import Rows

# A Model, whose own module imports this one.
MemberModel: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Stack:
    """Models with the same columns and targets, each of which may code the categories its own way."""

    members: tuple[MemberModel, ...]
    weights: Floats  # positive, and adding up to 1

    @property
    def trees(self) -> tuple[Tree, ...]:
        return tuple(tree for member in self.members for tree in member.trees)

    def importances(self, columns: int) -> Floats:
        totals = np.sum(
            [
                weight * member.feature_importances_
                for member, weight in zip(self.members, self.weights, strict=True)
            ],
            axis=0,
        )
        return totals / (totals.sum() or 1)


class StackPredictor:
    def __init__(self, stack: Stack, schema: Schema) -> None:
        self._stack = stack
        self.features = sorted({feature for member in stack.members for feature in member.used_features})
        self._recodings = [
            {
                place: codes
                for place, feature in enumerate(member.used_features)
                if (codes := _recoding(schema.columns[feature], member.schema.columns[feature])) is not None
            }
            for member in stack.members
        ]

    def for_members(self, rows: Rows) -> list[tuple[MemberModel, Rows]]:
        """Return each member, with the rows in that member's columns and codes."""
        tables = []
        for member, recodings in zip(self._stack.members, self._recodings, strict=True):
            own = rows.narrowed(self.features, member.used_features)
            if isinstance(own.columns, list):
                for place, codes in recodings.items():
                    own.columns[place] = recoded(own.columns[place], codes)
            elif recodings:
                own = own._replace(columns=(matrix := own.columns.copy()))
                for place, codes in recodings.items():
                    feature = member.used_features[place]
                    matrix[:, feature] = recoded(matrix[:, feature], codes)
            tables.append((member, own))
        return tables

    def find_leaves(self, rows: Rows) -> Integers:
        return np.column_stack([member.predictor.find_leaves(own) for member, own in self.for_members(rows)])

    def find_values(self, rows: Rows) -> Floats:
        members = zip(self.for_members(rows), self._stack.weights, strict=True)
        blend = np.sum(
            [weight * member.predictor.find_values(own) for (member, own), weight in members], axis=0
        )
        # Rounding can take a blend of certainties past 1.
        return np.minimum(blend, 1) if self._stack.members[0].is_classifier else blend


def _recoding(shared: Column, own: Column) -> Floats | None:
    return None if own.categories == shared.categories else shared.recoding(own)
