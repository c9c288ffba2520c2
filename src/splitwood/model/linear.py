"""The main-effects GLM that a model's scores have as a baseline, and its form in a model file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np

from splitwood.arrays import Array, Floats
from splitwood.data.encoding import encode
from splitwood.data.schema import CategoryType, Column, Schema
from splitwood.data.source import open_source

_LARGEST_LOG = 300  # so that a prediction, and its square, are finite


@dataclass(frozen=True, eq=False)
class Term:
    """What one column adds to the linear scores."""

    feature: int
    # (n_effects, n_scores). A category column has one for each category, then for missing and for any other.
    # A number has those at the two ends of its `span`, then for missing.
    effects: Floats
    span: tuple[float, float] | None = None  # a number is clipped to this, so that nothing is extrapolated

    def scores(self, values: Array) -> Floats:
        """Return the (n_rows, n_scores) effects of an encoded column."""
        if self.span is None:
            return self.effects[category_places(values)]
        low, high, missing = self.effects
        along = place_in_span(values, self.span)[:, None]
        return np.where(np.isnan(along), missing, low + along * (high - low))


def category_places(codes: Array) -> Array:
    """Return the codes as indices, with -2 for missing and -1 for an unlisted category."""
    return np.nan_to_num(codes, nan=-2).astype(np.intp)


def place_in_span(values: Array, span: tuple[float, float]) -> Floats:
    """Return how far along the span each number is, from 0 to 1, or NaN if it is missing."""
    low, high = span[0] / 2, span[1] / 2  # halved, so that their difference can't overflow
    return (np.clip(values.astype(float) / 2, low, high) - low) / (high - low or 1)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A GLM with a log link, or a linear regression for each of some quantiles."""

    schema: Schema  # the table's own columns. Those with terms list only the categories that have effects
    terms: tuple[Term, ...]
    has_log_link: bool
    intercepts: Floats  # (n_scores,)
    limits: Floats  # (2, n_scores), the least and greatest scores in training, before any offset

    @property
    def features(self) -> list[int]:
        """The positions of the columns that it reads."""
        return [term.feature for term in self.terms]

    @property
    def names(self) -> list[str]:
        """The names of the columns that it reads."""
        return [self.schema.columns[feature].name for feature in self.features]

    def predict_values(self, X: Any, offset: Floats | None = None) -> Floats:
        """Return (n_rows, n_scores) means, rates or quantiles. `offset` is (n_rows, 1) or of that shape."""
        source = open_source(X)
        scores = np.tile(self.intercepts, (source.rows, 1))
        for term in self.terms:  # one at a time, so that a wide sparse table is never dense
            column: Any = encode(self.schema, source, [term.feature])[0]
            scores += term.scores(column)
        scores = np.clip(scores, *self.limits) + (0 if offset is None else offset)
        return np.exp(np.clip(scores, -_LARGEST_LOG, _LARGEST_LOG)) if self.has_log_link else np.sort(scores)

    def reading_like(self, schema: Schema) -> "LinearModel":
        """Return a copy that takes its columns' names and text formats from a model of the same table."""
        own = {feature: self.schema.columns[feature] for feature in self.features}
        return replace(self, schema=_with_columns(schema, own))

    def to_header(self) -> dict[str, Any]:
        """Return it as JSON can hold it. The model's schema has the rest."""
        return {
            "link": "log" if self.has_log_link else "identity",
            "intercepts": self.intercepts.tolist(),
            "limits": self.limits.tolist(),
            "terms": [_term_to_header(term, self.schema.columns[term.feature]) for term in self.terms],
        }

    @staticmethod
    def from_header(data: Any, schema: Schema) -> "LinearModel":
        """Read the result of `to_header`, for a model with this schema. Raise a ValueError if it is wrong."""
        try:
            intercepts = _numbers(data["intercepts"], (width := len(data["intercepts"]),))
            limits = _numbers(data["limits"], (2, width))
            read = [_term_from_header(one, schema.given, width) for one in data["terms"]]
            columns = {term.feature: column for term, column in read}
            _check(data["link"] in ("log", "identity") and width > 0 and len(columns) == len(read))
            _check((limits[0] <= limits[1]).all())
        except (KeyError, TypeError, ValueError, OverflowError):
            raise ValueError("its baseline GLM is wrong") from None
        terms = tuple(term for term, _ in read)
        return LinearModel(_with_columns(schema, columns), terms, data["link"] == "log", intercepts, limits)


def _with_columns(schema: Schema, own: dict[int, Column]) -> Schema:
    """Return the schema's given columns, with the kinds and categories of some of the GLM's `own`."""
    columns = list(schema.given)
    for feature, column in own.items():
        columns[feature] = replace(
            column, name=columns[feature].name, text_format=columns[feature].text_format
        )
    return Schema(tuple(columns), schema.named)


def _term_to_header(term: Term, column: Column) -> dict[str, Any]:
    header = {"feature": term.feature, "kind": column.kind, "effects": term.effects.tolist()}
    if term.span is None:
        return header | {"levels": list(column.categories), "level_type": column.category_type}
    return header | {"span": list(term.span)}


def _term_from_header(header: Any, given: Sequence[Column], width: int) -> tuple[Term, Column]:
    feature, kind = header["feature"], header["kind"]
    _check(type(feature) is int and 0 <= feature < len(given) and kind in ("number", "date", "category"))
    if kind != "category":
        low, high = _numbers(header["span"], (2,)).tolist()
        _check(low <= high)
        return Term(feature, _numbers(header["effects"], (3, width)), (low, high)), Column("", kind)
    categories, held = header["levels"], header["level_type"]
    _check(isinstance(categories, list) and all(isinstance(one, str) for one in categories))
    _check(len(set(categories)) == len(categories) and held in get_args(CategoryType))
    effects = _numbers(header["effects"], (len(categories) + 2, width))
    return Term(feature, effects), Column("", kind, tuple(categories), held)


def _numbers(given: Any, shape: tuple[int, ...]) -> Floats:
    values = np.array(given)
    _check(values.dtype.kind in "fi" and values.shape == shape and np.isfinite(values).all())
    return values.astype(float)


def _check(condition: Any) -> None:
    if not condition:
        raise ValueError
