"""Turns encoded columns into a GLM's design matrix, and its coefficients back into each column's effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.duplicates import find_duplicates, hash_table
from splitwood.data.schema import Column, Schema
from splitwood.model.linear import Term, category_places, place_in_span

FEWEST_ROWS = 10  # a rarer category says little, and may be someone's name
_MOST_CATEGORIES = 50
_CLIPPED_SHARE = 0.001  # of a number's rows at each end, so that an outlier can't set its slope


@dataclass(frozen=True, eq=False)
class _Block:
    """One column's part of the design matrix."""

    # Its effects are (n_effects, n_coefficients), so its scores are the block's columns.
    basis: Term
    values: Array

    @property
    def width(self) -> int:
        return self.basis.effects.shape[1]

    def evidence(self, residuals: Floats, weights: Floats) -> float:
        """Return about how far its chi-square exceeds chance, for residuals of mean 0 and variance 1."""
        block = self.basis.scores(self.values)
        return float(np.nansum(((weights * residuals) @ block) ** 2 / (weights @ block**2))) - self.width


@dataclass(frozen=True, eq=False)
class Design:
    """Standardised numbers, and indicators of missing values and of common categories."""

    schema: Schema
    blocks: Sequence[_Block]
    rows: int

    @staticmethod
    def of(schema: Schema, columns: Sequence[Any], y: Floats, weights: Floats, fewest_rows: int) -> "Design":
        """Describe the encoded columns. Those that never vary are left out."""
        described, blocks = list(schema.columns), []
        distinct = _distinct_rows(schema, columns, y)
        for feature, (column, values) in enumerate(zip(schema.columns, columns, strict=True)):
            if column.has_categories:
                described[feature] = _with_common_categories(column, values[distinct], fewest_rows)
                codes = column.recoding(described[feature])[category_places(values)]
                block = _category_block(feature, codes, len(described[feature].categories))
            else:
                block = _number_block(feature, values, weights)
            blocks += [block] * (block.width > 0)
        return Design(replace(schema, columns=tuple(described)), blocks, len(y))

    def narrowed(self, y: Floats, weights: Floats, most: int) -> "Design":
        """Keep the columns that say the most about `y` by themselves, up to `most` coefficients."""
        if sum(block.width for block in self.blocks) <= most:
            return self
        weights = weights / weights.mean()
        residuals = y - np.average(y, weights=weights)
        residuals /= np.sqrt(np.average(residuals**2, weights=weights))
        kept = []
        for block in sorted(self.blocks, key=lambda one: -one.evidence(residuals, weights)):
            if block.width <= most:
                kept.append(block)
                most -= block.width
        return replace(self, blocks=sorted(kept, key=lambda one: one.basis.feature))

    def matrix(self) -> Floats:
        """Return the design matrix, whose first column is the intercept's."""
        return np.hstack([np.ones((self.rows, 1)), *(one.basis.scores(one.values) for one in self.blocks)])

    def terms(self, coefficients: Floats) -> tuple[Term, ...]:
        """Return each column's effects, from the (n_coefficients, n_scores) that follow the intercepts."""
        parts = np.split(coefficients, np.cumsum([block.width for block in self.blocks], dtype=int))
        return tuple(
            replace(block.basis, effects=block.basis.effects @ own)
            for block, own in zip(self.blocks, parts, strict=False)
        )


def _distinct_rows(schema: Schema, columns: Sequence[Any], y: Floats) -> Integers:
    """Return the first of each set of copies, so that a name isn't common for being repeated."""
    rows = np.arange(len(y))
    if not any(column.has_categories for column in schema.columns):
        return rows
    copies = find_duplicates(hash_table(columns, schema.kinds, rows, 1), y[:, None], SINGLE_PROCESS)
    return rows if copies is None else np.unique(copies, return_index=True)[1]


def _with_common_categories(column: Column, codes: Array, fewest_rows: int) -> Column:
    counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(column.categories))
    common = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES])
    kept = common[counts[common] >= max(fewest_rows, FEWEST_ROWS)]
    return replace(column, kind="category", categories=tuple(column.categories[code] for code in kept))


def _category_block(feature: int, codes: Array, categories: int) -> _Block:
    """Return an indicator for each category in use. The penalty keeps their effects centred on 0."""
    used = np.unique(category_places(codes))
    return _Block(Term(feature, np.eye(categories + 2)[:, used if len(used) > 1 else []]), codes)


def _number_block(feature: int, values: Array, weights: Floats) -> _Block:
    """Return the standardised number if it varies, and an indicator if some rows lack it."""
    finite, is_known = values[np.isfinite(values)], ~np.isnan(values)
    if not len(finite):
        return _Block(Term(feature, np.zeros((3, 0)), (0.0, 0.0)), values)
    low, high = np.quantile(finite, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], method="nearest").tolist()
    span = (low, high) if low < high else (float(finite.min()), float(finite.max()))
    along = place_in_span(values[is_known], span)
    mean = np.average(along, weights=weights[is_known])
    spread = np.sqrt(np.average((along - mean) ** 2, weights=weights[is_known]))
    basis = np.array([[-mean / spread, 0], [(1 - mean) / spread, 0], [0, 1]])
    return _Block(Term(feature, basis[:, [bool(spread > 1e-9), not is_known.all()]], span), values)
